// compiler_fuzzer [CORPUS] [--profile=P] [--inject=FAULT] [--strict=1] [--unguided=1]
//                 [--cpu_seconds=N] [libFuzzer's flags]
//
// Runs valid programs through the passes of the cuda target, and evaluates the result on the host.
// Each is new, a mutant of a kept one or the child of two, whichever has lately found most edges.

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "compiled/cuda/frontend/cuda_target.h"
#include "generators/bandit.h"
#include "generators/mutation.h"
#include "harness/fuzzers/messages.h"
#include "oracles/compare.h"
#include "program/io.h"
#include "reference/evaluate.h"

// The linker gives these names to the ends of the edge counters, which libFuzzer clears before each
// input.
extern "C" const uint8_t __start___sancov_cntrs[], __stop___sancov_cntrs[];

namespace lockstep {
namespace {

using Flags = std::map<std::string, std::string>;

enum Way : uint8_t { kFresh, kMutant, kChild, kWayCount };

// A run costs several times as much as a mutation, so it tests several.
constexpr int kMostMutations = 5;
constexpr double kSecondsBetweenReports = 0.1;

double CpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

template <typename T>
T OrExit(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  std::fprintf(stderr, "%s\n", result.status().ToString().c_str());
  std::_Exit(2);
}

// libFuzzer does not tell a mutator how its inputs fared, so this keeps a count of its own.
class EdgesSeen {
 public:
  // How many edges the input that has just run was the first to take.
  int CountNew() {
    int count = 0;
    for (size_t edge = 0; edge < unseen_.size(); ++edge) {
      const uint8_t is_new = unseen_[edge] & (__start___sancov_cntrs[edge] != 0);
      unseen_[edge] ^= is_new;
      count += is_new;
    }
    return count;
  }

 private:
  std::vector<uint8_t> unseen_ =
      std::vector<uint8_t>(__stop___sancov_cntrs - __start___sancov_cntrs, 1);
};

class CompilerFuzzer {
 public:
  explicit CompilerFuzzer(Flags flags)
      : generator_(
            OrExit(Generator::Load(flags.contains("--profile") ? flags["--profile"] : "default"))),
        target_(OrExit(cuda::MakeCudaTarget({.fault = flags["--inject"]}))),
        last_host_stage_(cuda::CudaStages().rbegin()[1]),
        strict_(!flags["--strict"].empty()),
        unguided_(!flags["--unguided"].empty()),
        cpu_seconds_(std::atof(flags["--cpu_seconds"].c_str())) {}

  void Test(absl::string_view bytes) {
    if (bytes != drawn_bytes_ && !Load(bytes)) return;
    const absl::StatusOr<Observation> actual =
        target_->Run(drawn_.program, {.stage = last_host_stage_});
    if (!actual.ok() || Diverges(Compare(drawn_.program, drawn_.expected, *actual))) {
      Say(kDivergedMessage, absl::Base64Escape(bytes));
    }
    const int new_edges = edges_.CountNew();
    if (way_) bandit_.Record(*way_, new_edges, CpuSeconds() - drawn_at_);
    way_.reset();
    ++runs_;
    if (CpuSeconds() < next_report_) return;
    Say(kRanMessage, std::to_string(std::exchange(runs_, 0)));
    next_report_ = CpuSeconds() + kSecondsBetweenReports;
  }

  // A new program, a mutant of `parent`, or its child with `other`. Empty if it does not fit.
  size_t Draw(absl::string_view parent, absl::string_view other, uint32_t seed, uint8_t* out,
              size_t room) {
    // Not in Test, where libFuzzer takes an exit for a crash.
    if (cpu_seconds_ > 0 && CpuSeconds() > cpu_seconds_) std::exit(0);
    Random random = Random::Stream(seed, draws_++);
    drawn_at_ = CpuSeconds();
    way_ = unguided_ ? kFresh : static_cast<Way>(bandit_.Choose(random));
    // libFuzzer offers a second parent only every other time.
    if (!other.empty()) partner_ = std::string(other);
    std::optional<GeneratedProgram> drawn;
    if (way_ != kFresh) drawn = Descendant(parent, random);
    drawn_ = drawn ? *std::move(drawn) : OrExit(generator_.Generate(seed, draws_));
    drawn_bytes_ = SerializeProgram(drawn_.program);
    if (drawn_bytes_.size() > room) return 0;
    std::memcpy(out, drawn_bytes_.data(), drawn_bytes_.size());
    return drawn_bytes_.size();
  }

