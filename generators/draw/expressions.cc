// The integer expressions and shape patterns of hints.

#include "generators/draw/op_draw.h"
#include "generators/inputs.h"

namespace lockstep::gen {
namespace {

bool IsEllipsis(const Term& term) { return term.name == "..."; }

}  // namespace

const Extent* OpDraw::Symbols::Find(absl::string_view name) const {
  for (const auto& [symbol, extent] : bound) {
    if (symbol == name) return &extent;
  }
  return nullptr;
}

void OpDraw::Bind(const std::string& symbol, const Extent& extent) {
  symbols_.bound.emplace(symbols_.bound.begin(), symbol, extent);
}

std::optional<Extent> OpDraw::EvaluateName(const Term& term, bool varying) {
  if (const Extent* bound = symbols_.Find(term.name)) return *bound;
  if (term.name == "rank") return has_primary() ? std::optional(Extent(rank())) : std::nullopt;
  if (term.name == "min") {
    const std::optional<Extent> a = Evaluate(term.args[0], varying);
    const std::optional<Extent> b = Evaluate(term.args[1], varying);
    if (!a || !b) return std::nullopt;
    return a->Zip(*b, [](int64_t x, int64_t y) { return std::min(x, y); });
  }
  if (term.name == "size" && !term.args.empty()) {
    const std::optional<int> dim = NeedDim(term.args[0].name);
    if (!dim || (rank() > 0 && primary_->shape[*dim].is_ragged())) return std::nullopt;
    return rank() == 0 ? Extent(1) : primary_->shape[*dim];
  }
  if (const int param = op_.spec->ParamIndex(term.name); param >= 0) {
    const Arg* arg = matching_ && !args_[param] ? nullptr : Need(term.name);
    if (arg == nullptr) return std::nullopt;
    return arg->is_ref() ? builder_.Find(arg->text)->integer : Extent(arg->integer);
  }
  if (matching_) return std::nullopt;
  const Extent size =
      FreshSize(builder_, std::max<int64_t>(room_, 3), !builder_.plan().empty_tensors);
  Bind(term.name, size);
  return size;
}

std::optional<Extent> OpDraw::Evaluate(const Term& term, bool varying) {
  if (term.kind == Term::Kind::kName) return EvaluateName(term, varying);
  if (term.kind != Term::Kind::kOperator) return Extent(static_cast<int64_t>(term.number));
  const std::optional<Extent> a = Evaluate(term.args[0], varying);
  const std::optional<Extent> b = Evaluate(term.args[1], varying);
  if (!a || !b) return std::nullopt;
  switch (term.name[0]) {
    case '+':
      return *a + *b;
    case '-':
      return *a - *b;
    case '*':
      return *a * *b;
    case '/':
      return *a / *b;
    default:
      break;
  }
  if (matching_ || (*b - *a).min() < 0) return std::nullopt;
  if (!varying && a->max() <= b->min()) return Extent(random().Between(a->max(), b->min()));
  return Extent::PerCall(builder_.calls(),
                         [&](int call) { return random().Between((*a)[call], (*b)[call]); });
}

bool OpDraw::MatchesItem(const Term& item, const Extent& extent) {
  if (item.name == "..") {
    const std::optional<Extent> low = Evaluate(item.args[0]);
    const std::optional<Extent> high = Evaluate(item.args[1]);
    return low && high && (extent - *low).min() >= 0 && (*high - extent).min() >= 0;
  }
  if (const std::optional<Extent> known = Evaluate(item)) return *known == extent;
  if (item.kind != Term::Kind::kName || item.name.size() > 2 || extent.is_ragged()) return false;
  Bind(item.name, extent);
  return true;
}

bool OpDraw::Matches(const Term& pattern, const Extents& shape, bool keep_symbols) {
  const std::vector<Term>& items = pattern.args;
  const bool open_ended = std::any_of(items.begin(), items.end(), IsEllipsis);
  if (open_ended ? shape.size() + 1 < items.size() : shape.size() != items.size()) return false;

  Symbols before = symbols_;
  const bool was_matching = std::exchange(matching_, true);
  auto next = shape.begin();
  const bool matches = std::all_of(items.begin(), items.end(), [&](const Term& item) {
    if (!IsEllipsis(item)) return MatchesItem(item, *next++);
    const Extents covered(next, next + static_cast<int>(shape.size() + 1 - items.size()));
    next += static_cast<int>(covered.size());
    if (!symbols_.ellipsis) symbols_.ellipsis = covered;
    return covered == *symbols_.ellipsis;
  });
  matching_ = was_matching;
  if (!matches || !keep_symbols) symbols_ = std::move(before);
  return matches;
}

std::optional<Extents> OpDraw::Instantiate(const Term& pattern, const Wish& wish) {
  const std::vector<Term>& items = pattern.args;
  room_ = builder_.plan().max_input_elements;
  Extents shape(items.size(), Extent(1));
  // From the back, so that the innermost dimensions get the most room.
  for (size_t i = items.size(); i-- > 0;) {
    if (IsEllipsis(items[i])) continue;
    const std::optional<Extent> extent = Evaluate(items[i]);
    if (!extent || extent->min() < static_cast<int>(wish.nonempty)) return std::nullopt;
    shape[i] = *extent;
    room_ /= std::max<int64_t>(extent->max(), 1);
  }
  const auto ellipsis = std::find_if(items.begin(), items.end(), IsEllipsis);
  if (ellipsis == items.end()) return shape;
  if (!symbols_.ellipsis) {
    const int fixed = static_cast<int>(items.size()) - 1;
    const int64_t rank =
        std::clamp<int64_t>(fixed + random().Between(0, 2), wish.min_rank, wish.max_rank);
    symbols_.ellipsis.emplace();
    for (int64_t i = fixed; i < rank; ++i) {
      symbols_.ellipsis->push_back(FreshSize(builder_, room_, wish.nonempty));
      room_ /= std::max<int64_t>(symbols_.ellipsis->back().max(), 1);
    }
  }
  const auto place = shape.erase(shape.begin() + (ellipsis - items.begin()));
  shape.insert(place, symbols_.ellipsis->begin(), symbols_.ellipsis->end());
  return shape;
}

}  // namespace lockstep::gen
