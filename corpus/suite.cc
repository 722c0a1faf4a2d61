#include "corpus/suite.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "corpus/triage.h"
#include "program/embedded_file.h"
#include "program/files.h"
#include "program/finding_io.h"
#include "program/io.h"
#include "program/status.h"

namespace lockstep {

std::vector<EmbeddedFile> ConformanceFiles();
std::vector<EmbeddedFile> ExpectedFailureFiles();

namespace {

bool Applies(const ExpectedFailure& failure, const std::string& case_name, const Setup& target) {
  return failure.target == target.name && failure.case_name == case_name &&
         (failure.versions.empty() || failure.versions.contains(ReleaseOf(target.version)));
}

}  // namespace

absl::StatusOr<std::vector<Case>> BuiltInCases() {
  std::vector<Case> cases;
  for (const EmbeddedFile& file : ConformanceFiles()) {
    Case& added = cases.emplace_back();
    added.name =
        std::string(absl::StripSuffix(absl::StripPrefix(file.path, "conformance/"), ".txtpb"));
    added.origin = absl::StrCat("corpus/", file.path);
    ASSIGN_OR_RETURN(added.program, ParseProgram(file.text, added.origin));
  }
  return cases;
}

absl::StatusOr<std::vector<ExpectedFailure>> ReadExpectedFailures(const std::string& path) {
  if (path.empty()) {
    const EmbeddedFile file = ExpectedFailureFiles().front();
    return ParseExpectedFailures(file.text, absl::StrCat("corpus/", file.path));
  }
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return ParseExpectedFailures(text, path);
}

const ExpectedFailure* FindExpectedFailure(const std::vector<ExpectedFailure>& failures,
                                           const std::string& case_name, const Setup& target) {
  const auto found = std::find_if(failures.begin(), failures.end(), [&](const auto& failure) {
    return Applies(failure, case_name, target);
  });
  return found == failures.end() ? nullptr : &*found;
}

std::vector<ExpectedFailure> WithFailuresOf(std::vector<ExpectedFailure> failures, const Run& run) {
  const std::string version = ReleaseOf(run.target.version);
  for (const CaseResult& result : run.cases) {
    const auto still_holds = [&](const ExpectedFailure& failure) {
      return result.verdict == Verdict::kDiverged && (!failure.kind || failure.kind == result.kind);
    };
    for (auto it = failures.begin(); it != failures.end();) {
      const bool stale = Applies(*it, result.name, run.target) && !still_holds(*it);
      if (stale) it->versions.erase(version);
      it = stale && it->versions.empty() ? failures.erase(it) : it + 1;
    }
    // A corpus entry says by itself where it fails.
    const bool is_known_entry =
        result.expected_to_fail && absl::StartsWith(result.name, "entries/");
    if (result.verdict != Verdict::kDiverged || result.upstream || is_known_entry ||
        FindExpectedFailure(failures, result.name, run.target) != nullptr) {
      continue;
    }
    const auto same = std::find_if(failures.begin(), failures.end(), [&](const auto& failure) {
      return failure.target == run.target.name && failure.case_name == result.name &&
             failure.kind == result.kind;
    });
    if (same != failures.end()) {
      same->versions.insert(version);
    } else {
      failures.push_back({run.target.name, {version}, result.name, result.kind, result.detail});
    }
  }
  std::stable_sort(failures.begin(), failures.end(), [](const auto& a, const auto& b) {
    return std::tie(a.target, a.case_name) < std::tie(b.target, b.case_name);
  });
  return failures;
}

}  // namespace lockstep
