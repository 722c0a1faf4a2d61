#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/comparison.h"
#include "program/observation.h"
#include "program/program.h"

namespace lockstep {

// With this chance, a campaign gives a program one of these config entries.
struct DrawnSetting {
  double chance = 0;
  std::vector<Arg> choices;
  bool (*suits)(const Program&) = nullptr;  // Null: any program.
  double each = 0;                          // If set, it gets each entry with this chance instead.
};

struct TargetInfo {
  std::string name;     // As given to --target.
  std::string version;  // Of the compiler under test, such as "2.14.1".
  std::string device;   // "sim", "gpu" or "cpu".
  std::string details;  // One line for reports: Python, CUDA, the GPU's name.
  // The steps of the pipeline in order. The last is the whole target.
  std::vector<std::string> stages;
  // How many programs Target::Anticipate would like at a time. At 1, it is of no use.
  int batch_size = 1;

  // Whose bugs its findings are, such as "torch" for every mode of PyTorch. Empty: its name.
  std::string family;
  // So many of the first stages are PyTorch's, and only lead up to the compiler under test.
  int upstream_stages = 0;
  bool has_eager_stage = false;  // The first stage is PyTorch with no compiler.
  bool is_frozen = false;        // Its version names one compiler for good, as a release's does.
  // Tells apart compilers of one version: a commit, or a hash of the user's files.
  std::string build;
  // What it never takes, or never reports: "gradients", and names of ops, dtypes and families.
  std::set<std::string> unsupported;
  std::vector<std::string> caveats;  // What a reader of its results must know.
  std::vector<DrawnSetting> drawn_settings;
  bool flushes_subnormals = false;  // Unless RunOptions::keep_subnormals is set.
  bool has_graph_tier = false;      // It takes RunOptions::graph_only.
  // What Observation::reached may name, each with the reason if no program can reach it here.
  std::map<std::string, std::string> parts;
};

// A program that goes wrong, first at `stage`.
struct Reproduction {
  const Program& program;
  const Observation& expected;
  std::string stage;
  Divergence at_stage;
  Divergence at_end;  // On the whole target.
};

// A part of a compiler, with what it acted on.
struct Switch {
  std::string name;    // Such as "lowering aten.sum".
  std::string source;  // FILE:LINE in the compiler.
  // A statement by which a user might do without it. It is the name of a switch too.
  std::string workaround;
  // So little is switched off that whatever it cures is taken for one bug.
  bool is_narrow = true;
  // It cannot be switched off, and takes the blame when nothing else in its stage does.
  bool is_essential = false;
};

struct RunOptions {
  // One of TargetInfo::stages: run what the pipeline has made up to there. Empty: the whole target.
  std::string stage;
  // No state of an earlier program may reach this one, and compile caches are on but empty.
  bool clean_state = false;
  bool keep_subnormals = false;
  std::set<std::string> switched_off;  // Names from Target::Switches.
  // The last stage optimises its graph and then runs that op by op, with no kernel built.
  bool graph_only = false;
  bool list_reached = false;
};

// Programs that the installed compiler itself supplies.
class Examples {
 public:
  enum class Kind : uint8_t {
    kPattern,  // What one of its rewrites is meant to match.
    kOp,       // One op, with arguments from its tests.
  };
  struct Example {
    Program program;
    bool needs_its_data = false;  // Other elements would break a rule that nothing checks.
  };

  virtual ~Examples() = default;

  // Successive numbers go through all that there are, in an order that the seed decides. Nullopt if
  // no program can hold this one. Safe to call from several threads.
  virtual absl::StatusOr<std::optional<Example>> Get(Kind kind, uint64_t seed, uint64_t number,
                                                     DType dtype) = 0;
};

// A compiler under test. One object serves one thread.
class Target {
 public:
  virtual ~Target() = default;

  // May start a worker. Fails if the target cannot work on this machine.
  virtual absl::StatusOr<TargetInfo> Describe() = 0;

  // Makes the calls of a valid program on one compiled artifact. Whatever the compiler does wrong
  // is in the observation; an error status means that the harness or its environment failed.
  virtual absl::StatusOr<Observation> Run(const Program& program, const RunOptions& options) = 0;

  // What acts on the program in the last stage that `options` runs, the likeliest culprit first.
  virtual absl::StatusOr<std::vector<Switch>> Switches(const Program& /*program*/,
                                                       const RunOptions& /*options*/) {
    return std::vector<Switch>{};
  }

  // A hint that these programs will go through the whole target next, for a compiler that is
  // cheaper on several at once. It changes no result: what goes wrong here is left for Run to meet.
  virtual void Anticipate(const std::vector<Program>& /*programs*/) {}

  // Null if the compiler has none.
  virtual std::unique_ptr<Examples> OpenExamples() { return nullptr; }

  // The text of a repro.py that shows the bug without Lockstep, if the target can write one.
  virtual absl::StatusOr<std::string> Reproducer(const Reproduction& /*bug*/) {
    return absl::UnimplementedError("this target writes no reproducer");
  }
};

}  // namespace lockstep
