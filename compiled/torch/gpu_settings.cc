#include "compiled/torch/gpu_settings.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "program/python/allowed.h"

namespace lockstep {
namespace {

// More than any kernel has.
constexpr int kCandidates = 60;

DrawnSetting Toggle(double chance, const char* key, bool value) {
  Arg entry = Arg::Bool(value);
  entry.keyword = key;
  return {chance, {entry}};
}

DrawnSetting Number(double chance, const char* key, int least, int most) {
  DrawnSetting setting{chance};
  for (int value = least; value <= most; ++value) {
    setting.choices.emplace_back(Arg::Int(value)).keyword = key;
  }
  return setting;
}

int64_t ValueOf(const Program& program, const char* key) {
  for (const Arg& entry : program.options.config) {
    if (entry.keyword == key) return entry.integer;
  }
  return 0;
}

}  // namespace

std::vector<DrawnSetting> GpuSettings() {
  return {Number(0.7, kAutotunerCandidate, 1, kCandidates),
          // Left alone, Inductor splits only reductions of thousands of elements.
          Number(0.2, kAutotunerSplits, 2, 5), Toggle(0.4, "inductor.max_autotune", true),
          Toggle(0.25, "inductor.triton.persistent_reductions", false),
          Toggle(0.15, "inductor.triton.prefer_nd_tiling", true),
          Toggle(0.1, "inductor.triton.tile_reductions", true),
          Number(0.15, "inductor.triton.max_tiles", 1, 3),
          Toggle(0.05, "inductor.combo_kernels", true)};
}

std::string AutotunerPin(const Program& program) {
  const int64_t splits = ValueOf(program, kAutotunerSplits);
  return absl::StrCat("pin_autotuner(candidate=", ValueOf(program, kAutotunerCandidate),
                      splits > 0 ? absl::StrCat(", splits=", splits) : "", ")\n");
}

bool PinsAutotuner(const Program& program) {
  return std::ranges::any_of(program.options.config, IsAutotunerChoice);
}

Program Pinned(Program program, int candidate) {
  if (PinsAutotuner(program)) return program;
  program.options.config.emplace_back(Arg::Int(candidate)).keyword = kAutotunerCandidate;
  return program;
}

}  // namespace lockstep
