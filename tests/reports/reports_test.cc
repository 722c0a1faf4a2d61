#include "reports/reports.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <pugixml.hpp>

#include "program/finding_io.h"
#include "reports/conclusion.h"
#include "reports/terminal.h"
#include "reports/wording.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kMarkup[] = "<script>alert(1)</script> ]]> & \"q\" | [a](b) ```\n# head";

Finding Found(const std::string& id, const std::string& group, int64_t index, int64_t hits) {
  return {.id = id, .group = group, .hits = hits, .first_index = index};
}

Run Shard(int shard, std::vector<Finding> findings) {
  return {
      .command = "fuzz",
      .target = {.name = "cuda", .version = "1", .device = "sim", .caveats = {kSimulatorCaveat}},
      .shard = shard,
      .shard_count = 3,
      .finished = true,
      .programs = 10,
      .counts = {{"verdicts", {{"agree", 8}, {"diverged", 2}}}},
      .findings = std::move(findings)};
}

Summary WithTextEverywhere(const std::string& text) {
  Finding finding = Found("value-1", "value-1", 0, 1);
  finding.signature.symptom.stage = finding.origin = finding.message = finding.listing = text;
  finding.note = finding.trace = finding.target.name = text;
  finding.link = "javascript:alert(1)";
  finding.results = {{text, text}};
  Run cases{.command = "conform",
            .target = {text, text},
            .cases = {{text, Verdict::kDiverged, DivergenceKind::kValue, text, "value-1"}}};
  cases.counts["unsupported"][text] = 1;
  return Summarise({Shard(0, {finding}), cases});
}

TEST(Summarise, TheEarliestHitOfAGroupStandsForIt) {
  const Summary summary = Summarise({Shard(0, {Found("late", "bug", 9, 2), Found("b", "b", 3, 1)}),
                                     Shard(1, {Found("early", "bug", 1, 5)})});
  ASSERT_EQ(summary.findings.size(), 2);
  EXPECT_EQ(summary.findings[0].id, "early");
  EXPECT_EQ(summary.findings[0].hits, 7);
  EXPECT_EQ(summary.programs, 20);
  EXPECT_EQ(summary.Count(Verdict::kDiverged), 4);
  EXPECT_THAT(summary.missing_shards, ElementsAre("2/3"));
}

TEST(Summarise, ABugKnownOnOneVersionIsStillNewOnAnother) {
  Finding known = Found("a", "a", 0, 1);
  known.status = FindingStatus::kKnown;
  lockstep::Run newer = Shard(0, {Found("a", "a", 5, 1)});
  newer.target.version = "2";
  const Summary summary = Summarise({Shard(0, {known}), newer});
  ASSERT_EQ(summary.findings.size(), 1);
  EXPECT_EQ(summary.findings[0].status, FindingStatus::kNew);
  EXPECT_EQ(summary.seen_on.at("a").at("cuda 1 (sim)"), FindingStatus::kKnown);
}

TEST(Summarise, ACampaignIsNoColumnOfTheMatrix) {
  const Summary summary = WithTextEverywhere("other");
  EXPECT_EQ(summary.targets.size(), 2);
  EXPECT_THAT(summary.columns, ElementsAre("other other ()"));
}

TEST(Reports, SayThatTheSimulatorIsNoGpu) {
  const Summary summary = Summarise({Shard(0, {})});
  for (const std::string& report :
       {SummaryText(summary, "out"), SummaryMarkdown(summary), IndexHtml(summary, {})}) {
    EXPECT_THAT(report, HasSubstr("not on a GPU"));
  }
}

TEST(Reports, HtmlKeepsTextAsText) {
  const std::string html = IndexHtml(WithTextEverywhere(kMarkup), {});
  EXPECT_THAT(html, HasSubstr("&lt;script&gt;alert(1)"));
  EXPECT_THAT(html, Not(HasSubstr("<script")));
  EXPECT_THAT(html, Not(HasSubstr("\"q\"")));
  EXPECT_THAT(html, Not(HasSubstr("href=\"javascript")));
}

TEST(Reports, JunitKeepsTextAsText) {
  const std::string xml = JunitXml(WithTextEverywhere(std::string(kMarkup) + "\x01\xff"));
  pugi::xml_document document;
  ASSERT_TRUE(document.load_string(xml.c_str()));
  EXPECT_THAT(document.select_node("//failure").node().text().get(), HasSubstr(kMarkup));
  EXPECT_EQ(document.child("testsuites").attribute("failures").as_int(), 2);
  EXPECT_EQ(xml.find_first_of("\x01\xff"), std::string::npos);
}

