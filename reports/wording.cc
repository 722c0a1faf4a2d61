#include "reports/wording.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "program/finding_io.h"
#include "reports/conclusion.h"

namespace lockstep {

std::string Thousands(int64_t count) {
  std::string digits = absl::StrCat(count);
  for (int i = static_cast<int>(digits.size()) - 3; i > 0; i -= 3) digits.insert(i, ",");
  return digits;
}

std::string Plural(int64_t count, const std::string& noun) {
  return absl::StrCat(Thousands(count), " ", noun, count == 1 ? "" : "s");
}

std::string Percent(int64_t part, int64_t whole) {
  return absl::StrFormat("%.1f%%", whole == 0 ? 0.0 : 100.0 * part / whole);
}

std::string Duration(double seconds) {
  if (seconds < 60) return absl::StrFormat("%.1fs", seconds);
  const auto whole = static_cast<int64_t>(seconds);
  if (whole < 3600) return absl::StrFormat("%dm%02ds", whole / 60, whole % 60);
  return absl::StrFormat("%dh%02dm", whole / 3600, whole / 60 % 60);
}

std::string KindPhrase(DivergenceKind kind) {
  constexpr std::array kPhrases = {"Crash",
                                   "Hang",
                                   "Error",
                                   "Wrong shape",
                                   "Wrong dtype",
                                   "Wrong value",
                                   "Wrong input contents",
                                   "Wrong gradient",
                                   "Wrong aliasing",
                                   "Lost accuracy",
                                   "Different strides",
                                   "Absent against zero gradient",
                                   "Flushed subnormal"};
  static_assert(kPhrases.size() == static_cast<size_t>(DivergenceKind::kSubnormal) + 1);
  return kPhrases[static_cast<int>(kind)];
}

std::string StagePhrase(const Symptom& symptom) {
  return absl::StrCat(symptom.stage, symptom.in_backward ? " (backward)" : " (forward)");
}

std::string Title(const Finding& finding) {
  constexpr size_t kMaxOpsShown = 6;
  const Signature& signature = finding.signature;
  std::vector<std::string> ops(signature.ops.begin(), signature.ops.end());
  if (ops.size() > kMaxOpsShown) {
    ops.resize(kMaxOpsShown);
    ops.emplace_back("...");
  }
  return absl::StrCat(KindPhrase(signature.symptom.kind), " at ", StagePhrase(signature.symptom),
                      ops.empty() ? "" : ": ", absl::StrJoin(ops, ", "));
}

std::vector<Finding::Result> ResultsAndCulprit(const Finding& finding) {
  std::vector<Finding::Result> rows = finding.results;
  if (!finding.culprit.empty()) {
    const std::string& source = finding.culprit_source;
    rows.push_back({"Culprit", absl::StrCat(finding.culprit, source.empty() ? "" : ", ", source)});
  }
  if (!finding.workaround.empty()) rows.push_back({"Workaround", finding.workaround});
  return rows;
}

std::string FindingsPhrase(const Summary& summary) {
  std::vector<std::string> parts;
  for (const FindingStatus status :
       {FindingStatus::kNew, FindingStatus::kKnown, FindingStatus::kFixed, FindingStatus::kFlaky,
        FindingStatus::kUpstream}) {
    const int count = summary.Count(status);
    if (count > 0) parts.push_back(absl::StrCat(count, " ", StatusName(status)));
  }
  if (parts.empty()) return "No findings";
  return absl::StrCat(summary.Count(FindingStatus::kNew) == 0 ? "Nothing new: " : "Findings: ",
                      absl::StrJoin(parts, ", "));
}

std::string VerdictsPhrase(const Summary& summary) {
  std::string phrase = absl::StrCat(Plural(summary.programs, "program"), ": ",
                                    Thousands(summary.Count(Verdict::kAgree)), " agree");
  if (summary.Screened() > 0) {
    absl::StrAppend(&phrase, ", ", Thousands(summary.Screened()), " ", kScreened);
  }
  for (const Verdict verdict : kVerdicts) {
    const int64_t count = summary.Count(verdict);
    if (count == 0 || verdict == Verdict::kAgree) continue;
    absl::StrAppend(&phrase, ", ", Thousands(count), " ", VerdictName(verdict));
  }
  return phrase;
}

std::string ComparedPhrase(const Summary& summary) {
  const auto part = [&](const std::string& what, const std::string& noun) {
    const int64_t compared = CountOf(summary.counts, what + "_compared", "all");
    return absl::StrCat(Plural(compared, noun), " (",
                        Percent(CountOf(summary.counts, what + "_undecided", "all"), compared),
                        " undecided)");
  };
  return absl::StrCat("Compared ", part("values", "value"), " and ",
                      part("gradients", "gradient element"), ", in ",
                      Thousands(summary.Compared() + summary.Screened()), " of ",
                      Plural(summary.programs, "program"), ".");
}

std::vector<std::string> ReasonPhrases(const Summary& summary) {
  constexpr size_t kMaxReasons = 5;
  std::vector<std::string> phrases;
  for (const Verdict verdict : kVerdicts) {
    const auto tally = summary.counts.find(VerdictName(verdict));
    if (tally == summary.counts.end()) continue;
    std::vector<std::pair<std::string, int64_t>> reasons(tally->second.begin(),
                                                         tally->second.end());
    std::stable_sort(reasons.begin(), reasons.end(),
                     [](const auto& a, const auto& b) { return a.second > b.second; });
    reasons.resize(std::min(reasons.size(), kMaxReasons));
    for (const auto& [reason, count] : reasons) {
      phrases.push_back(
          absl::StrCat(Thousands(count), " ", VerdictName(verdict), ": ", OneLine(reason, 160)));
    }
  }
  return phrases;
}

std::string Headline(const Summary& summary) {
  const ExitCode status = StatusOf(summary);
  if (status == kNothingNew || summary.Count(FindingStatus::kNew) > 0) {
    return FindingsPhrase(summary);
  }
  return absl::StrCat(status == kInconclusive ? "Inconclusive" : "Failed", ". ",
                      FindingsPhrase(summary));
}

std::vector<std::string> Caveats(const Summary& summary) {
  std::set<std::string> of_targets;
  for (const Run& run : summary.runs) {
    const Setup& target = run.target;
    if (!target.last_stage.empty()) {
      of_targets.insert(absl::StrCat("Stages after ", target.last_stage, " were not run."));
    } else {
      of_targets.insert(target.caveats.begin(), target.caveats.end());
    }
  }
  std::vector<std::string> caveats(of_targets.begin(), of_targets.end());
  if (const int64_t count = CountOf(summary.counts, "judged", "upstream"); count > 0) {
    caveats.push_back(absl::StrCat(Plural(count, "program"),
                                   " went wrong upstream, before the target had its turn."));
  }
  if (summary.stopped_on_request) caveats.emplace_back("The run has not finished.");
  if (const int64_t count = CountOf(summary.counts, "judged", "forward_only"); count > 0) {
    caveats.push_back(absl::StrCat("The gradients of ", Plural(count, "program"),
                                   " were not compared: the target runs no backward pass."));
  }
  const int64_t minor =
      CountOf(summary.counts, "minor", KindName(DivergenceKind::kStride)) +
      CountOf(summary.counts, "minor", KindName(DivergenceKind::kAbsentGradient)) +
      CountOf(summary.counts, "minor", KindName(DivergenceKind::kSubnormal));
  if (minor > 0) {
    caveats.push_back(
        absl::StrCat(Plural(minor, "program"),
                     " differed only in strides, in an absent against a zero "
                     "gradient, or by flushed subnormals; --strict makes findings of those."));
  }
  if (const int64_t count = CountOf(summary.counts, "judged", "against_eager"); count > 0) {
    caveats.push_back(
        absl::StrCat("For ", Plural(count, "program"),
                     " that the reference cannot run, PyTorch eager stood in for it."));
  }
  if (summary.Screened() > 0) {
    caveats.emplace_back(
        "A screened program was right on the compiler's optimised graph, and no kernel was built "
        "for it; --tier full builds them all.");
  }
  return caveats;
}

std::string CellText(const CaseResult& result) {
  if (result.passes_unexpectedly()) return "UNEXPECTED PASS";
  if (result.verdict == Verdict::kAgree) {
    return result.kind ? absl::StrCat("ok (", KindName(*result.kind), " differs)") : "ok";
  }
  if (result.verdict != Verdict::kDiverged || !result.kind) return VerdictName(result.verdict);
  const std::string kind = KindName(*result.kind);
  if (result.upstream) return kind + " (upstream)";
  return result.expected_to_fail ? kind + " (expected)" : absl::AsciiStrToUpper(kind);
}

std::string ShellQuote(const std::string& word) {
  const bool plain = !word.empty() && std::all_of(word.begin(), word.end(), [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-./:,=+@", c);
  });
  return plain ? word : absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

std::string ReplayCommand(const Finding& finding, const std::string& path) {
  if (!finding.has_program()) return finding.rerun;
  const Setup& target = finding.target;
  std::string command = absl::StrCat("lockstep replay ", ShellQuote(path));
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) absl::StrAppend(&command, " ", flag, " ", ShellQuote(value));
  };
  add("--target", target.name);
  add("--python", target.python);
  for (const std::string& preload : target.preloads) add("--preload", preload);
  add("--device", target.device_option);
  add("--stage", target.last_stage);
  add("--inject", target.fault);
  return command;
}

std::string OneLine(const std::string& text, size_t max_bytes) {
  std::string line = absl::StrReplaceAll(text, {{"\n", " "}, {"\t", " "}});
  absl::RemoveExtraAsciiWhitespace(&line);
  return Printable(line, max_bytes);
}

}  // namespace lockstep
