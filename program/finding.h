#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "program/comparison.h"

// What runs found: the in-memory form of proto/finding.proto.
namespace lockstep {

inline constexpr char kSimulatorCaveat[] = "Kernels ran on the PTX simulator, not on a GPU.";

// A target as it was run.
struct Setup {
  std::string name;
  std::string version;
  std::string device;
  std::string details;
  std::string fault;                  // From --inject.
  std::string last_stage;             // From --stage.
  std::string python;                 // From --python.
  std::vector<std::string> preloads;  // From --preload.
  std::string build;                  // See TargetInfo.
  std::vector<std::string> caveats;
  std::string device_option;  // The --device that runs it there again.

  // Such as "torch:inductor 2.14.1 (cpu)".
  std::string Label() const;
};

// How a program fails. Shrinking keeps this.
struct Symptom {
  std::string compiler;  // The target's family: the modes of one compiler share bugs.
  std::string stage;
  DivergenceKind kind = DivergenceKind::kValue;
  bool in_backward = false;
  std::string error;  // Normalised.

  bool operator==(const Symptom&) const = default;
};

struct Signature {
  Symptom symptom;
  std::set<std::string> ops;
  std::set<std::string> features;  // Of aliasing and of calls.

  bool operator==(const Signature&) const = default;
};

// The most urgent first.
enum class FindingStatus : uint8_t { kNew, kFlaky, kKnown, kFixed, kUpstream };

const char* StatusName(FindingStatus status);

// In a key, between the manner and the cause.
inline constexpr char kKeySeparator[] = " <- ";

struct Finding {
  // What one of the reference, PyTorch eager and the target made of the program.
  struct Result {
    std::string source;
    std::string text;
  };

  std::string id;
  FindingStatus status = FindingStatus::kNew;
  Signature signature;

  std::string note;
  std::string link;
  std::set<std::string> versions;  // Those that a corpus entry has been accepted on.

  // Findings of one group are one bug, for which the one with the group's name as its ID stands.
  std::string group;
  int64_t hits = 0;
  std::set<std::string> common_ops;  // Of a finding that 0.1.0 stored.
  int64_t first_index = 0;
  std::vector<int64_t> hit_indices;  // Of the first programs that a campaign counted on it.
  std::string origin;
  int op_count = 0;
  Setup target;

  int call = 0;
  std::string message;
  std::optional<ElementDifference> elements;
  std::vector<Result> results;
  std::string trace;
  std::string listing;

  std::string culprit;  // The pass, pattern, lowering or decomposition whose removal cures it.
  std::string source;   // FILE:LINE in the user's code.
  std::string module;   // The user's nn.Module.
  std::string rerun;    // For a finding with no program: the command that shows it again.

  // What experiments showed; see corpus/parts.h and KeyOf. With no key, none has been made.
  std::set<std::string> core;
  std::string key;
  std::string culprit_source;      // FILE:LINE in the compiler.
  bool culprit_is_narrow = false;  // See Switch.
  std::string workaround;          // A statement that has been run, and cures it.
  std::vector<std::string> right_stages;
  std::map<std::string, bool> shows_on;  // By version, if the command had several.
  bool shrink_ended_early = false;

  bool has_program() const { return rerun.empty(); }
};

// Counts by name, in named groups: counts["verdicts"]["agree"].
using Tally = std::map<std::string, int64_t>;
using Counts = std::map<std::string, Tally>;

void AddCounts(Counts& total, const Counts& more);
int64_t CountOf(const Counts& counts, const std::string& group, const std::string& name);

// The programs that reached each part of the compiler, with 0 for those that none did.
inline constexpr char kReached[] = "reached";
// The parts that no program could, each as "NAME: REASON".
inline constexpr char kOutOfReach[] = "out_of_reach";

// In the group "guided": the memory errors and undefined behaviour that the sanitizers reported.
inline constexpr char kSanitizerReports[] = "sanitizer_reports";

// One program of `replay` or `conform`.
struct CaseResult {
  std::string name;
  Verdict verdict = Verdict::kAgree;
  std::optional<DivergenceKind> kind;
  std::string detail;
  std::string finding;
  bool expected_to_fail = false;
  bool against_eager = false;  // The reference cannot run it, so PyTorch eager stood in.
  bool upstream = false;       // It diverges before the compiler under test has its turn.

  bool passes_unexpectedly() const { return expected_to_fail && verdict == Verdict::kAgree; }
};

// One command's work on one target.
struct Run {
  std::string command;
  Setup target;
  std::string profile;
  uint64_t seed = 0;
  int shard = 0;
  int shard_count = 1;
  uint64_t settings = 0;  // A hash of whatever else decides the results.
  uint64_t build = 0;     // A hash of the binary that did the work.

  bool finished = false;
  bool merged = false;  // `merge` stored it, so the other shards should be beside it.
  int64_t programs = 0;
  int64_t started = 0;  // Unix time.
  double cpu_seconds = 0;
  double wall_seconds = 0;
  double known_seconds = 0;  // Spent on triaging hits of bugs that were known already.
  Counts counts;
  std::vector<Finding> findings;
  std::vector<CaseResult> cases;

  // Equal for runs over one sequence of programs on one target, whatever their shard.
  std::string CampaignKey() const;
  // Equal for runs that do the same work, so that the shorter is the start of the longer.
  std::string Key() const;
};

struct ExpectedFailure {
  std::string target;
  std::set<std::string> versions;  // Empty: every version.
  std::string case_name;
  std::optional<DivergenceKind> kind;
  std::string reason;
};

}  // namespace lockstep
