#include "program/features.h"

#include <algorithm>
#include <bitset>
#include <map>

#include "absl/strings/str_cat.h"
#include "program/op_spec.h"
#include "program/run_settings.h"
#include "program/shape.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

using FamilySet = std::bitset<kFamilies.size()>;

FamilySet Only(Family family) { return FamilySet().set(static_cast<size_t>(family)); }

// Follows tensors through views, and notes which families touch each storage.
class FlowAnalysis {
 public:
  FlowAnalysis(const Program& program, Features& features)
      : program_(program), features_(features) {}

  void Run() {
    for (size_t i = 0; i < program_.inputs.size(); ++i) {
      const Input& input = program_.inputs[i];
      if (!input.has_storage()) continue;
      Tensor& tensor = tensors_[input.name] = {NewMemory(), input.kind == Input::Kind::kJagged};
      for (size_t earlier = 0; earlier < i; ++earlier) {
        const bool shared =
            std::any_of(program_.calls.begin(), program_.calls.end(), [&](const Call& call) {
              return call.bindings[earlier].storage == call.bindings[i].storage;
            });
        if (shared) tensor.memory = tensors_[program_.inputs[earlier].name].memory;
      }
      memories_[tensor.memory].is_input = true;
      if (tensor.jagged) Touch(input.name, Only(Family::kNested));
    }
    Walk(program_.body, {});
    NoteOutputs();
    for (const Memory& memory : memories_) Meet(memory.touched_by, memory.touched_by);
  }

 private:
  struct Tensor {
    size_t memory = 0;
    bool jagged = false;
    bool is_view = false;
  };
  struct Memory {
    FamilySet touched_by;
    bool is_input = false;
  };

  size_t NewMemory() {
    memories_.emplace_back();
    return memories_.size() - 1;
  }

  const Tensor* Find(const std::string& name) const {
    const auto found = tensors_.find(name);
    return found == tensors_.end() ? nullptr : &found->second;
  }

  void Touch(const std::string& name, FamilySet families) {
    if (const Tensor* tensor = Find(name)) memories_[tensor->memory].touched_by |= families;
  }

  void Meet(FamilySet these, FamilySet those) {
    for (const Family a : kFamilies) {
      if ((these & Only(a)).none()) continue;
      features_.families.insert(a);
      for (const Family b : kFamilies) {
        if (a != b && (those & Only(b)).any()) features_.interactions.insert(std::minmax(a, b));
      }
    }
  }

  void NoteWrite(const std::string& name, FamilySet around) {
    Meet(Only(Family::kMutation), around);
    Touch(name, Only(Family::kMutation));
    const Tensor* tensor = Find(name);
    if (tensor != nullptr && tensor->is_view) features_.aliasing.insert("writes_view");
    if (tensor != nullptr && memories_[tensor->memory].is_input)
      features_.aliasing.insert("writes_input");
  }

  void DefineResults(const Op& op, const OpSpec& spec, bool takes_jagged) {
    if (spec.category == "scalar") return;
    const Tensor* base = !op.args.empty() && op.args[0].is_ref() ? Find(op.args[0].text) : nullptr;
    // `to` and the like are taken to copy, as is indexing with a tensor.
    bool aliases = spec.aliasing == Aliasing::kView ||
                   (spec.aliasing == Aliasing::kMaybeView && spec.category != "convert");
    if (spec.aliasing == Aliasing::kMaybeView && op.args.size() > 1) {
      ForEachRef(op.args[1], [&](const std::string& name) { aliases &= Find(name) == nullptr; });
    }
    // Whether a reduction leaves a jagged value depends on ranks, which are not known here.
    const bool gives_dense =
        spec.category == "reduction" || spec.results != 1 || spec.category == "jagged";
    const bool jagged = takes_jagged ? !gives_dense : spec.category == "jagged";
    for (const std::string& name : op.results) {
      const bool is_view = aliases && base != nullptr;
      tensors_[name] = {is_view ? base->memory : NewMemory(), jagged, is_view};
    }
  }

