// report.md, in the order of PyTorch's issue form.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "reports/markdown_text.h"
#include "reports/reports.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

using markdown::Block;
using markdown::Text;

// Of an absolute path, only what follows site-packages is kept, or else the file's name.
std::string WithoutLocalPaths(absl::string_view text) {
  std::string kept;
  for (size_t i = 0; i < text.size();) {
    const bool starts_word = i == 0 || absl::StrContains(" \n\t\"'(=,[", text[i - 1]) ||
                             absl::EndsWith(kept, "py:") || absl::EndsWith(kept, "exec:") ||
                             absl::EndsWith(kept, " -I") || absl::EndsWith(kept, " -L");
    if (text[i] != '/' || !starts_word || i + 1 == text.size() || text[i + 1] == ' ' ||
        text[i + 1] == '/') {
      kept += text[i++];
      continue;
    }
    // In quotes, a path may have spaces.
    const bool is_quoted = i > 0 && (text[i - 1] == '"' || text[i - 1] == '\'');
    const size_t end = text.find_first_of(is_quoted ? "\"'\n" : " \n\t\"'),]", i);
    const absl::string_view path = text.substr(i, end - i);
    constexpr absl::string_view kPackages = "-packages/";
    const size_t packages = path.rfind(kPackages);
    absl::StrAppend(&kept,
                    path.substr(packages != absl::string_view::npos ? packages + kPackages.size()
                                                                    : path.rfind('/') + 1));
    i += path.size();
  }
  return kept;
}

std::string IssueTitle(const Finding& finding) {
  constexpr size_t kMaxOps = 4;
  const Symptom& symptom = finding.signature.symptom;
  std::vector<std::string> ops;
  std::ranges::copy_if(finding.signature.ops, std::back_inserter(ops), [&](const std::string& op) {
    return finding.core.contains(op) || finding.core.contains(op.substr(0, op.size() - 1));
  });
  if (ops.empty()) ops.assign(finding.signature.ops.begin(), finding.signature.ops.end());
  ops.resize(std::min(ops.size(), kMaxOps));
  const std::string what = ops.empty() ? "a function" : absl::StrJoin(ops, " with ");
  const std::string area = symptom.compiler == "torch" ? symptom.stage : finding.target.name;
  if (symptom.kind == DivergenceKind::kError) {
    const size_t raises = finding.message.find("raises ");
    return absl::StrCat(
        "[", area, "] ", symptom.in_backward ? "Backward of " : "", what, " ",
        OneLine(WithoutLocalPaths(raises == std::string::npos ? "fails: " + finding.message
                                                              : finding.message.substr(raises)),
                100));
  }
  return absl::StrCat("[", area, "] ", KindPhrase(symptom.kind),
                      symptom.kind < DivergenceKind::kError ? " in " : " from ", what);
}

std::string Doubts(const Finding& finding) {
  std::string text;
  if (finding.status == FindingStatus::kFlaky) {
    text += "This showed during a campaign, and did not show again alone in a fresh worker.\n\n";
  }
  if (finding.shrink_ended_early) {
    text += "Shrinking ended early, so the program may hold more than the bug needs.\n\n";
  }
  if (!finding.note.empty() || !finding.link.empty()) {
    absl::StrAppend(&text, "Note: ", Text(absl::StrCat(finding.note, " ", finding.link)), "\n\n");
  }
  return text;
}

std::string Script(const Finding& finding, const std::string& reproducer) {
  constexpr size_t kMaxInlineReproducer = 20'000;
  if (!finding.has_program() && reproducer.empty()) return Block(ReplayCommand(finding, ""), "sh");
  if (reproducer.size() > kMaxInlineReproducer) {
    return "The reproducer is too long to show here: attach `repro.py`.\n\n";
  }
  // Its first line says what its exit status means. The third repeats the message.
  std::string script = reproducer;
  if (const size_t start = script.find("\n#\n# "); start != std::string::npos) {
    script.erase(start, script.find('\n', start + 3) - start);
  }
  return Block(absl::StrReplaceAll(script, {{"\n\n\n", "\n\n"}}), "python");
}

std::string Evidence(const Finding& finding) {
  std::string text;
  if (const auto& elements = finding.elements) {
    absl::StrAppend(&text, "Wrong elements: ", Thousands(elements->wrong), " of ",
                    Thousands(elements->total), ". The worst is at index (",
                    absl::StrJoin(elements->worst_index, ", "), ").\n\n");
  }
  text += markdown::TableHead({"Source", "Result"});
  for (const Finding::Result& result : finding.results) {
    text += markdown::TableRow({result.source, WithoutLocalPaths(result.text)});
  }
  absl::StrAppend(&text, "\nThe first stage that goes wrong is ",
                  Text(StagePhrase(finding.signature.symptom)), ", on call ", finding.call + 1,
                  ".");
  if (!finding.right_stages.empty()) {
    absl::StrAppend(&text, " These pass: ", Text(absl::StrJoin(finding.right_stages, ", ")), ".");
  }
  text += "\n\n";
  if (!finding.culprit.empty()) {
    const std::string& source = finding.culprit_source;
    absl::StrAppend(&text, "Culprit: ", Text(finding.culprit),
                    source.empty() ? "" : ", at " + Text(source), ".\n\n");
  }
  if (!finding.workaround.empty()) {
    absl::StrAppend(&text, "Workaround, with which the program was run and was right:\n\n",
                    Block(finding.workaround, "python"));
  }
  return text;
}

std::string Versions(const Finding& finding) {
  const Setup& target = finding.target;
  std::string text = absl::StrCat("- ", Text(target.Label()), "\n");
  for (const std::string& line : {target.build, target.details}) {
    if (!line.empty()) absl::StrAppend(&text, "- ", Text(WithoutLocalPaths(line)), "\n");
  }
  for (const auto& [version, shows] : finding.shows_on) {
    absl::StrAppend(&text, shows ? "- Shows on " : "- Does not show on ", Text(version), "\n");
  }
  for (const std::string& caveat : target.caveats) absl::StrAppend(&text, "- ", Text(caveat), "\n");
  return text;
}

}  // namespace

std::string IssueDraft(const Finding& finding, const std::string& reproducer) {
  std::string page = absl::StrCat("# ", Text(IssueTitle(finding)),
                                  "\n\n### 🐛 Describe the bug\n\n", Script(finding, reproducer),
                                  Block(finding.message), Evidence(finding), Doubts(finding));
  if (!finding.trace.empty()) absl::StrAppend(&page, "### Error logs\n\n", Block(finding.trace));
  absl::StrAppend(&page, "### Versions\n\n", Versions(finding),
                  "\nFound by Lockstep: ", Text(finding.origin), ".\n\n");
  if (finding.has_program()) {
    Finding portable = finding;
    portable.target.python.clear();
    absl::StrAppend(&page, Block(finding.listing),
                    Block(ReplayCommand(portable, "program.txtpb"), "sh"));
  }
  return WithoutLocalPaths(page);
}

}  // namespace lockstep