 private:
  static void Say(const char* message, const std::string& text) {
    std::printf("%s%s\n", message, text.c_str());
    std::fflush(stdout);
  }

  bool Diverges(const Comparison& comparison) const {
    return comparison.verdict == Verdict::kDiverged &&
           (strict_ || !comparison.has_only_minor_divergences());
  }

  bool Load(absl::string_view bytes) {
    absl::StatusOr<Program> program = DeserializeProgram(bytes);
    if (!program.ok()) return false;
    absl::StatusOr<Observation> expected = Evaluate(*program);
    if (!expected.ok()) return false;
    drawn_ = {*std::move(program), *std::move(expected)};
    drawn_bytes_ = std::string(bytes);
    return true;
  }

  std::optional<GeneratedProgram> Descendant(absl::string_view parent, Random& random) const {
    const absl::StatusOr<Program> first = DeserializeProgram(parent);
    if (!first.ok()) return std::nullopt;
    if (way_ == kChild) {
      const absl::StatusOr<Program> second = DeserializeProgram(partner_);
      if (second.ok()) return CrossOver(generator_.profile(), *first, *second, random);
    }
    std::optional<GeneratedProgram> mutant;
    for (int64_t left = random.Between(1, kMostMutations); left > 0; --left) {
      auto next = Mutate(generator_.profile(), mutant ? mutant->program : *first, random);
      if (next) mutant = std::move(next);
    }
    return mutant;
  }

  const Generator generator_;
  const std::unique_ptr<Target> target_;
  const std::string last_host_stage_;
  const bool strict_;
  const bool unguided_;
  const double cpu_seconds_;

  // The last program drawn, which libFuzzer runs next: the reference need not run it again.
  GeneratedProgram drawn_;
  std::string drawn_bytes_ = "none yet";
  std::optional<Way> way_;  // None for a program of the stored corpus.
  double drawn_at_ = 0;
  std::string partner_;

  EdgesSeen edges_;
  Bandit bandit_{kWayCount};
  uint64_t draws_ = 0;
  int64_t runs_ = 0;
  double next_report_ = 0;
};

// libFuzzer's entry points take no state. The first call gives the flags.
CompilerFuzzer& TheFuzzer(Flags flags = {}) {
  static CompilerFuzzer fuzzer(std::move(flags));
  return fuzzer;
}

absl::string_view Bytes(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace
}  // namespace lockstep

extern "C" {

// ASan's allocator takes most of the time. It takes half as much with a quarantine that fits in the
// processor's cache, and without a record of where each block was allocated.
const char* __asan_default_options() {
  return "detect_leaks=0:quarantine_size_mb=1:thread_local_quarantine_size_kb=64:"
         "malloc_context_size=0:print_legend=0";
}
const char* __ubsan_default_options() { return "print_stacktrace=1"; }

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  // Counts of hits would call a longer loop new coverage, and swamp the whole pipeline.
  static std::vector<const char*> arguments = {
      (*argv)[0],        "-use_counters=0", "-reduce_inputs=0", "-max_len=65536",
      "-mutate_depth=1", "-detect_leaks=0", "-print_funcs=0",   "-entropic=0"};
  lockstep::Flags flags;
  for (int i = 1; i < *argc; ++i) {
    const absl::string_view argument = (*argv)[i];
    if (argument.substr(0, 2) != "--") {
      arguments.push_back((*argv)[i]);
      continue;
    }
    flags.insert(
        std::pair<std::string, std::string>(absl::StrSplit(argument, absl::MaxSplits('=', 1))));
  }
  lockstep::TheFuzzer(flags);
  *argc = static_cast<int>(arguments.size());
  *argv = const_cast<char**>(arguments.data());
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  lockstep::TheFuzzer().Test(lockstep::Bytes(data, size));
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned int seed) {
  return lockstep::TheFuzzer().Draw(lockstep::Bytes(data, size), {}, seed, data, room);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second,
                                 size_t second_size, uint8_t* out, size_t room, unsigned int seed) {
  return lockstep::TheFuzzer().Draw(lockstep::Bytes(first, first_size),
                                    lockstep::Bytes(second, second_size), seed, out, room);
}

}  // extern "C"
