#pragma once

#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "generators/plan.h"
#include "generators/value.h"
#include "program/program.h"
#include "reference/session.h"

namespace lockstep::gen {

using ValueFilter = absl::FunctionRef<bool(const Value&)>;

// What one call adds for a new input.
struct CallInput {
  std::vector<Storage> new_storages;
  Binding binding;
};

// A program being written. Each op runs on the reference, in every call, as it is added, so the
// program is valid at every step. A value stays alive until its scope ends or its Try fails.
class Builder {
 public:
  // Gives the region's outputs, or nothing if it failed.
  using RegionWriter = absl::FunctionRef<std::optional<Values>(const Values& params)>;

  Builder(const Profile& profile, Plan plan, Random& random);

  const Profile& profile() const { return profile_; }
  const Plan& plan() const { return plan_; }
  const Program& program() const { return program_; }
  Random& random() { return random_; }
  int calls() const { return plan_.calls; }

  // Ops written so far, those in regions included.
  int op_count() const { return progress_.ops; }
  FamilySet families_written() const { return progress_.families; }
  void NoteFamily(Family family) { progress_.families.set(static_cast<size_t>(family)); }
  // Whether a size or a Python number depends on the elements of a tensor.
  bool reads_data_on_host() const { return progress_.reads_data_on_host; }

  int depth() const { return static_cast<int>(scopes_.size()) - 1; }
  const std::vector<Op>& ops_in_scope() const { return scopes_.back().ops; }
  // False in a custom op or a hook, which capture nothing.
  bool sees_inputs() const { return !scopes_.back().detached; }
  bool IsInside(absl::string_view context) const;
  // The plan's weights, less what the profile makes rare inside the open regions.
  const Profile::Weights& weights() const { return scopes_.back().weights; }

  // The visible values that pass, oldest first.
  Values Visible(ValueFilter accepts);
  // One of them or null, by preference one that is recent and has not been read.
  Value* Pick(ValueFilter accepts);
  Value* Find(const std::string& name);
  // Whether the reference would take a write to it now.
  bool IsWritable(Value& value);
  ObservedTensor Elements(const Value& value, int call) const;

  // Names the op's results and adds it, unless it is invalid in some call or its results are not
  // worth comparing. `result_count` saves counting them where the spec does not say.
  std::optional<Values> Emit(Op op, int result_count = -1);
  // For an op with one result; null if it failed.
  Value* Emit(absl::string_view op_name, std::vector<Arg> args);
  // For ops that write to `value` without being specified to.
  void NoteWrite(const Value& value);

  // Takes back the ops that `write` added if it returns false.
  bool Try(absl::FunctionRef<bool()> write);

  // Writes region `index` of `op`, whose arguments and regions must be in place.
  bool WriteRegion(Op& op, int index, size_t param_count, RegionWriter write);
  // Writes a region that captures nothing, with params that hold what the values `like` hold. An
  // output that is null stands for no gradient.
  std::optional<Region> WriteDetached(const std::string& context, const Values& like,
                                      RegionWriter write);

  // Inputs and custom ops outlive a failed Try; unused ones are dropped at the end.
  Value* AddInput(Input input, const std::vector<CallInput>& calls);
  void AddCustomOp(CustomOp custom_op);
  std::string FreshName(absl::string_view prefix);

  // Starts from the inputs and the first `op_count` ops of a valid program with this many calls.
  bool Adopt(const Program& program, size_t op_count);
  // The builder is spent afterwards.
  Program Finish(const Values& outputs);

 private:
  struct Scope {
    std::string context;
    bool detached = false;
    size_t first_visible = 0;  // In `locals_`.
    bool sees_outer_jagged = false;
    Profile::Weights weights;
    std::vector<Op> ops;
  };
  struct Progress {
    int ops = 0;
    int writes = 0;
    FamilySet families;
    bool reads_data_on_host = false;
  };
  struct Checkpoint {
    std::array<int, kMaxGeneratedCalls> marks;
    size_t ops, locals, openings;
    Progress progress;
  };

  Checkpoint Mark();
  void RollBack(const Checkpoint& checkpoint);
  Value* Define(std::string name);
  void SetOpen(Value& value, bool open);
  void DropLocalsFrom(size_t first);
  void RefreshAll();
  bool IsReadOnly(const Value& value) const;
  bool Apply(const Op& op, Values& results);
  bool IsWorthKeeping(const Value& value, bool operands_finite);
  std::optional<Region> WriteInOpenedScope(Scope scope, std::vector<std::string> params,
                                           RegionWriter write);

  const Profile& profile_;
  const Plan plan_;
  Random& random_;
  Program program_;
  std::vector<Session> sessions_;
  std::vector<Scope> scopes_;
  std::deque<Value> inputs_;
  std::deque<Value> locals_;
  std::vector<std::pair<Value*, bool>> openings_;  // Undo log of Value::open.
  Progress progress_;
  int next_name_ = 0;
};

}  // namespace lockstep::gen
