#include "corpus/signature.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "compiled/traits.h"
#include "program/features.h"
#include "program/finding_io.h"

namespace lockstep {
namespace {

constexpr size_t kMaxErrorLength = 160;

// ATen's and C++'s names for the dtypes. Python's have digits, so they go with the numbers.
constexpr std::array kDTypeWords = {"Bool",   "Byte", "Char", "Int",  "Long",  "Half",   "Float",
                                    "Double", "bool", "long", "half", "float", "double", "int"};

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '/'; }

bool Varies(absl::string_view word) {
  return std::any_of(word.begin(), word.end(),
                     [](char c) { return absl::ascii_isdigit(c) || c == '/'; }) ||
         std::find(kDTypeWords.begin(), kDTypeWords.end(), word) != kDTypeWords.end();
}

// Brackets hold shapes, arguments and dumps of a compiler's graph.
std::string WithoutBrackets(absl::string_view text) {
  std::string kept;
  int depth = 0;
  for (const char c : text) {
    if (c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if ((c == ')' || c == ']' || c == '}') && depth > 0) {
      --depth;
    } else if (depth == 0) {
      kept += c;
    }
  }
  return kept;
}

// The function of the last `File "...", line N, in function` of a Python trace, if it is PyTorch's.
absl::string_view RaisingFunction(absl::string_view trace) {
  const size_t start = trace.rfind("File \"");
  if (start == absl::string_view::npos) return "";
  const absl::string_view frame = trace.substr(start, trace.find('\n', start) - start);
  const size_t name = frame.rfind(", in ");
  if (name == absl::string_view::npos || !absl::StrContains(frame, "/torch/")) return "";
  return frame.substr(name + 5);
}

std::string IdPart(absl::string_view text) {
  std::string part(text.substr(0, 32));
  std::replace_if(part.begin(), part.end(), [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return part;
}

}  // namespace

std::string NormaliseError(absl::string_view error, absl::string_view trace) {
  const std::string text = WithoutBrackets(error.substr(0, error.find('\n')));
  std::string masked;
  for (size_t i = 0; i < text.size();) {
    const size_t end =
        std::find_if_not(text.begin() + i, text.end(), IsWordCharacter) - text.begin();
    if (end == i) {
      masked += text[i++];
      continue;
    }
    const absl::string_view word = absl::string_view(text).substr(i, end - i);
    i = end;
    if (!Varies(word)) {
      absl::StrAppend(&masked, word);
      continue;
    }
    // A sign, a fraction or a list makes one mask with what is before it.
    if (absl::EndsWith(masked, "torch.")) masked.resize(masked.size() - 6);
    const size_t last = masked.find_last_not_of("-+., ");
    if (last != std::string::npos && masked[last] == '#') {
      masked.resize(last);
    } else if (absl::EndsWith(masked, "-")) {
      masked.pop_back();
    }
    masked += '#';
  }
  absl::RemoveExtraAsciiWhitespace(&masked);
  const absl::string_view function = RaisingFunction(trace);
  return absl::StrCat(Printable(masked, kMaxErrorLength), function.empty() ? "" : " @ ",
                      Printable(function, kMaxErrorLength));
}

Signature SignatureOf(const Program& program, Symptom symptom) {
  Features features = AnalyseFeatures(program);
  features.aliasing.merge(features.calls);
  return {std::move(symptom), std::move(features.ops), std::move(features.aliasing)};
}

std::string FindingId(const Signature& signature) {
  const Symptom& symptom = signature.symptom;
  const std::string text =
      absl::StrCat(symptom.compiler, "\n", symptom.stage, "\n", KindName(symptom.kind), "\n",
                   symptom.in_backward, "\n", symptom.error, "\n",
                   absl::StrJoin(signature.ops, " "), "\n", absl::StrJoin(signature.features, " "));
  const auto hash = static_cast<uint32_t>(XXH64(text.data(), text.size(), 0));
  return absl::StrCat(IdPart(KindName(symptom.kind)), "-", IdPart(symptom.stage), "-",
                      absl::Hex(hash, absl::kZeroPad8));
}

bool IsSpecific(const Symptom& symptom) {
  return TraitsOf(symptom.compiler).has_narrow_stages || symptom.kind == DivergenceKind::kError;
}

bool Covers(const Signature& whole, const Signature& part) {
  return whole.symptom == part.symptom &&
         std::includes(whole.ops.begin(), whole.ops.end(), part.ops.begin(), part.ops.end()) &&
         std::includes(whole.features.begin(), whole.features.end(), part.features.begin(),
                       part.features.end());
}

}  // namespace lockstep
