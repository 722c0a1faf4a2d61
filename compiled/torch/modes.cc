#include "compiled/torch/modes.h"

#include <algorithm>

#include "compiled/torch/torch_target.h"
#include "program/status.h"
#include "program/suggest.h"

namespace lockstep {
namespace {

struct Mode {
  const char* name;
  // After "eager": the name of each stage, and of its pipeline.
  std::vector<std::pair<const char*, const char*>> stages;
};

const std::vector<Mode>& Modes() {
  static const std::vector<Mode> modes = {
      {"eager", {}},
      {"dynamo", {{"dynamo", "dynamo"}}},
      {"aot_eager", {{"dynamo", "dynamo"}, {"aot_autograd", "aot_eager"}}},
      {"inductor",
       {{"dynamo", "dynamo"},
        {"aot_autograd", "aot_eager"},
        {"decompositions", "decompositions"},
        {"inductor", "inductor"}}},
      {"compiled_autograd", {{"compiled_autograd", "compiled_autograd"}}},
      {"ddp", {{"aot_autograd", "aot_eager"}, {"ddp", "ddp"}}},
      {"export", {{"export", "export-nostrict"}, {"decompositions", "export-nostrict-decall"}}},
      {"export-strict", {{"export", "export-strict"}}},
      {"export-strict-decall",
       {{"export", "export-strict"}, {"decompositions", "export-strict-decall"}}},
      {"export-nostrict", {{"export", "export-nostrict"}}},
      {"export-nostrict-decall",
       {{"export", "export-nostrict"}, {"decompositions", "export-nostrict-decall"}}},
      {"export-jit", {{"jit_trace", "jit_trace"}, {"export", "export-jit"}}},
      {"export-jit-decall",
       {{"jit_trace", "jit_trace"},
        {"export", "export-jit"},
        {"decompositions", "export-jit-decall"}}},
      {"export-tracing", {{"fx_trace", "export-tracing"}}},
      {"aoti",
       {{"export", "export-nostrict"},
        {"decompositions", "export-nostrict-decall"},
        {"aoti", "aoti"}}},
  };
  return modes;
}

Pipeline Compile(const char* name, const char* backend) {
  return {.name = name,
          .build = {absl::StrCat("compiled = torch.compile(f, ", backend, "**OPTIONS)")},
          .uses_dynamo = true};
}

Pipeline Export(const char* name, std::vector<std::string> build,
                std::vector<std::string> imports = {}, std::vector<std::string> helpers = {}) {
  return {.name = name,
          .build = std::move(build),
          .imports = std::move(imports),
          .helpers = std::move(helpers),
          .needs_module = true,
          .exports = true};
}

std::vector<Pipeline> MakePipelines() {
  const std::string strict = "program = torch.export.export(f, next(calls())$SHAPES, strict=True)";
  const std::string loose = "program = torch.export.export(f, next(calls())$SHAPES, strict=False)";
  const std::string trace = "torch.jit.trace(f, next(calls()), check_trace=False, strict=False)";
  const std::string convert = "program = TS2EPConverter(traced, next(calls())).convert()";
  const std::string converter = "from torch._export.converter import TS2EPConverter";
  const std::string as_it_is = "compiled = program.module()";
  const std::string decomposed = "compiled = program.run_decompositions().module()";
  return {
      {.name = "eager", .build = {"compiled = f"}},
      Compile("dynamo", "backend=\"eager\", "),
      Compile("aot_eager", "backend=\"aot_eager\", "),
      Compile("decompositions", "backend=\"aot_eager_decomp_partition\", "),
      Compile("inductor", ""),
      {.name = "compiled_autograd",
       .build = {"compiled = f"},
       .helpers = {"compiled_autograd"},
       .backward_context = "compiled_autograd(**OPTIONS)",
       .uses_dynamo = true},
      {.name = "ddp",
       .build = {"model = torch.compile(on_two_ranks(f), backend=\"aot_eager\")",
                 "compiled = under_compiled_autograd(model)"},
       .helpers = {"compiled_autograd", "on_two_ranks", "under_compiled_autograd"},
       .backward_context = "compiled_autograd()",
       .uses_dynamo = true,
       .needs_module = true,
       .forks = true},
      Export("export-strict", {strict, as_it_is}),
      Export("export-strict-decall", {strict, decomposed}),
      Export("export-nostrict", {loose, as_it_is}),
      Export("export-nostrict-decall", {loose, decomposed}),
      Export("jit_trace", {"compiled = " + trace}),
      Export("export-jit", {"traced = " + trace, convert, as_it_is}, {converter}),
      Export("export-jit-decall", {"traced = " + trace, convert, decomposed}, {converter}),
      Export("export-tracing", {"compiled = symbolic_trace(f)"}, {}, {"symbolic_trace"}),
      Export("aoti",
             {loose, "for args in calls():",
              "    program.module()(*args)  # Checks the guards, which AOTInductor takes on trust.",
              "package = torch._inductor.aoti_compile_and_package(program)",
              "compiled = torch._inductor.aoti_load_package(package)"},
             {"import torch._inductor"}),
  };
}

const Pipeline* PipelineNamed(const std::string& name) {
  return &*std::find_if(Pipelines().begin(), Pipelines().end(),
                        [&](const Pipeline& pipeline) { return pipeline.name == name; });
}

}  // namespace

const std::vector<Pipeline>& Pipelines() {
  static const std::vector<Pipeline> pipelines = MakePipelines();
  return pipelines;
}

std::vector<std::string> TorchModes() {
  std::vector<std::string> names;
  for (const Mode& mode : Modes()) names.emplace_back(mode.name);
  return names;
}

absl::StatusOr<std::vector<Stage>> StagesOf(const std::string& mode) {
  for (const Mode& known : Modes()) {
    if (mode != known.name) continue;
    std::vector<Stage> stages = {{"eager", PipelineNamed("eager")}};
    for (const auto& [name, pipeline] : known.stages) {
      stages.push_back({name, PipelineNamed(pipeline)});
    }
    return stages;
  }
  return Invalid("PyTorch has no mode '", mode, "'", DidYouMean(mode, TorchModes()));
}

}  // namespace lockstep
