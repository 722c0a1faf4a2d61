#include "program/listing.h"

#include <array>
#include <charconv>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "program/op_spec.h"
#include "program/shape.h"

namespace lockstep {
namespace {

constexpr size_t kMaxShownElements = 12;

std::string Names(const std::vector<std::string>& names) { return absl::StrJoin(names, ", "); }

std::string Bracketed(const std::vector<int64_t>& values) {
  return absl::StrCat("[", absl::StrJoin(values, ", "), "]");
}

std::string ValueText(const Arg& arg) {
  const auto bound = [&](size_t i) {
    return i >= arg.items.size() || arg.items[i].is_none() ? "" : Listing(arg.items[i]);
  };
  switch (arg.kind) {
    case Arg::Kind::kNone:
      return "None";
    case Arg::Kind::kRef:
      return arg.text;
    case Arg::Kind::kInt:
      return absl::StrCat(arg.integer);
    case Arg::Kind::kFloat:
      return FloatText(arg.real);
    case Arg::Kind::kBool:
      return arg.integer != 0 ? "True" : "False";
    case Arg::Kind::kString:
      return absl::StrCat("\"", absl::Utf8SafeCEscape(arg.text), "\"");
    case Arg::Kind::kDType:
      return DTypeName(arg.dtype);
    case Arg::Kind::kList: {
      std::vector<std::string> items;
      for (const Arg& item : arg.items) items.push_back(Listing(item));
      return absl::StrCat("[", Names(items), "]");
    }
    case Arg::Kind::kSlice:
      return absl::StrCat(bound(0), ":", bound(1), bound(2).empty() ? "" : ":", bound(2));
    case Arg::Kind::kEllipsis:
      break;
  }
  return "...";
}

void AppendRegion(std::string& text, const std::string& indent, const std::string& title,
                  const Region& region) {
  absl::StrAppend(&text, indent, title, "(", Names(region.params), "):\n");
  const std::string inner = indent + "  ";
  for (const Op& op : region.ops) {
    absl::StrAppend(&text, inner, Listing(op), "\n");
    for (size_t i = 0; i < op.regions.size(); ++i) {
      const char* role = "body";
      if (op.name == "cond") role = i == 0 ? "then" : "else";
      if (op.name == "while_loop" && i == 0) role = "while";
      AppendRegion(text, inner + "  ", role, op.regions[i]);
    }
  }
  if (!region.outputs.empty())
    absl::StrAppend(&text, inner, "return ", Names(region.outputs), "\n");
}

void AppendCustomOp(std::string& text, const CustomOp& custom) {
  const bool is_library = custom.kind == CustomOp::Kind::kLibrary;
  absl::StrAppend(&text, is_library ? "library op " : "autograd function ", custom.name,
                  custom.mutates.empty() ? "" : ", mutates ", Names(custom.mutates), "\n");
  AppendRegion(text, "  ", "body", custom.body);
  if (custom.backward) AppendRegion(text, "  ", "backward", *custom.backward);
  if (custom.jvp) AppendRegion(text, "  ", "jvp", *custom.jvp);
  if (custom.vmap) AppendRegion(text, "  ", "vmap", *custom.vmap);
}

std::string InputText(const Input& input) {
  constexpr std::array kKinds = {"",      ": parameter", ": buffer", ": jagged",
                                 ": int", ": float",     ": bool",   ": None"};
  return absl::StrCat(
      input.name, kKinds[static_cast<int>(input.kind)], input.list.empty() ? "" : " in ",
      input.list, input.dynamic_dims.empty() ? "" : " dynamic " + Bracketed(input.dynamic_dims));
}

std::string DataText(const Data& data) {
  if (data.is_literal()) {
    std::vector<std::string> shown;
    const size_t count = data.reals.size() + data.ints.size();
    for (size_t i = 0; i < count && i < kMaxShownElements; ++i) {
      shown.push_back(data.ints.empty() ? FloatText(data.reals[i]) : absl::StrCat(data.ints[i]));
    }
    if (count == 1) return "all " + shown[0];
    return absl::StrCat("[", Names(shown), count > shown.size() ? ", ...]" : "]");
  }
  if (data.bytes) return "stored bytes";
  constexpr std::array kNames = {"normal", "uniform", "small ints", "hard values"};
  const bool uniform = data.distribution == Distribution::kUniform;
  return absl::StrCat(kNames[static_cast<int>(data.distribution)],
                      uniform ? absl::StrCat(" in [", data.low, ", ", data.high, "]") : "",
                      ", seed ", data.seed);
}

std::string BindingText(const Input& input, const Binding& binding, const Call& call) {
  const int index = call.StorageIndex(binding.storage);
  if (!input.has_storage() || index < 0) return Listing(binding.scalar);
  std::string text = absl::StrCat(DTypeName(call.storages[index].dtype), Bracketed(binding.sizes),
                                  " of ", binding.storage);
  if (binding.strides != ContiguousStrides(binding.sizes)) {
    absl::StrAppend(&text, ", strides ", Bracketed(binding.strides));
  }
  if (binding.offset != 0) absl::StrAppend(&text, ", offset ", binding.offset);
  if (!binding.offsets.empty()) absl::StrAppend(&text, ", offsets ", binding.offsets);
  if (!binding.lengths.empty()) absl::StrAppend(&text, ", lengths ", binding.lengths);
  if (binding.requires_grad) text += ", requires grad";
  return text;
}

void AppendCall(std::string& text, const Program& program, size_t index) {
  const Call& call = program.calls[index];
  absl::StrAppend(&text, "call ", index + 1, ":\n");
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    absl::StrAppend(&text, "  ", program.inputs[i].name, " = ",
                    BindingText(program.inputs[i], call.bindings[i], call), "\n");
  }
  for (const Storage& storage : call.storages) {
    absl::StrAppend(&text, "  ", storage.name, " = ", storage.size, " x ", DTypeName(storage.dtype),
                    ": ", DataText(storage.data), "\n");
  }
}

std::vector<std::string> OptionTexts(const CompileOptions& options) {
  std::vector<std::string> texts;
  if (options.allow_graph_breaks) texts.emplace_back("graph breaks allowed");
  if (options.no_grad) texts.emplace_back("gradients disabled");
  if (options.shapes == CompileOptions::Shapes::kStatic) texts.emplace_back("static shapes");
  if (options.shapes == CompileOptions::Shapes::kDynamic) texts.emplace_back("dynamic shapes");
  for (const Arg& entry : options.config) texts.push_back(Listing(entry));
  return texts;
}

}  // namespace