  void WalkCall(const Op& op, FamilySet around) {
    const CustomOp& custom = *program_.FindCustomOp(op.args[0].text);
    for (size_t i = 0; i < custom.body.params.size(); ++i) {
      const auto& mutates = custom.mutates;
      if (std::find(mutates.begin(), mutates.end(), custom.body.params[i]) != mutates.end()) {
        NoteWrite(op.args[1].items[i].text, around);
      }
    }
    if (!walked_.insert(custom.name).second) return;
    std::map<std::string, Tensor> outer = std::exchange(tensors_, {});
    Walk(custom.body, around);
    tensors_ = std::move(outer);
  }

  void Walk(const Region& region, FamilySet around) {
    for (const std::string& param : region.params) tensors_[param] = {NewMemory()};
    for (const Op& op : region.ops) {
      const OpSpec& spec = SpecOf(op);
      const std::vector<std::string> uses = Uses(op);
      const bool takes_jagged =
          op.regions.empty() && std::any_of(uses.begin(), uses.end(), [&](const std::string& name) {
            return Find(name) != nullptr && Find(name)->jagged;
          });
      FamilySet own;
      if (op.name == "vmap") own |= Only(Family::kVmap);
      if (spec.category == "custom") own |= Only(Family::kCustomOps);
      if (spec.category == "control") own |= Only(Family::kControlFlow);
      if (spec.category == "jagged" || takes_jagged) own |= Only(Family::kNested);
      Meet(own, around | own);

      for (const Region& nested : op.regions) Walk(nested, around | own);
      if (spec.category == "custom") WalkCall(op, around | own);
      if (spec.mutates_first_arg) {
        ForEachRef(op.args[0], [&](const std::string& name) { NoteWrite(name, around); });
      }
      DefineResults(op, spec, takes_jagged);
      for (const std::string& name : uses) Touch(name, own);
      for (const std::string& name : op.results) Touch(name, own);
    }
  }

  void NoteOutputs() {
    std::set<size_t> returned;
    for (const std::string& name : program_.body.outputs) {
      const Tensor* tensor = Find(name);
      if (tensor == nullptr) continue;
      if (!returned.insert(tensor->memory).second || memories_[tensor->memory].is_input) {
        features_.aliasing.insert("output_aliases");
      }
    }
  }

  const Program& program_;
  Features& features_;
  std::map<std::string, Tensor> tensors_;
  std::vector<Memory> memories_;
  std::set<std::string> walked_;
};

// For each input, the first input with the same storage.
std::vector<size_t> SharingPattern(const Call& call) {
  std::vector<size_t> pattern;
  for (const Binding& binding : call.bindings) {
    size_t first = 0;
    while (call.bindings[first].storage != binding.storage) ++first;
    pattern.push_back(binding.storage.empty() ? pattern.size() : first);
  }
  return pattern;
}

bool IsStrided(const Binding& binding) {
  const Shape contiguous = ContiguousStrides(binding.sizes);
  for (size_t dim = 0; dim < contiguous.size(); ++dim) {
    if (binding.sizes[dim] > 1 && binding.strides[dim] != contiguous[dim]) return true;
  }
  return false;
}

void NoteIf(bool holds, const char* name, std::set<std::string>& features) {
  if (holds) features.insert(name);
}

void NoteBinding(const Call& call, const Binding& binding, Features& features) {
  const Storage& storage = call.storages[call.StorageIndex(binding.storage)];
  features.details.insert(absl::StrCat("dtype:", DTypeName(storage.dtype)));
  features.details.insert(absl::StrCat("rank:", binding.sizes.size()));
  NoteIf(IsStrided(binding), "strided_input", features.aliasing);
  NoteIf(binding.offset != 0, "offset_input", features.aliasing);
  NoteIf(binding.requires_grad, "gradients", features.details);
  NoteIf(ElementCount(binding.sizes) == 0, "empty_input", features.details);
  NoteIf(ElementCount(binding.sizes) > 1000, "large_input", features.details);
  NoteIf(!binding.lengths.empty(), "holes", features.details);
  NoteIf(storage.data.distribution == Distribution::kHard, "hard_data", features.details);
}

