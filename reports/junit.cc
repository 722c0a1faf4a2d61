#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "program/finding_io.h"
#include "reports/conclusion.h"
#include "reports/reports.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

// XML has no way to write control characters, nor the last two code points of the first plane.
std::string XmlText(const std::string& text) {
  return absl::StrReplaceAll(Printable(text, 1 << 16),
                             {{"\xEF\xBF\xBE", "?"}, {"\xEF\xBF\xBF", "?"}});
}

void Set(pugi::xml_node node, const char* name, const std::string& value) {
  node.append_attribute(name) = XmlText(value).c_str();
}

// `outcome` is "failure", "error" or "skipped"; null for a pass.
void AddTest(pugi::xml_node suite, const std::string& name, const char* outcome,
             const std::string& message, const std::string& text) {
  pugi::xml_node test = suite.append_child("testcase");
  Set(test, "classname", suite.attribute("name").value());
  Set(test, "name", name);
  if (outcome == nullptr) {
    if (!text.empty()) test.append_child("system-out").text() = XmlText(text).c_str();
    return;
  }
  pugi::xml_node result = test.append_child(outcome);
  Set(result, "message", OneLine(message));
  result.text() = XmlText(text).c_str();
}

std::string Details(const Finding& finding) {
  return absl::StrCat(finding.message, "\n\n", finding.listing, "\n",
                      ReplayCommand(finding, "findings/" + finding.id), "\n");
}

const char* OutcomeOf(ExitCode status) { return status == kDiverged ? "failure" : "error"; }

// Adds one test that fails for all the problems, if there are any.
bool AddProblems(pugi::xml_node suite, const std::string& name,
                 const std::vector<Problem>& problems) {
  if (problems.empty()) return false;
  std::string text;
  for (const Problem& problem : problems) absl::StrAppend(&text, problem.text, "\n");
  AddTest(suite, name, OutcomeOf(std::ranges::min(problems, {}, &Problem::status).status), text,
          text);
  return true;
}

void AddCampaign(pugi::xml_node suite, const Summary& summary, std::vector<Problem> problems) {
  std::erase_if(problems, [](const Problem& problem) { return problem.run->command != "fuzz"; });
  if (!AddProblems(suite, "campaign", problems)) {
    AddTest(suite, "campaign", summary.finished ? nullptr : "skipped", "the run has not finished",
            absl::StrCat(VerdictsPhrase(summary), ". ", ComparedPhrase(summary)));
  }
  for (const Finding& finding : summary.findings) {
    constexpr std::array<const char*, 5> kOutcomes = {"failure", "skipped", "skipped", nullptr,
                                                      "skipped"};
    AddTest(suite, finding.id, kOutcomes[static_cast<int>(finding.status)],
            absl::StrCat(StatusName(finding.status), ": ", Title(finding)), Details(finding));
  }
}

void AddCases(pugi::xml_node suite, const Summary& summary, const Run& run,
              std::vector<Problem> problems) {
  std::erase_if(problems, [&](const Problem& problem) { return problem.run != &run; });
  AddProblems(suite, "run", problems);
  for (const CaseResult& result : run.cases) {
    const char* outcome = result.verdict == Verdict::kAgree ? nullptr : "skipped";
    if (const ExitCode status = StatusOf(result, run.command); status != kNothingNew) {
      outcome = OutcomeOf(status);
    }
    const Finding* finding = summary.Find(result.finding);
    const std::string message = absl::StrCat(CellText(result), ": ", result.detail);
    AddTest(suite, result.name, outcome, message,
            finding != nullptr             ? Details(*finding)
            : result.passes_unexpectedly() ? message
                                           : "");
  }
}

void SetTotals(pugi::xml_node node, double seconds) {
  for (const auto& [name, query] : {std::pair{"tests", ".//testcase"},
                                    {"failures", ".//failure"},
                                    {"errors", ".//error"},
                                    {"skipped", ".//skipped"}}) {
    node.append_attribute(name) = node.select_nodes(query).size();
  }
  Set(node, "time", absl::StrFormat("%.3f", seconds));
}

}  // namespace

std::string JunitXml(const Summary& summary) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("testsuites");
  Set(root, "name", "lockstep");
  const std::vector<Problem> problems = ProblemsOf(summary);
  bool has_campaign = false;
  for (const Run& run : summary.runs) {
    const bool is_campaign = run.command == "fuzz";
    // Shards make one suite between them.
    if (is_campaign && std::exchange(has_campaign, true)) continue;
    pugi::xml_node suite = root.append_child("testsuite");
    Set(suite, "name", absl::StrCat(run.command, " ", run.target.Label()));
    is_campaign ? AddCampaign(suite, summary, problems) : AddCases(suite, summary, run, problems);
    SetTotals(suite, is_campaign ? summary.wall_seconds : run.wall_seconds);
  }
  SetTotals(root, summary.wall_seconds);
  root.remove_attribute("skipped");  // The JUnit schemas allow it only on a suite.
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace lockstep
