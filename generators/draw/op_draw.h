#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "generators/builder.h"
#include "generators/draw/drawable_ops.h"
#include "generators/wish.h"

namespace lockstep::gen {

struct DrawOptions {
  Value* primary = nullptr;    // The op's main operand, if it is not to be drawn.
  bool neutral = false;        // Arguments with which the op does next to nothing.
  bool exact_operand = false;  // The primary must be taken as it is, not converted first.
};

// Draws the arguments of `op` by its spec's hints and adds it; on failure nothing is added.
std::optional<Values> DrawOp(Builder& builder, const DrawableOp& op,
                             const DrawOptions& options = {});

// Tries a few ops, by weight, that have all the traits `with` and none of `without`.
std::optional<Values> DrawSomeOp(Builder& builder, uint32_t with, uint32_t without,
                                 const DrawOptions& options = {});

// What the terms of one choice have said about one argument.
struct Slot {
  int param = 0;
  Wish wish;
  bool mixes_dtypes = false;
  bool always_new = false;
  bool insist = true;  // False: take only a primary that is right as it stands.
  const DrawableOp* made_by = nullptr;

  // At most one of these; with neither, the tensor broadcasts with the ones before it.
  const Term* pattern = nullptr;
  std::optional<Extents> shape;

  std::optional<Arg> arg;

  bool Fill(std::optional<Arg> value) { return (arg = std::move(value)).has_value(); }
};

// The state of one DrawOp, for samplers.
class OpDraw {
 public:
  OpDraw(Builder& builder, const DrawableOp& op, const DrawOptions& options);

  std::optional<Values> Run();

  Builder& builder() { return builder_; }
  Random& random() { return builder_.random(); }
  const DrawableOp& op() const { return op_; }
  bool has_primary() const { return primary_ != nullptr; }
  const Value& primary() const { return *primary_; }
  int rank() const { return primary_->rank(); }

  // The argument of that parameter, drawn now if it has not been; null if that fails.
  const Arg* Need(absl::string_view param_name);
  void Set(absl::string_view param_name, Arg arg);
  // The dimension of the primary that the parameter names, counted from the front.
  std::optional<int> NeedDim(absl::string_view param_name);

  // Finds or makes the tensor that the slot describes.
  Value* Resolve(Slot& slot);

  // A range in it gives one number for all calls, unless `varying`.
  std::optional<Extent> Evaluate(const Term& term, bool varying = false);
  void Bind(const std::string& symbol, const Extent& extent);
  void BindEllipsis(Extents extents) { symbols_.ellipsis = std::move(extents); }

 private:
  struct Symbols {
    std::vector<std::pair<absl::string_view, Extent>> bound;
    std::optional<Extents> ellipsis;

    const Extent* Find(absl::string_view name) const;
  };

  bool DrawParam(int index);
  bool TryChoice(int index, const DrawableParam::Steps& steps, bool insist);
  bool FillFromTerm(const Term& term, Slot& slot);
  Value* ResolvePrimary(Slot& slot);
  Value* MakePrimary(Slot& slot);
  Value* ResolveSecondary(Slot& slot);
  Extents BroadcastPartner();

  // In expressions.cc.
  std::optional<Extent> EvaluateName(const Term& term, bool varying);
  bool Matches(const Term& pattern, const Extents& shape, bool keep_symbols);
  bool MatchesItem(const Term& item, const Extent& extent);
  std::optional<Extents> Instantiate(const Term& pattern, const Wish& wish);

  Builder& builder_;
  const DrawableOp& op_;
  const DrawOptions options_;
  std::vector<std::optional<Arg>> args_;
  std::vector<bool> started_;
  Value* primary_ = nullptr;
  Extents broadcast_;
  Symbols symbols_;
  int64_t room_ = 0;       // How large the next new symbol may be.
  bool matching_ = false;  // Evaluating must draw nothing.
};

}  // namespace lockstep::gen
