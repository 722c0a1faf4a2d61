#include <algorithm>

#include "program/python/context.h"
#include "program/python/tensors.h"
#include "program/shape.h"

namespace lockstep::python {
namespace {

using Strings = std::vector<std::string>;

const Storage& StorageNamed(const Call& call, const std::string& name) {
  return call.storages[call.StorageIndex(name)];
}

bool IsWholeStorage(const Binding& binding, const Storage& storage) {
  return binding.offset == 0 && ElementCount(binding.sizes) == storage.size &&
         binding.strides == ContiguousStrides(binding.sizes);
}

std::string ViewMethod(const Binding& binding) {
  if (binding.strides == Shape{1}) {
    return absl::StrCat("[", binding.offset, ":", binding.offset + binding.sizes[0], "]");
  }
  return absl::StrCat(".as_strided(", Tuple(binding.sizes), ", ", Tuple(binding.strides),
                      binding.offset == 0 ? "" : absl::StrCat(", ", binding.offset), ")");
}

int CallsRequiringGrad(const Program& program, size_t input) {
  return std::count_if(program.calls.begin(), program.calls.end(),
                       [&](const Call& call) { return call.bindings[input].requires_grad; });
}

class CallsPrinter {
 public:
  explicit CallsPrinter(Context& context) : context_(context), program_(context.program) {}

  void Print() {
    DefineHooks();
    Code state_hooks;
    for (size_t i = 0; i < program_.inputs.size(); ++i) {
      if (IsState(program_.inputs[i]) && CallsRequiringGrad(program_, i) > 0) {
        RegisterHooks(i, "f." + NameOf(i), state_hooks);
      }
    }
    if (!state_hooks.text().empty()) context_.script.blocks.push_back(state_hooks.text());

    code_.Open("def calls()");
    for (const Call& call : program_.calls) {
      code_.Blank();
      PrintCall(call);
    }
    context_.script.blocks.push_back(code_.text());
  }

 private:
  std::string NameOf(size_t input) { return context_.names.Of(program_.inputs[input].name); }

  void DefineHooks() {
    hook_names_.resize(program_.inputs.size());
    for (size_t i = 0; i < program_.inputs.size(); ++i) {
      for (const Hook& hook : program_.inputs[i].hooks) {
        hook_names_[i].push_back(context_.names.Fresh(NameOf(i).substr(0, 40) + "_hook"));
        const std::string& gradient = context_.names.Of(hook.body.params[0]);
        const std::string param = hook.after_accumulation ? context_.names.Fresh("leaf") : gradient;
        Code code;
        code.Open("def ", hook_names_[i].back(), "(", param, ")");
        if (hook.after_accumulation) code.Line(gradient, " = ", param, ".grad");
        PrintBody(context_, hook.body, code);
        context_.script.blocks.push_back(code.text());
      }
    }
  }

  void RegisterHooks(size_t input, const std::string& tensor, Code& code) {
    const std::vector<Hook>& hooks = program_.inputs[input].hooks;
    for (size_t i = 0; i < hooks.size(); ++i) {
      code.Line(
          tensor,
          hooks[i].after_accumulation ? ".register_post_accumulate_grad_hook(" : ".register_hook(",
          hook_names_[input][i], ")");
    }
  }

  void PrintCall(const Call& call) {
    defined_storages_.clear();
    std::vector<Strings> arguments;
    std::vector<bool> is_list;
    for (size_t i = 0; i < program_.inputs.size(); ++i) {
      const Input& input = program_.inputs[i];
      if (IsState(input)) {
        LoadState(call, i);
        continue;
      }
      if (input.list.empty() || i == 0 || program_.inputs[i - 1].list != input.list) {
        arguments.emplace_back();
        is_list.push_back(!input.list.empty());
      }
      arguments.back().push_back(input.has_storage()
                                     ? DefineTensor(call, i)
                                     : Expression(context_, call.bindings[i].scalar));
    }
    Strings items;
    for (size_t i = 0; i < arguments.size(); ++i) {
      items.push_back(is_list[i] ? List(arguments[i]) : arguments[i][0]);
    }
    code_.Line("yield ", BareTuple(items));
  }

  void LoadState(const Call& call, size_t input) {
    const Binding& binding = call.bindings[input];
    const Storage& storage = StorageNamed(call, binding.storage);
    const std::string tensor = "f." + NameOf(input);
    const bool is_whole = IsWholeStorage(binding, storage);
    code_.Line(
        tensor, ".data",
        is_whole ? "" : absl::StrCat(".as_strided((", storage.size, ",), (1,), 0)"), ".copy_(",
        TensorLiteral(context_, storage, is_whole ? binding.sizes : Shape{storage.size}), ")");
    const int requiring = CallsRequiringGrad(program_, input);
    if (requiring == 0) return;
    code_.Line(tensor, ".grad = None");
    if (requiring < program_.calls.size()) {
      code_.Line(tensor, ".requires_grad = ", binding.requires_grad ? "True" : "False");
    }
  }

