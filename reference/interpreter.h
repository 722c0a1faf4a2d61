#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "program/program.h"
#include "reference/machine.h"
#include "reference/tensor/value.h"

namespace lockstep::reference {

// Names, scopes, and the dispatch of ops to their functions.
class Interpreter {
 public:
  // What a region was about to run with.
  struct RegionEntry {
    Mode mode;
    Tensors params;
  };

  explicit Interpreter(Budget& budget) : machine_(budget) {}

  Machine& machine() { return machine_; }
  const Machine& machine() const { return machine_; }

  // A lasting name is not removed by ForgetNamesFrom.
  void Define(const std::string& name, Value value, bool lasting = false);
  const Value* Find(const std::string& name) const;
  size_t name_count() const { return defined_.size(); }
  void ForgetNamesFrom(size_t count);

  void DefineCustomOp(const CustomOp& custom_op);
  std::shared_ptr<const CustomOp> FindCustomOp(const std::string& name) const;

  // The results of the op, which stay unnamed.
  absl::StatusOr<Values> Evaluate(const Op& op);
  absl::Status Run(const Op& op);
  // An op of the catalogue, with defaults for the parameters after `args`.
  absl::StatusOr<Values> Invoke(absl::string_view name, Values args);
  absl::StatusOr<Value> InvokeOne(absl::string_view name, Values args);

  // A backward rule's missing gradient comes back as None.
  absl::StatusOr<Values> RunRegionForValues(const Region& region, const Tensors& params);
  absl::StatusOr<Tensors> RunRegion(const Region& region, const Tensors& params);
  // The tensors from outside that the regions of the op read.
  Tensors Captured(const Op& op) const;

  // Runs the op only until it starts a region.
  absl::StatusOr<RegionEntry> ProbeRegion(const Op& op);

  // Of the innermost op that failed last, or 0. Reading it clears it.
  int TakeFailedLine();

 private:
  absl::StatusOr<Value> Resolve(const Arg& arg) const;
  absl::StatusOr<Values> Dispatch(absl::string_view name, Values args, const Op* op);

  Machine machine_;
  std::unordered_map<std::string, Values> names_;  // The innermost definition is the last.
  std::vector<std::string> defined_;
  std::map<std::string, std::shared_ptr<const CustomOp>> custom_ops_;
  int region_depth_ = 0;
  int failed_line_ = 0;
  bool probing_ = false;
  std::optional<RegionEntry> probed_;
};

}  // namespace lockstep::reference