void NoteCalls(const Program& program, Features& features) {
  NoteIf(program.calls.size() > 1, "several_calls", features.calls);
  for (const Call& call : program.calls) {
    const Call& first = program.calls.front();
    const std::vector<size_t> sharing = SharingPattern(call);
    NoteIf(sharing != SharingPattern(first), "overlap_changes", features.calls);
    for (size_t i = 0; i < call.bindings.size(); ++i) {
      const Binding& now = call.bindings[i];
      const Binding& before = first.bindings[i];
      if (program.inputs[i].has_storage()) NoteBinding(call, now, features);
      NoteIf(sharing[i] != i, "overlapping_inputs", features.aliasing);
      NoteIf(now.sizes != before.sizes, "shape_changes", features.calls);
      const bool same_layout = now.sizes == before.sizes ? now.strides == before.strides
                                                         : IsStrided(now) == IsStrided(before);
      NoteIf(!same_layout, "stride_changes", features.calls);
      NoteIf(now.offset != before.offset, "offset_changes", features.calls);
      NoteIf(now.scalar != before.scalar, "scalar_changes", features.calls);
      NoteIf(now.requires_grad != before.requires_grad, "requires_grad_changes", features.calls);
    }
  }
}

void NoteSignature(const Program& program, Features& features) {
  const CompileOptions& options = program.options;
  NoteIf(options.shapes == CompileOptions::Shapes::kDynamic, "dynamic_shapes", features.calls);
  NoteIf(options.allow_graph_breaks, "graph_breaks", features.details);
  NoteIf(options.no_grad, "no_grad", features.details);
  for (const Arg& entry : options.config) features.details.insert("config:" + entry.keyword);
  for (const Input& input : program.inputs) {
    NoteIf(!input.dynamic_dims.empty(), "dynamic_shapes", features.calls);
    NoteIf(!input.hooks.empty(), "hook", features.calls);
    NoteIf(!input.list.empty(), "list_input", features.calls);
    NoteIf(input.kind == Input::Kind::kParameter, "parameter", features.calls);
    NoteIf(input.kind == Input::Kind::kBuffer, "buffer", features.calls);
    NoteIf(input.kind == Input::Kind::kNone, "none_input", features.calls);
    NoteIf(!input.has_storage() && input.kind != Input::Kind::kNone, "scalar_input",
           features.calls);
  }
  for (const CustomOp& custom : program.custom_ops) {
    features.details.insert(custom.kind == CustomOp::Kind::kLibrary ? "library_op"
                                                                    : "autograd_function");
    NoteIf(custom.backward.has_value(), "backward_rule", features.details);
    NoteIf(custom.jvp.has_value(), "jvp_rule", features.details);
    NoteIf(custom.vmap.has_value(), "vmap_rule", features.details);
  }
}

}  // namespace

const char* FamilyName(Family family) {
  constexpr std::array kNames = {"vmap", "custom_ops", "nested", "control_flow", "mutation"};
  return kNames[static_cast<size_t>(family)];
}

Features AnalyseFeatures(const Program& program) {
  Features features;
  ForEachOp(program, [&](const Op& op) { features.ops.insert(op.name); });
  FlowAnalysis(program, features).Run();
  NoteCalls(program, features);
  NoteSignature(program, features);
  return features;
}

bool FoldsHalfWeights(const Program& program) {
  if (SettingOf(program, "inductor.freezing") == 0 &&
      SettingOf(program, "inductor.efficient_conv_bn_eval_fx_passes") == 0) {
    return false;
  }
  const bool folds_linear = SettingOf(program, "inductor.enable_linear_binary_folding") != 0;
  bool has_layer = false;
  ForEachOp(program, [&](const Op& op) {
    const std::string& category = SpecOf(op).category;
    has_layer |= category == "convolution" || (folds_linear && category == "matrix");
  });
  if (!has_layer) return false;
  const std::set<std::string> details = AnalyseFeatures(program).details;
  return details.contains("dtype:float16") || details.contains("dtype:bfloat16");
}

bool NeedsEager(const Program& program) {
  bool needs = SettingOf(program, kAutocast) != 0 || FoldsHalfWeights(program);
  ForEachOp(program, [&](const Op& op) { needs |= op.name == "opaque"; });
  return needs;
}

}  // namespace lockstep
