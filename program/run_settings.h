#pragma once

#include <algorithm>

#include "absl/strings/string_view.h"
#include "program/program.h"

// Config entries that are no settings of PyTorch's, but ways in which people run a model.
namespace lockstep {

inline constexpr char kAutocast[] = "run.autocast";
inline constexpr char kCheckpoint[] = "run.checkpoint";
inline constexpr char kInferenceMode[] = "run.inference_mode";
inline constexpr char kThreads[] = "run.threads";
inline constexpr char kWarmCache[] = "run.warm_cache";

// Of a bool or an int entry; 0 if the program has none with this key.
inline int64_t SettingOf(const Program& program, absl::string_view key) {
  const std::vector<Arg>& config = program.options.config;
  const auto entry =
      std::ranges::find_if(config, [&](const Arg& each) { return each.keyword == key; });
  return entry == config.end() ? 0 : entry->integer;
}

inline Arg Setting(std::string key, Arg value) {
  value.keyword = std::move(key);
  return value;
}

}  // namespace lockstep
