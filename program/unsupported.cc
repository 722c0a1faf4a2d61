#include "program/unsupported.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "program/data.h"
#include "program/features.h"
#include "program/op_spec.h"
#include "program/status.h"
#include "program/suggest.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

using Words = std::set<std::string>;

// Most are those of Features.
constexpr std::array kProperties = {
    "writes_input",      "overlapping_inputs", "strided_input", "offset_input",   "empty_input",
    "scalar_input",      "none_input",         "parameter",     "buffer",         "library_op",
    "autograd_function", "dynamic_shapes",     "several_calls", "shape_changes",  "dtype_changes",
    "stride_changes",    "offset_changes",     "state_changes", "scalar_changes", "hard_data",
    "foreach",           "beyond_int32"};

bool HasSameElements(const ObservedTensor& a, const ObservedTensor& b) {
  return a.ints == b.ints &&
         std::equal(a.reals.begin(), a.reals.end(), b.reals.begin(), b.reals.end(),
                    [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

// Features can only guess at this, since it does not know what is a view.
bool WritesInput(const Program& program, const Observation& expected) {
  for (size_t i = 0; i < std::min(program.calls.size(), expected.calls.size()); ++i) {
    const std::vector<ObservedTensor>& after = expected.calls[i].storages;
    for (size_t k = 0; k < after.size(); ++k) {
      if (!HasSameElements(after[k], InitialElements(program.calls[i].storages[k]))) return true;
    }
  }
  return false;
}

bool GoesBeyondInt32(const Observation& expected) {
  const auto is_beyond = [](const ObservedTensor& tensor) {
    return std::ranges::any_of(tensor.ints, [](int64_t x) { return !std::in_range<int32_t>(x); });
  };
  return std::ranges::any_of(expected.calls, [&](const CallObservation& call) {
    return std::ranges::any_of(call.storages, is_beyond) ||
           std::ranges::any_of(call.outputs, is_beyond, &ObservedOutput::tensor);
  });
}

void AddChanges(const Program& program, Words& words) {
  const Call& first = program.calls.front();
  for (const Call& call : program.calls) {
    for (size_t i = 0; i < program.inputs.size(); ++i) {
      const Input& input = program.inputs[i];
      if (!input.has_storage()) continue;
      const Storage& now = call.storages[call.StorageIndex(call.bindings[i].storage)];
      const Storage& before = first.storages[first.StorageIndex(first.bindings[i].storage)];
      const bool is_state =
          input.kind == Input::Kind::kParameter || input.kind == Input::Kind::kBuffer;
      words.insert(DTypeName(now.dtype));
      if (now.dtype != before.dtype) words.insert("dtype_changes");
      if (is_state && now.data != before.data) words.insert("state_changes");
    }
  }
}

Words WordsOf(const Program& program) {
  Features features = AnalyseFeatures(program);
  Words words = std::move(features.ops);
  for (Words* more : {&features.aliasing, &features.calls, &features.details}) words.merge(*more);
  for (const Family family : features.families) words.insert(FamilyName(family));
  AddChanges(program, words);
  ForEachOp(program, [&](const Op& op) {
    if (SpecOf(op).category == "foreach") words.insert("foreach");
    for (const Arg& arg : op.args) {
      if (arg.kind == Arg::Kind::kDType) words.insert(DTypeName(arg.dtype));
    }
  });
  return words;
}

}  // namespace

absl::Status CheckUnsupportedWords(const Words& words) {
  std::vector<std::string> known(kProperties.begin(), kProperties.end());
  known.emplace_back(kGradients);
  for (const OpSpec& spec : OpCatalogue()) known.push_back(spec.name);
  for (const DType dtype : kStorageDTypes) known.emplace_back(DTypeName(dtype));
  for (const Family family : kFamilies) known.emplace_back(FamilyName(family));
  for (const std::string& word : words) {
    if (std::find(known.begin(), known.end(), word) != known.end()) continue;
    return Invalid("it states '", word,
                   "' as unsupported, which is no op, dtype, family or property",
                   DidYouMean(word, known));
  }
  return absl::OkStatus();
}

std::string FirstUnsupported(const Words& words, const Program& program,
                             const Observation& expected) {
  if (words.size() == words.count(kGradients)) return "";
  Words present = WordsOf(program);
  present.erase(kGradients);
  present.erase("writes_input");
  if (WritesInput(program, expected)) present.insert("writes_input");
  if (GoesBeyondInt32(expected)) present.insert("beyond_int32");
  for (const std::string& word : words) {
    if (present.contains(word)) return word;
  }
  return "";
}

}  // namespace lockstep
