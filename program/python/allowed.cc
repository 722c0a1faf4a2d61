#include "program/python/allowed.h"

#include <algorithm>
#include <sstream>

#include "program/embedded_file.h"
#include "program/python/syntax.h"
#include "program/run_settings.h"
#include "program/status.h"
#include "program/suggest.h"

namespace lockstep {

std::vector<EmbeddedFile> OpaqueOpFiles();

namespace {

// Beyond this a limit of Inductor's only costs time and memory.
constexpr int64_t kMaxConfigInt = 1 << 20;
constexpr int64_t kMaxThreads = 64;

std::vector<std::string> ReadOpaqueOps() {
  std::vector<std::string> names;
  std::istringstream text(OpaqueOpFiles()[0].text);
  for (std::string word; text >> word;) {
    if (word.starts_with('#')) {
      std::getline(text, word);
    } else {
      names.push_back(word);
    }
  }
  return names;
}

Arg On(const char* key) { return Setting(key, Arg::Bool(true)); }
Arg Off(const char* key) { return Setting(key, Arg::Bool(false)); }
Arg Number(const char* key, int64_t value) { return Setting(key, Arg::Int(value)); }

}  // namespace

absl::Status CheckOpaqueOp(const std::string& name) {
  static const std::vector<std::string> allowed = ReadOpaqueOps();
  const size_t dot = name.find('.');
  const std::string op = name.substr(0, dot);
  const auto is_listed = [](const std::string& word) {
    return std::find(allowed.begin(), allowed.end(), word) != allowed.end();
  };
  if (is_listed(name)) return absl::OkStatus();
  if (!is_listed(op) && !(op.ends_with('_') && is_listed(op.substr(0, op.size() - 1)))) {
    return Invalid("the opaque op ", python::StringLiteral(name),
                   " is not one of the allowed ATen ops", DidYouMean(op, allowed));
  }
  if (dot == std::string::npos) return absl::OkStatus();
  // The last two are attributes of every op, not overloads.
  const std::string overload = name.substr(dot + 1);
  if (!python::IsPlainIdentifier(overload) || overload == "op" || overload == "overloads") {
    return Invalid("the opaque op ", python::StringLiteral(name), " names no overload");
  }
  return absl::OkStatus();
}

std::vector<Arg> AllowedConfig() {
  // A target draws these, where they suit the program and the device.
  std::vector<Arg> allowed = {On(kAutocast),
                              On(kCheckpoint),
                              On(kInferenceMode),
                              On(kWarmCache),
                              Number(kThreads, 2),
                              Setting("functorch.activation_memory_budget", Arg::Float(0.5)),
                              On("inductor.freezing"),
                              On("inductor.enable_linear_binary_folding"),
                              On("inductor.efficient_conv_bn_eval_fx_passes"),
                              On("inductor.var_std_reduction_dedup"),
                              On("inductor.cpp.enable_concat_linear"),
                              On("inductor.cpp.enable_cpu_flash_attention_decomposition"),
                              Number("inductor.cpp.min_chunk_size", 1),
                              Number(kAutotunerCandidate, 1),
                              Number(kAutotunerSplits, 2),
                              On("inductor.max_autotune"),
                              On("inductor.combo_kernels"),
                              On("inductor.eager_numerics.disable_ftz"),
                              Off("inductor.triton.persistent_reductions"),
                              On("inductor.triton.prefer_nd_tiling"),
                              On("inductor.triton.tile_reductions"),
                              Number("inductor.triton.max_tiles", 1)};
  allowed.insert(allowed.end(), ConfigChoices().begin(), ConfigChoices().end());
  allowed.insert(allowed.end(), OptionalPasses().begin(), OptionalPasses().end());
  return allowed;
}

absl::Status CheckConfigEntry(const Arg& entry) {
  std::vector<std::string> keys;
  for (const Arg& choice : AllowedConfig()) {
    keys.push_back(choice.keyword);
    if (choice.keyword != entry.keyword) continue;
    const int64_t least = entry.keyword == kThreads ? 1 : 0;
    const int64_t most = entry.keyword == kThreads ? kMaxThreads : kMaxConfigInt;
    if (entry.kind == choice.kind && entry.integer >= least && entry.integer <= most &&
        entry.real >= 0 && entry.real <= 1) {
      return absl::OkStatus();
    }
    if (choice.kind == Arg::Kind::kFloat) {
      return Invalid("config ", entry.keyword, " takes a float from 0 to 1");
    }
    if (choice.kind == Arg::Kind::kBool) return Invalid("config ", entry.keyword, " takes a bool");
    return Invalid("config ", entry.keyword, " takes an int from ", least, " to ", most);
  }
  return Invalid("the config key ", python::StringLiteral(entry.keyword), " is not allowed",
                 DidYouMean(entry.keyword, keys));
}

// Only switches and numbers that are meant to leave results as they are. Strings stay out: some
// name a compiler or a module to run.
const std::vector<Arg>& ConfigChoices() {
  static const std::vector<Arg> choices = {
      On("dynamo.capture_scalar_outputs"),
      On("dynamo.capture_dynamic_output_shape_ops"),
      Off("dynamo.assume_static_by_default"),
      Off("dynamo.automatic_dynamic_shapes"),
      On("dynamo.specialize_int"),
      On("dynamo.specialize_float"),
      Off("dynamo.force_parameter_static_shapes"),
      Off("functorch.cse"),
      Off("functorch.donated_buffer"),
      On("functorch.aggressive_recomputation"),
      On("functorch.recompute_views"),
      Off("functorch.view_replay_for_aliased_outputs"),
      On("inductor.aggressive_fusion"),
      Off("inductor.allow_buffer_reuse"),
      Off("inductor.comprehensive_padding"),
      On("inductor.cpp_wrapper"),
      On("inductor.dce"),
      On("inductor.emulate_precision_casts"),
      Off("inductor.epilogue_fusion"),
      Off("inductor.inplace_buffers"),
      Off("inductor.joint_graph_constant_folding"),
      Off("inductor.layout_optimization"),
      Off("inductor.loop_ordering_after_fusion"),
      On("inductor.memory_planning"),
      Off("inductor.pattern_matcher"),
      Off("inductor.pick_loop_orders"),
      Off("inductor.reorder_for_locality"),
      Off("inductor.reorder_for_peak_memory"),
      Off("inductor.split_reductions"),
      Number("inductor.max_fusion_size", 1),
      Number("inductor.max_fusion_size", 2),
      Number("inductor.max_pointwise_cat_inputs", 1),
      Number("inductor.realize_opcount_threshold", 1),
      Number("inductor.realize_reads_threshold", 1),
      Number("inductor.unroll_reductions_threshold", 1),
      Number("inductor.unroll_reductions_threshold", 32),
      On("inductor.cpp.dynamic_threads"),
      Off("inductor.cpp.enable_loop_tail_vec"),
      Off("inductor.cpp.enable_tiling_heuristics"),
      Off("inductor.cpp.fallback_scatter_reduce_sum"),
      On("inductor.cpp.vec_isa_ok"),
      Number("inductor.cpp.simdlen", 1),
      Number("inductor.cpp.simdlen", 256),
  };
  return choices;
}

const std::vector<Arg>& OptionalPasses() {
  static const std::vector<Arg> passes = [] {
    std::vector<Arg> entries;
    for (const char* name : {"normalization_pass",
                             "remove_split_with_size_one_pass",
                             "merge_getitem_cat_pass",
                             "merge_splits_pass",
                             "mutate_cat_pass",
                             "split_cat_pass",
                             "unbind_stack_pass",
                             "split_cat_to_slices_pass",
                             "unbind_cat_to_view_pass",
                             "split_stack_to_cats_pass",
                             "unbind_stack_to_slices_pass",
                             "move_reshape_out_of_split_stack_pass",
                             "einsum_to_pointwise_pass",
                             "batch_linear",
                             "batch_linear_lhs",
                             "batch_layernorm",
                             "batch_tanh",
                             "batch_sigmoid",
                             "batch_relu",
                             "batch_clamp"}) {
      entries.push_back(On(absl::StrCat("inductor.pre_grad_fusion_options.", name).c_str()));
    }
    for (const char* name :
         {"normalization_aten_pass", "decompose_mm_pass", "unbind_stack_aten_pass",
          "split_cat_aten_pass", "select_cat_aten_pass", "move_view_after_cat_aten_pass",
          "batch_linear_post_grad", "batch_aten_add", "batch_aten_mul", "batch_aten_tanh"}) {
      entries.push_back(On(absl::StrCat("inductor.post_grad_fusion_options.", name).c_str()));
    }
    return entries;
  }();
  return passes;
}

}  // namespace lockstep
