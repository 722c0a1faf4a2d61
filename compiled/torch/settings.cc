#include "compiled/torch/settings.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "compiled/torch/features.h"
#include "program/features.h"
#include "program/python/allowed.h"
#include "program/run_settings.h"

namespace lockstep {
namespace {

// More than any kernel has.
constexpr int kCandidates = 60;

using Suits = bool (*)(const Program&);

Arg On(const char* key) { return Setting(key, Arg::Bool(true)); }

DrawnSetting Toggle(double chance, const char* key, bool value, Suits suits = nullptr) {
  return {chance, {Setting(key, Arg::Bool(value))}, suits};
}

DrawnSetting Number(double chance, const char* key, int least, int most) {
  DrawnSetting setting{chance};
  for (int value = least; value <= most; ++value) {
    setting.choices.push_back(Setting(key, Arg::Int(value)));
  }
  return setting;
}

bool HasAny(const Program& program, std::initializer_list<const char*> words) {
  const std::set<std::string> features = TorchFeatures(program);
  return std::ranges::any_of(words, [&](const char* word) { return features.contains(word); });
}

// PyTorch limits what checkpointing, autocast and inference mode may hold.
bool IsPlainModel(const Program& program) {
  return !HasAny(program, {"vmap", "grad", "jvp", "jacfwd", "cond", "while_loop", "scan", "call",
                           "no_grad", "jagged", "data dependent", "scalar output"});
}

bool Multiplies(const Program& program) {
  return HasAny(program, {"mm", "bmm", "addmm", "matmul", "linear", "conv1d", "conv2d", "conv3d"});
}

bool Trains(const Program& program) { return HasAny(program, {"gradients"}); }
bool Infers(const Program& program) { return program.options.no_grad && IsPlainModel(program); }

bool CanBeRecomputed(const Program& program) {
  return Trains(program) && IsPlainModel(program) && !HasAny(program, {"write"});
}

bool CanBeAutocast(const Program& program) {
  const std::set<std::string> details = AnalyseFeatures(program).details;
  return Multiplies(program) && IsPlainModel(program) && !HasAny(program, {"write"}) &&
         details.contains("dtype:float32") && !details.contains("dtype:float16");
}

bool CanBeFrozen(const Program& program) {
  return program.options.no_grad && HasAny(program, {"parameter"}) &&
         !HasAny(program, {"state changes"});
}

bool SplitsOrJoins(const Program& program) {
  return HasAny(program, {"split", "split_with_sizes", "chunk", "unbind", "cat", "stack"}) ||
         HasAny(program, {"mm", "bmm", "addmm", "einsum", "linear"});
}

bool Normalises(const Program& program) { return HasAny(program, {"batch_norm", "var", "std"}); }
bool Attends(const Program& program) { return HasAny(program, {"scaled_dot_product_attention"}); }

std::vector<DrawnSetting> SettingsOfAnyDevice() {
  DrawnSetting budget{0.08, {}, Trains};
  for (const double share : {0.0, 0.3, 0.6}) {
    budget.choices.push_back(Setting("functorch.activation_memory_budget", Arg::Float(share)));
  }
  return {
      budget,
      Toggle(0.3, kInferenceMode, true, Infers),
      Toggle(0.1, kCheckpoint, true, CanBeRecomputed),
      Toggle(0.15, kAutocast, true, CanBeAutocast),
      Toggle(0.75, "inductor.freezing", true, CanBeFrozen),
      {0.3,
       {On("inductor.efficient_conv_bn_eval_fx_passes"), On("inductor.var_std_reduction_dedup")},
       Normalises,
       1},
      {0.4, OptionalPasses(), SplitsOrJoins, 0.6}};
}

std::vector<DrawnSetting> CpuSettings() {
  // Left alone, Inductor gives a thread no fewer than thousands of elements.
  return {{0.08,
           {Setting(kThreads, Arg::Int(3)), Setting("inductor.cpp.min_chunk_size", Arg::Int(2))},
           nullptr,
           1},
          Toggle(0.02, kWarmCache, true),
          Toggle(0.12, "inductor.max_autotune", true, Multiplies),
          Toggle(0.3, "inductor.cpp.enable_cpu_flash_attention_decomposition", true, Attends),
          {0.5,
           {On("inductor.enable_linear_binary_folding"), On("inductor.cpp.enable_concat_linear")},
           CanBeFrozen,
           0.7}};
}

std::vector<DrawnSetting> TritonSettings() {
  return {Number(0.7, kAutotunerCandidate, 1, kCandidates),
          // Left alone, Inductor splits only reductions of thousands of elements.
          Number(0.2, kAutotunerSplits, 2, 5), Toggle(0.4, "inductor.max_autotune", true),
          Toggle(0.25, "inductor.triton.persistent_reductions", false),
          Toggle(0.15, "inductor.triton.prefer_nd_tiling", true),
          Toggle(0.1, "inductor.triton.tile_reductions", true),
          Number(0.15, "inductor.triton.max_tiles", 1, 3),
          Toggle(0.05, "inductor.combo_kernels", true)};
}

}  // namespace

std::vector<DrawnSetting> InductorSettings(const std::string& device) {
  std::vector<DrawnSetting> settings = device == "sim" ? TritonSettings() : CpuSettings();
  for (DrawnSetting& setting : SettingsOfAnyDevice()) settings.push_back(std::move(setting));
  return settings;
}

std::string AutotunerPin(const Program& program) {
  const int64_t splits = SettingOf(program, kAutotunerSplits);
  return absl::StrCat("pin_autotuner(candidate=", SettingOf(program, kAutotunerCandidate),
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