std::string FloatText(double value) {
  if (value != value) return "nan";
  std::array<char, 32> buffer;
  std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

std::string Listing(const Arg& arg) {
  return absl::StrCat(arg.keyword, arg.keyword.empty() ? "" : "=", ValueText(arg));
}

std::string Listing(const Op& op) {
  const OpSpec* spec = FindOpSpec(op.name);
  std::vector<std::string> args;
  for (size_t i = 0; i < op.args.size(); ++i) {
    const ParamSpec* param = spec && i < spec->params.size() ? &spec->params[i] : nullptr;
    if (param == nullptr || !param->default_value) {
      args.push_back(Listing(op.args[i]));
    } else if (*param->default_value != op.args[i]) {
      args.push_back(absl::StrCat(param->name, "=", Listing(op.args[i])));
    }
  }
  return absl::StrCat(Names(op.results), op.results.empty() ? "" : " = ", op.name, "(", Names(args),
                      ")");
}

std::string Listing(const Program& program) {
  std::string text;
  for (const std::string* comment : {&program.name, &program.description}) {
    if (comment->empty()) continue;
    absl::StrAppend(&text, "# ", absl::StrReplaceAll(*comment, {{"\n", "\n# "}}), "\n");
  }
  for (const CustomOp& custom : program.custom_ops) AppendCustomOp(text, custom);
  Region body = program.body;
  for (const Input& input : program.inputs) body.params.push_back(InputText(input));
  AppendRegion(text, "", "program", body);
  for (const Input& input : program.inputs) {
    for (const Hook& hook : input.hooks) {
      const char* when = hook.after_accumulation ? " after accumulation " : " ";
      AppendRegion(text, "", absl::StrCat("hook on ", input.name, when), hook.body);
    }
  }
  for (size_t i = 0; i < program.calls.size(); ++i) AppendCall(text, program, i);
  if (const std::vector<std::string> options = OptionTexts(program.options); !options.empty()) {
    absl::StrAppend(&text, "options: ", Names(options), "\n");
  }
  return text;
}

}  // namespace lockstep
