// Holds the rule of triage to hits recorded on the real PyTorch: the corpus, and the variants in
// tests/bench/hunt/recorded. A hit's note is its model-labelled cause. `regroup` records them anew.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "corpus/parts.h"
#include "corpus/signature.h"
#include "corpus/store.h"
#include "reference/evaluate.h"

namespace lockstep {
namespace {

std::optional<Observation> Expect(const Program& program) {
  const absl::StatusOr<Observation> observation = Evaluate(program);
  return observation.ok() ? std::optional(*observation) : std::nullopt;
}

// A limit of the rule: error-aot_autograd-2f74aa85 has the same error and core, and another cause.
constexpr char kHiddenTwin[] = "error-decompositions-a9d712e4";

class RecordedHits : public ::testing::Test {
 protected:
  void SetUp() override {
    for (const char* folder : {"", "tests/bench/hunt/recorded"}) {
      const std::vector<StoredFinding> stored = ReadEntries(folder).value();
      for (const StoredFinding& hit : stored) {
        if (!hit.finding.key.empty() && hit.finding.id != kHiddenTwin) hits_[hit.finding.id] = hit;
      }
    }
    ASSERT_GE(hits_.size(), 100);
  }

  std::map<std::string, StoredFinding> hits_;
};

TEST_F(RecordedHits, NoKeyJoinsTwoCauses) {
  std::map<std::string, std::string> cause_of;
  for (const auto& [id, hit] : hits_) {
    const std::string key = KeyOf(hit.finding, /*was_shrunk=*/true);
    EXPECT_EQ(key, hit.finding.key) << id;
    EXPECT_EQ(cause_of.emplace(key, hit.finding.note).first->second, hit.finding.note) << id;
  }
}

TEST_F(RecordedHits, NoHitIsOnlyTheCoreOfAnotherCause) {
  for (const auto& [id, hit] : hits_) {
    const Symptom& symptom = hit.finding.signature.symptom;
    const std::string manner = MannerOf(symptom, hit.finding.message);
    for (const auto& [other_id, other] : hits_) {
      const Finding& bug = other.finding;
      if (bug.culprit_is_narrow || MannerOf(bug.signature.symptom, bug.message) != manner ||
          !IsOnly(hit.program, bug.core, Raises(symptom), Expect)) {
        continue;
      }
      EXPECT_EQ(bug.note, hit.finding.note) << id << " would count on " << other_id;
    }
  }
}

TEST_F(RecordedHits, EachNominatesItsOwnBugAndCanLoseItsCore) {
  for (const auto& [id, hit] : hits_) {
    const Finding& bug = hits_.at(hit.finding.group).finding;
    EXPECT_EQ(bug.note, hit.finding.note) << id;
    if (bug.culprit_is_narrow || bug.key == hit.finding.key) continue;
    EXPECT_TRUE(Holds(PartsOf(hit.program), bug.core)) << id;
    EXPECT_TRUE(std::ranges::any_of(bug.core, [&](const std::string& part) {
      return PartsOf(hit.program).contains(part) && Without(hit.program, part, Expect);
    })) << id;
  }
}

// Over all campaigns, so it is above one campaign's figure. It fails if keys get any finer.
TEST_F(RecordedHits, FewCausesHaveSeveralKeys) {
  std::set<std::string> keys;
  std::set<std::string> causes;
  for (const auto& [id, hit] : hits_) {
    keys.insert(KeyOf(hit.finding, /*was_shrunk=*/true));
    causes.insert(hit.finding.note);
  }
  EXPECT_LE(keys.size() * 100, causes.size() * 150);
}

}  // namespace
}  // namespace lockstep
