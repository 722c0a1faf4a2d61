#include "corpus/triage.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_split.h"

namespace lockstep {
namespace {

std::vector<int64_t> VersionNumbers(const std::string& version) {
  std::vector<int64_t> numbers;
  for (const absl::string_view part : absl::StrSplit(ReleaseOf(version), '.')) {
    numbers.push_back(std::strtoll(std::string(part).c_str(), nullptr, 10));
  }
  return numbers;
}

}  // namespace

std::string ReleaseOf(const std::string& version) { return version.substr(0, version.find('+')); }

bool IsInPipeline(const Finding& entry, const std::string& family,
                  const std::vector<std::string>& stages) {
  const Symptom& symptom = entry.signature.symptom;
  return symptom.compiler == family &&
         std::find(stages.begin(), stages.end(), symptom.stage) != stages.end();
}

bool NamesVersion(const Finding& entry, const Setup& target) {
  return entry.versions.contains(ReleaseOf(target.version));
}

bool MayBeFixedIn(const Finding& entry, const Setup& target) {
  return std::any_of(entry.versions.begin(), entry.versions.end(), [&](const std::string& named) {
    return VersionNumbers(named) <= VersionNumbers(target.version);
  });
}

}  // namespace lockstep
