#include "compiled/torch/reproducer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "compiled/torch/plain_call.h"
#include "compiled/torch/reproducer_check.h"
#include "compiled/torch/script.h"
#include "program/data.h"
#include "program/python/tensors.h"
#include "program/run_settings.h"
#include "program/status.h"
#include "program/subnormals.h"

namespace lockstep {
namespace {

using python::Code;

// Below this size no kernel is split between threads.
constexpr int64_t kMinParallelElements = 512;
constexpr int kHangSeconds = 600;
constexpr size_t kMaxPlainCotangent = 32;

// Only `sim` raises for a race or a bad access. On a GPU, at most the results are wrong.
bool IsKernelFault(const Divergence& divergence) {
  return divergence.error.starts_with("KernelFault");
}

std::string Comment(const Divergence& divergence, bool stands_in) {
  std::string line = "# " + divergence.message.substr(0, 300);
  for (char& c : line) {
    if (!absl::ascii_isprint(c)) c = '?';
  }
  // In the first two lines, Python would take "coding:" to name the encoding of the file.
  const char* meaning = stands_in
                            ? "Runs PyTorch eager, not the target, and exits 0 if that is right."
                            : "Exits 1 while this shows, else 0.";
  if (IsKernelFault(divergence)) {
    meaning =
        "Found on sim, with no GPU. Exits 1 if the results are far from eager's. A GPU may hide "
        "the\n"
        "# fault: then try PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer python repro.py";
  }
  return absl::StrCat("# ", meaning, "\n#\n", line, "\n");
}

bool HasLargeStorage(const Program& program) {
  return std::any_of(program.calls.begin(), program.calls.end(), [](const Call& call) {
    return std::any_of(call.storages.begin(), call.storages.end(),
                       [](const Storage& storage) { return storage.size >= kMinParallelElements; });
  });
}

bool HasGradients(const Observation& expected) {
  return std::any_of(expected.calls.begin(), expected.calls.end(), [](const CallObservation& call) {
    return std::any_of(call.gradients.begin(), call.gradients.end(),
                       [](const auto& gradient) { return gradient.has_value(); });
  });
}

// How much of the cotangent pattern the outputs reach.
size_t PatternLength(const CallObservation& call) {
  size_t length = 1;
  for (size_t k = 0; k < call.outputs.size(); ++k) {
    length = std::max(length, k * kCotangentShift + call.outputs[k].tensor.element_count());
  }
  return length;
}

// The bounds of a second opinion: nothing is asked of the tensor's other elements.
Observation RequiringWorstElement(Observation expected, const Divergence& divergence) {
  ObservedTensor* tensor = TensorOf(expected, divergence);
  if (tensor == nullptr || !divergence.elements) return expected;
  const size_t worst = divergence.elements->FlatWorstIndex();
  tensor->radii.assign(tensor->element_count(), INFINITY);
  tensor->radii[worst] = divergence.elements->radius;
  if (!tensor->reals.empty()) {
    tensor->reals[worst] = NearestRepresentable(tensor->reals[worst], tensor->dtype);
  }
  return expected;
}

class ReproducerWriter {
 public:
  ReproducerWriter(const Program& program, const Observation& expected,
                   const Divergence& divergence, const Stage& stage)
      : program_(program),
        expected_(expected),
        divergence_(divergence),
        stage_(stage),
        kills_process_(divergence.kind == DivergenceKind::kCrash ||
                       divergence.kind == DivergenceKind::kHang),
        last_call_(kills_process_ ? program.calls.size() - 1 : divergence.call) {}

  absl::StatusOr<std::string> Write(const ReproducerOptions& options) {
    Program needed = program_;
    needed.calls.resize(last_call_ + 1);
    ASSIGN_OR_RETURN(script_, StageScript(needed, stage_, options.device));
    if (HasLargeStorage(needed) && SettingOf(needed, kThreads) == 0) {
      script_.settings.emplace_back("torch.set_num_threads(1)");
    }
    if (ReadsOutputs()) AddHelper("read_outputs", script_);
    if (NeedsBackward() && PlainCotangent().empty()) AddHelper("backward", script_);
    InlineOptions(script_, stage_);
    if (SettingOf(needed, kWarmCache) == 0) call_ = TakeOnlyCall(script_, stage_);

    Code code;
    if (kills_process_) {
      PrintInOwnProcess(code);
    } else if (IsKernelFault(divergence_)) {
      AddHelper("all_results", script_);
      PrintComparison(
          {.observed = absl::StrCat("all_results(outputs, ", python::List(script_.inputs), ")"),
           .against_eager = true,
           .statements = {"torch.testing.assert_close(actual, expected, rtol=0.05, atol=0.05, "
                          "equal_nan=True)"}},
          code);
    } else if (divergence_.kind == DivergenceKind::kError) {
      PrintCalls(Build(code), code);
    } else {
      const bool eager_is_right =
          options.eager_agrees && !stage_.uses.contains("eager") && !stage_.forks;
      PrintComparison(CheckFor(program_, expected_, divergence_, eager_is_right, script_), code);
    }
    script_.blocks.push_back(code.text());
    return Comment(divergence_, options.stands_in) + script_.Text();
  }

 private:
  // The call itself returns; the error comes when its results are looked at.
  bool ReadsOutputs() const { return divergence_.error.starts_with("UnreadableOutput"); }

