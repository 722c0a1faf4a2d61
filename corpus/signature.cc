#include "corpus/signature.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "program/features.h"
#include "program/finding_io.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

constexpr size_t kMaxErrorLength = 160;
// A shorter text, such as a bare assertion's, needs the function that raised it.
constexpr size_t kMinTellingLength = 40;
// What follows tends to be detail and advice.
constexpr size_t kErrorLengthCompared = 76;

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

// The innermost exception that a message quotes, from its type on.
absl::string_view InnermostError(absl::string_view message) {
  size_t start = 0;
  for (const absl::string_view mark : {"Error: ", "Error('", "Error(\""}) {
    if (const size_t found = message.rfind(mark); found != absl::string_view::npos) {
      start = std::max(start, found);
    }
  }
  if (start == 0) return "";
  while (start > 0 && absl::ascii_isalnum(message[start - 1])) --start;
  return message.substr(start);
}

// Such as "aten.cos", or empty.
std::string NamedOp(absl::string_view error) {
  for (const absl::string_view prefix : {"aten.", "aten::"}) {
    const size_t found = error.find(prefix);
    if (found == absl::string_view::npos) continue;
    const absl::string_view name = error.substr(found + prefix.size());
    const auto* end = std::find_if_not(name.begin(), name.end(), IsWordCharacter);
    return absl::StrCat("aten.", name.substr(0, end - name.begin()));
  }
  return "";
}

std::string IdPart(absl::string_view text) {
  std::string part(text.substr(0, 32));
  std::replace_if(part.begin(), part.end(), [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return part;
}

}  // namespace

std::string NormaliseError(absl::string_view error, absl::string_view trace) {
  if (error.empty()) return "";  // A silent symptom. The trace is then that of a later call.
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
  features.ops.erase("opaque");
  ForEachOp(program, [&](const Op& op) {
    if (op.name == "opaque") features.ops.insert(op.args[0].text);
  });
  return {std::move(symptom), std::move(features.ops), std::move(features.aliasing)};
}

std::string FindingId(const Signature& signature, const std::string& salt) {
  const Symptom& symptom = signature.symptom;
  const std::string text = absl::StrCat(symptom.compiler, "\n", symptom.stage, "\n",
                                        KindName(symptom.kind), "\n", symptom.in_backward, "\n",
                                        symptom.error, "\n", absl::StrJoin(signature.ops, " "),
                                        "\n", absl::StrJoin(signature.features, " "), salt);
  const auto hash = static_cast<uint32_t>(XXH64(text.data(), text.size(), 0));
  return absl::StrCat(IdPart(KindName(symptom.kind)), "-", IdPart(symptom.stage), "-",
                      absl::Hex(hash, absl::kZeroPad8));
}

bool Raises(const Symptom& symptom) { return symptom.kind <= DivergenceKind::kError; }

bool IsFault(const Symptom& symptom, const std::string& message) {
  return Raises(symptom) && InnermostError(message).empty();
}

std::string MannerOf(const Symptom& symptom, const std::string& message) {
  if (symptom.kind == DivergenceKind::kError) {
    const absl::string_view innermost = InnermostError(message);
    const std::string text = NormaliseError(absl::StrReplaceAll(
        innermost, {{"Error('", "Error: "}, {"Error(\"", "Error: "}, {"')", ""}, {"\")", ""}}));
    // Python's words for that name the op that came first in the hook or rule, which is blameless.
    if (symptom.in_backward && absl::StrContains(symptom.error, "NoneType") &&
        !absl::StrContains(symptom.error, " @ ")) {
      return "the program is given None in backward";
    }
    const std::string op = NamedOp(innermost.empty() ? message : innermost);
    return absl::StrCat(
        text.size() < kMinTellingLength ? symptom.error : text.substr(0, kErrorLengthCompared),
        op.empty() ? "" : " in ", op);
  }
  const bool is_number =
      symptom.kind >= DivergenceKind::kValue && symptom.kind <= DivergenceKind::kGradient;
  return absl::StrCat(is_number ? "numbers" : KindName(symptom.kind), " at ", symptom.stage,
                      symptom.error.empty() ? "" : ": ", symptom.error);
}

std::string KeyOf(const Finding& finding, bool was_shrunk) {
  const Symptom& symptom = finding.signature.symptom;
  const std::string manner =
      absl::StrCat(symptom.compiler, ": ", MannerOf(symptom, finding.message), kKeySeparator);
  if (finding.culprit_is_narrow && IsFault(symptom, finding.message)) {
    return absl::StrCat(symptom.compiler, ": a fault at ", symptom.stage, kKeySeparator,
                        finding.culprit);
  }
  if (finding.culprit_is_narrow) return manner + finding.culprit;
  if (!was_shrunk && (Raises(symptom) || !finding.culprit.empty())) return manner + "not shrunk";
  if (Raises(symptom) && !NamedOp(manner).empty()) return manner + NamedOp(manner);
  return absl::StrCat(manner, symptom.in_backward && !Raises(symptom) ? "backward: " : "",
                      absl::StrJoin(finding.core, ", "));
}

}  // namespace lockstep
