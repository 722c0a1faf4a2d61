#include "compiled/torch/limits.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "compiled/torch/limits.pb.h"
#include "program/embedded_file.h"
#include "program/proto_text.h"

namespace lockstep {

std::vector<EmbeddedFile> TorchLimitFiles();

namespace {

using Strings = std::vector<std::string>;

std::vector<TorchLimit> ReadLimits() {
  const EmbeddedFile file = TorchLimitFiles()[0];
  proto::TorchLimits message;
  if (const absl::Status status = ParseProtoText(file.text, file.path, message); !status.ok()) {
    std::fprintf(stderr, "%s\n", status.ToString().c_str());
    std::abort();
  }
  const auto strings = [](const auto& field) { return Strings(field.begin(), field.end()); };
  std::vector<TorchLimit> limits;
  for (const proto::TorchLimit& limit : message.limits()) {
    limits.push_back({limit.reason(), limit.source(), strings(limit.uses()), limit.before_version(),
                      strings(limit.features()), strings(limit.any_features()),
                      strings(limit.messages()), strings(limit.unless_messages()),
                      limit.any_error()});
  }
  return limits;
}

std::pair<int, int> MajorAndMinor(const std::string& version) {
  std::pair<int, int> numbers;
  std::sscanf(version.c_str(), "%d.%d", &numbers.first, &numbers.second);
  return numbers;
}

bool Applies(const TorchLimit& limit, const TorchRun& run) {
  const auto any = [](const Strings& choices, const auto& holds) {
    return choices.empty() || std::any_of(choices.begin(), choices.end(), holds);
  };
  const auto has = [&](const std::string& feature) { return run.features.contains(feature); };
  const auto says = [&](const std::string& text) {
    return run.error.find(text) != std::string::npos;
  };
  if (limit.any_error && run.error.empty()) return false;
  return any(limit.uses, [&](const std::string& part) { return run.uses.contains(part); }) &&
         (limit.before_version.empty() ||
          MajorAndMinor(run.version) < MajorAndMinor(limit.before_version)) &&
         std::all_of(limit.features.begin(), limit.features.end(), has) &&
         any(limit.any_features, has) && any(limit.messages, says) &&
         std::none_of(limit.unless_messages.begin(), limit.unless_messages.end(), says);
}

}  // namespace

const std::vector<TorchLimit>& TorchLimits() {
  static const std::vector<TorchLimit> limits = ReadLimits();
  return limits;
}

const TorchLimit* FindTorchLimit(const TorchRun& run) {
  for (const TorchLimit& limit : TorchLimits()) {
    if (Applies(limit, run)) return &limit;
  }
  return nullptr;
}

}  // namespace lockstep