TEST(Reports, MarkdownKeepsTextAsText) {
  const Summary summary = WithTextEverywhere(kMarkup);
  for (const std::string& page :
       {SummaryMarkdown(summary), IssueDraft(summary.findings[0], kMarkup)}) {
    std::string outside_fences;
    std::istringstream lines(page);
    std::string fence;
    for (std::string line; std::getline(lines, line);) {
      if (fence.empty() && line.starts_with("```")) {
        fence = line.substr(0, line.find_first_not_of('`'));
      } else if (fence.empty()) {
        outside_fences += line + "\n";
      } else if (line == fence) {
        fence.clear();
      }
    }
    EXPECT_THAT(outside_fences, HasSubstr(R"(\| \[a\](b) \`\`\` \# head)"));
    EXPECT_THAT(outside_fences, Not(HasSubstr("<script")));
    EXPECT_THAT(outside_fences, Not(HasSubstr("\n# head")));
  }
}

TEST(Reports, TheReplayCommandSurvivesAShell) {
  const Finding finding{.target = {.name = "exec:python 'my worker.py'"}};
  EXPECT_EQ(ReplayCommand(finding, "my out"),
            R"(lockstep replay 'my out' --target 'exec:python '\''my worker.py'\''')");
}

TEST(Reports, TheReplayCommandHasThePreloadsAndTheDevice) {
  const Finding finding{.target = {.name = "t", .preloads = {"a b.py", "c"}, .device_option = "d"}};
  EXPECT_EQ(ReplayCommand(finding, "p"),
            "lockstep replay p --target t --preload 'a b.py' --preload c --device d");
}

TEST(Reports, TheJobSummaryFitsInAMebibyte) {
  std::vector<Finding> findings;
  for (int i = 0; i < 100; ++i) {
    findings.push_back(Found(std::to_string(i), std::to_string(i), i, 1));
    findings.back().listing = std::string(16'000, 'x');
  }
  const std::string page = SummaryMarkdown(Summarise({Shard(0, findings)}));
  EXPECT_LT(page.size(), 1 << 20);
  EXPECT_THAT(page, HasSubstr("```\n\n\nThe rest is in index.html."));
}

TEST(Conclusion, FlakyHitsFailARunOnlyAsAMajority) {
  Finding flaky = Found("flaky", "flaky", 0, 1);
  flaky.status = FindingStatus::kFlaky;
  EXPECT_EQ(StatusOf(Summarise({Shard(0, {flaky})})), kNothingNew);
  flaky.hits = 2;
  EXPECT_EQ(StatusOf(Summarise({Shard(0, {flaky})})), kBroken);
}

TEST(Conclusion, ANewFindingOutranksAMissingShard) {
  EXPECT_EQ(StatusOf(Summarise({Shard(0, {}), Shard(1, {})})), kBroken);
  EXPECT_EQ(StatusOf(Summarise({Shard(0, {Found("a", "a", 0, 1)}), Shard(1, {})})), kDiverged);
}

TEST(Conclusion, ASuiteMayHaveAFewInconclusiveCases) {
  lockstep::Run run{.command = "conform",
                    .finished = true,
                    .counts = {{"verdicts", {{"agree", 1}, {"inconclusive", 1}}}},
                    .cases = {{"a", Verdict::kAgree}, {"b", Verdict::kInconclusive}}};
  EXPECT_EQ(StatusOf(Summarise({run})), kNothingNew);
  run.counts["verdicts"]["inconclusive"] = 2;
  EXPECT_EQ(StatusOf(Summarise({run})), kInconclusive);
}

TEST(Results, ReadBackAsTheyWereWritten) {
  const std::string text = RunsText(WithTextEverywhere(std::string(kMarkup) + " größe").runs);
  ASSERT_OK_AND_ASSIGN(const auto runs, ParseRuns(text, "results"));
  EXPECT_EQ(RunsText(runs), text);
  EXPECT_THAT(runs[0].findings[0].message, HasSubstr("größe"));
  EXPECT_THAT(ParseRuns("format_version: 99", "results"), FailsWith("99"));
  EXPECT_THAT(ParseFinding("id: '../x' status: 'new' kind: 'value'", "f"), FailsWith("the id"));
  EXPECT_THAT(ParseFinding("id: 'x' status: 'new' kind: 'valeu'", "f"), FailsWith("'value'"));
}

TEST(Results, ListCountsInTheOrderOfTheirKeys) {
  std::vector<lockstep::Run> runs(1);
  for (char group = 'a'; group <= 'h'; ++group) {
    // Long tallies take several lines, and short ones one.
    const char last = group % 2 == 0 ? 'z' : 'b';
    for (char key = 'a'; key <= last; ++key) runs[0].counts[{group}][{group, key}] = 1;
  }
  const std::string text = RunsText(runs);
  size_t previous = 0;
  for (const auto& [group, tally] : runs[0].counts) {
    for (const auto& [key, count] : tally) {
      const size_t position = text.find('"' + key + '"');
      ASSERT_NE(position, std::string::npos) << key;
      EXPECT_GT(position, previous) << key;
      previous = position;
    }
  }
}

}  // namespace
}  // namespace lockstep