  bool NeedsBackward() const {
    if (stage_.forward_only || !HasGradients(expected_)) return false;
    return divergence_.in_backward || divergence_.kind == DivergenceKind::kGradient ||
           divergence_.kind == DivergenceKind::kAbsentGradient ||
           divergence_.kind == DivergenceKind::kMutation || kills_process_ || last_call_ > 0;
  }

  // Returns the name of what to call.
  std::string Build(Code& code) const {
    if (stage_.build == std::vector<std::string>{"compiled = f"}) return "f";
    PrintBuild(program_, stage_, code);
    return "compiled";
  }

  // Empty unless there is one call, with one small dense output.
  std::string PlainCotangent() const {
    const std::vector<ObservedOutput>& outputs = expected_.calls[0].outputs;
    if (last_call_ > 0 || outputs.size() != 1 || !stage_.backward_context.empty() ||
        outputs[0].kind != ObservedOutput::Kind::kTensor || !IsFloating(outputs[0].tensor.dtype) ||
        outputs[0].tensor.dtype == DType::kComplex64) {
      return "";
    }
    ObservedTensor cotangent = outputs[0].tensor;
    const std::vector<double> pattern = CotangentPattern(program_.calls[0]);
    for (size_t i = 0; i < cotangent.reals.size(); ++i) {
      cotangent.reals[i] = pattern[i % pattern.size()];
    }
    if (std::ranges::all_of(cotangent.reals, [](double x) { return x == 1; })) {
      // Not `ones_like`, which would follow the output's strides.
      return "outputs.new_ones(outputs.shape)";
    }
    if (cotangent.reals.size() > kMaxPlainCotangent) return "";
    return absl::StrCat("outputs.new_tensor(",
                        python::NestedList(python::ElementLiterals(cotangent), cotangent.sizes),
                        ")");
  }

  std::string Observed(const ReproducerCheck& check) const {
    return call_ ? call_->Respelt(check.observed) : check.observed;
  }

  void PrintCalls(const std::string& function, Code& code, bool is_eager = false) const {
    if (call_) {
      for (const std::string& line : call_->definitions) code.Line(line);
      code.Line("outputs = ", function, "(", python::Commas(call_->arguments), ")");
    } else {
      code.Open("for args in calls()");
      code.Line("outputs = ", function, "(*args)");
    }
    if (ReadsOutputs()) code.Line("read_outputs(outputs)");
    if (NeedsBackward() && !PlainCotangent().empty()) {
      code.Line("outputs.backward(", PlainCotangent(), ")");
    } else if (NeedsBackward()) {
      // Only the last call's gradients are looked at, so its cotangents serve for all.
      const std::string pattern =
          CotangentList(program_.calls[last_call_], PatternLength(expected_.calls[last_call_]));
      PrintBackward(is_eager ? Stage{} : stage_, pattern, code);
    }
    if (!call_) code.Close();
  }

  void PrintInOwnProcess(Code& code) {
    AddHelper("exit_1_unless_it_ends", script_);
    Code main;
    main.Open("def main()");
    PrintCalls(Build(main), main);
    script_.blocks.push_back(main.text());
    code.Open("if __name__ == \"__main__\"");
    code.Line("exit_1_unless_it_ends(main, seconds=", kHangSeconds, ")");
  }

  void PrintComparison(const ReproducerCheck& check, Code& code) {
    if (!check.against_eager) {
      PrintCalls(Build(code), code);
      code.Line("actual = ", Observed(check));
    } else if (!stage_.backward_context.empty()) {
      PrintCalls(Build(code), code);
      code.Line("actual = ", Observed(check));
      PrintCalls("f", code, /*is_eager=*/true);
      code.Line("expected = ", Observed(check));
    } else {
      Code observe;
      observe.Open("def observe(function)");
      PrintCalls("function", observe);
      observe.Line("return ", Observed(check));
      script_.blocks.push_back(observe.text());
      // The compiler goes first, as in the worker: a warm process hides some bugs.
      const std::string compiled = Build(code);
      code.Line("actual = observe(", compiled, ")");
      code.Line("expected = observe(f)");
    }
    for (const std::string& line : check.statements) code.Line(call_ ? call_->Respelt(line) : line);
  }

  const Program& program_;
  const Observation& expected_;
  const Divergence& divergence_;
  Stage stage_;
  const bool kills_process_;
  const size_t last_call_;
  PythonScript script_;
  std::optional<PlainCall> call_;
};

}  // namespace

absl::StatusOr<std::string> Reproducer(const Program& program, const Observation& expected,
                                       const Divergence& divergence,
                                       const ReproducerOptions& options) {
  if (expected.calls.size() != program.calls.size() || divergence.call < 0 ||
      divergence.call >= std::ssize(program.calls)) {
    return Internal("a reproducer needs the expected results of every call");
  }
  if (divergence.plain_kind) {
    Divergence plain = divergence;
    plain.kind = *divergence.plain_kind;
    const Observation stricter = divergence.kind == DivergenceKind::kSubnormal
                                     ? RequiringSubnormals(expected)
                                     : RequiringWorstElement(expected, plain);
    return ReproducerWriter(program, stricter, plain, options.stage).Write(options);
  }
  return ReproducerWriter(program, expected, divergence, options.stage).Write(options);
}

}  // namespace lockstep