  // The variable that holds a whole storage, defined on first use in each call.
  std::string StorageVariable(const Call& call, const std::string& name) {
    const auto [entry, is_new] = storage_variables_.try_emplace(name);
    if (is_new) entry->second = context_.names.Fresh(name);
    if (defined_storages_.insert(name).second) {
      const Storage& storage = StorageNamed(call, name);
      code_.Line(entry->second, " = ", TensorLiteral(context_, storage, {storage.size}));
    }
    return entry->second;
  }

  // A tensor that has its storage to itself is made directly, as a user's would be.
  std::string DenseTensor(const Call& call, const Binding& binding) {
    const Storage& storage = StorageNamed(call, binding.storage);
    int users = 0;
    bool is_offsets = false;
    for (const Binding& other : call.bindings) {
      users += static_cast<int>(other.storage == storage.name);
      is_offsets = is_offsets || other.offsets == storage.name || other.lengths == storage.name;
    }
    const bool is_whole = IsWholeStorage(binding, storage);
    if (is_offsets && is_whole && binding.sizes.size() == 1) {
      return StorageVariable(call, storage.name);
    }
    const bool is_shared = users > 1 || is_offsets;
    const std::string leaf = binding.requires_grad ? ".requires_grad_()" : "";
    if (is_whole && !is_shared) return TensorLiteral(context_, storage, binding.sizes) + leaf;
    return absl::StrCat(is_shared ? StorageVariable(call, storage.name)
                                  : TensorLiteral(context_, storage, {storage.size}),
                        ViewMethod(binding), binding.requires_grad ? ".detach()" : "", leaf);
  }

  std::string DefineTensor(const Call& call, size_t input) {
    const Binding& binding = call.bindings[input];
    // Equal views are one object, as in f(x, x).
    for (size_t i = 0; i < input; ++i) {
      if (call.bindings[i] == binding && !binding.requires_grad) return NameOf(i);
    }
    const std::string name = NameOf(input);
    const std::string dense = DenseTensor(call, binding);
    code_.Line(name, " = ", dense);
    if (binding.requires_grad) RegisterHooks(input, name, code_);
    if (program_.inputs[input].kind == Input::Kind::kJagged) {
      Strings parts = {name, StorageVariable(call, binding.offsets)};
      if (!binding.lengths.empty()) parts.push_back(StorageVariable(call, binding.lengths));
      code_.Line(name, " = torch.nested.nested_tensor_from_jagged(", Commas(parts), ")");
      return name;
    }
    for (const int64_t dim : program_.inputs[input].dynamic_dims) {
      if (dim < 0 || dim >= std::ssize(binding.sizes)) continue;
      context_.script.imports.insert("import torch._dynamo");
      // mark_dynamic raises when the program is right to fix the size.
      code_.Line("torch._dynamo.maybe_mark_dynamic(", name, ", ", dim, ")");
    }
    return name;
  }

  Context& context_;
  const Program& program_;
  Code code_;
  std::vector<Strings> hook_names_;
  std::map<std::string, std::string> storage_variables_;
  std::set<std::string> defined_storages_;
};

}  // namespace

void PrintStateAttributes(Context& context, Code& code) {
  const Program& program = context.program;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    if (!IsState(program.inputs[i])) continue;
    const Binding& binding = program.calls[0].bindings[i];
    const Storage& storage = StorageNamed(program.calls[0], binding.storage);
    const bool is_whole = IsWholeStorage(binding, storage);
    const std::string tensor =
        absl::StrCat("torch.zeros(", Tuple(is_whole ? binding.sizes : Shape{storage.size}),
                     DTypeArgument(storage.dtype), context.device_argument(), ")",
                     is_whole ? "" : ViewMethod(binding) + ".detach()");
    const std::string& name = context.names.Of(program.inputs[i].name);
    const bool requires_grad = CallsRequiringGrad(program, i) > 0;
    if (program.inputs[i].kind == Input::Kind::kParameter) {
      code.Line("self.", name, " = torch.nn.Parameter(", tensor,
                requires_grad ? ")" : ", requires_grad=False)");
    } else {
      code.Line("self.register_buffer(\"", name, "\", ", tensor,
                requires_grad ? ".requires_grad_())" : ")");
    }
  }
}

void PrintCalls(Context& context) { CallsPrinter(context).Print(); }

}  // namespace lockstep::python
