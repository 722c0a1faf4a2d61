// Writes one block: evaluates its statements, and adds an op for each call of one.

#include <algorithm>
#include <map>
#include <numeric>
#include <span>

#include "generators/blocks/block.h"
#include "generators/draw/drawable_ops.h"
#include "generators/inputs.h"
#include "generators/operands.h"
#include "program/op_spec.h"

namespace lockstep::gen {
namespace {

constexpr double kChanceToContinue = 0.6;

// An integer keeps its extent, and becomes an argument only when an op takes it.
struct Item {
  Arg arg;
  std::optional<Extent> integer;
  std::vector<Item> items;  // Of a list.
};
using Result = std::optional<Item>;

Item Whole(const Extent& extent) { return {.integer = extent}; }
Item ListOf(std::vector<Item> items) { return {.arg = Arg::List({}), .items = std::move(items)}; }
Result Tensor(const Value* value) { return value == nullptr ? Result() : Item{value->ref()}; }

class BlockWriter {
 public:
  explicit BlockWriter(Builder& builder)
      : builder_(builder),
        random_(builder.random()),
        dtype_(FreshDType(builder, {.dtypes = kFloatingDTypes})) {}

  bool Write(const Block& block) {
    return std::ranges::all_of(block.statements, [&](const Block::Statement& statement) {
      const Result result = Evaluate(random_.Pick(statement.choices));
      if (result) names_[statement.name] = *result;
      return result.has_value();
    });
  }

 private:
  Result Evaluate(const Term& term) {
    const std::string& name = term.name;
    const std::vector<Term>& args = term.args;
    if (term.kind == Term::Kind::kInt) return Whole(Extent(static_cast<int64_t>(term.number)));
    if (term.kind == Term::Kind::kFloat) return Item{Arg::Float(term.number)};
    if (term.kind == Term::Kind::kOperator) return Calculate(term);
    if (args.empty()) return Named(name);
    if (name == "either") return Evaluate(random_.Pick(args));
    if (name == "maybe") return Evaluate(random_.Chance(0.5) ? args[0] : args[0].args[0]);
    if (name == "text") return Item{Arg::String(args[0].name)};
    if (name == "each") return Each(term);
    if (Result tensor; NewOperand(term, tensor)) return tensor;

    std::vector<Item> items;
    for (const Term& arg : args) {
      Result item = Evaluate(arg);
      if (!item) return std::nullopt;
      items.push_back(*std::move(item));
    }
    if (name == "list") return ListOf(std::move(items));
    if (name == "at") {
      const auto index = static_cast<size_t>(items[1].integer->min());
      return index < items[0].items.size() ? Result(items[0].items[index]) : std::nullopt;
    }
    if (name == "extent") {
      const Extents& shape = builder_.Find(items[0].arg.text)->shape;
      return Whole(shape[(items[1].integer->min() + std::ssize(shape)) % std::ssize(shape)]);
    }
    return Call(name, items);
  }

  Result Calculate(const Term& term) {
    const Result left = Evaluate(term.args[0]);
    const Result right = Evaluate(term.args[1]);
    if (!left || !right) return std::nullopt;
    if (left->arg.is_list()) {
      std::vector<Item> items = left->items;
      items.insert(items.end(), right->items.begin(), right->items.end());
      return ListOf(std::move(items));
    }
    const Extent& a = *left->integer;
    const Extent& b = *right->integer;
    if (term.name == "..")
      return Whole(Extent(random_.Between(a.max(), std::max(a.max(), b.min()))));
    return Whole(term.name == "+"   ? a + b
                 : term.name == "-" ? a - b
                 : term.name == "*" ? a * b
                                    : a / b);
  }

  Result Named(const std::string& name) {
    if (names_.contains(name)) return names_[name];
    if (name == "none") return Item{Arg::None()};
    if (name == "true" || name == "false") return Item{Arg::Bool(name == "true")};
    if (name == "own_dtype") return Item{Arg::Type(dtype_)};
    for (const DType dtype : kStorageDTypes) {
      if (name == DTypeName(dtype)) return Item{Arg::Type(dtype)};
    }
    return BindSize(name, builder_.plan().max_input_elements / 4);
  }

  Item BindSize(const std::string& name, int64_t limit) {
    return names_[name] = Whole(FreshSize(builder_, limit, /*nonempty=*/true));
  }

  // each(LIST, TERM): the term for every item of the list, which it names `it`.
  Result Each(const Term& term) {
    Result list = Evaluate(term.args[0]);
    if (!list) return std::nullopt;
    // A choice is made once, so that the items are treated alike.
    const Term& body =
        term.args[1].name == "either" ? random_.Pick(term.args[1].args) : term.args[1];
    for (Item& item : list->items) {
      names_["it"] = item;
      const Result result = Evaluate(body);
      if (!result) return std::nullopt;
      item = *result;
    }
    return list;
  }

  bool IsFree(const Term& size) const {
    return size.kind == Term::Kind::kName && size.args.empty() && !names_.contains(size.name);
  }

  // The sizes that are still free share what room the others leave.
  std::optional<Extents> ShapeOf(std::span<const Term> sizes, int64_t room) {
    std::vector<size_t> order(sizes.size());
    std::iota(order.begin(), order.end(), 0);
    random_.Shuffle(order);
    std::ranges::stable_sort(order, {}, [&](size_t i) { return IsFree(sizes[i]); });
    Extents shape(sizes.size());
    for (const size_t i : order) {
      const Result size = IsFree(sizes[i]) ? BindSize(sizes[i].name, room) : Evaluate(sizes[i]);
      if (!size) return std::nullopt;
      shape[i] = *size->integer;
      room /= std::max<int64_t>(shape[i].max(), 1);
    }
    return shape;
  }

  // A value of the program so far, which gives the block its sizes and its dtype.
  Value* Continued(const std::vector<Term>& sizes) {
    if (has_operand_ ||
        !std::ranges::all_of(sizes, [&](const Term& size) { return IsFree(size); }) ||
        !random_.Chance(kChanceToContinue)) {
      return nullptr;
    }
    Value* value = builder_.Pick([&](const Value& each) {
      return each.is_plain_float() && each.rank() == sizes.size() && Product(each.shape).min() > 1;
    });
    if (value == nullptr) return nullptr;
    dtype_ = value->dtype;
    for (size_t i = 0; i < sizes.size(); ++i) names_[sizes[i].name] = Whole(value->shape[i]);
    return value;
  }

  // False if the term is no word for a tensor.
  bool NewOperand(const Term& term, Result& result) {
    const std::string& word = term.name;
    constexpr std::array kWords = {"input", "state", "weight", "positive",
                                   "bytes", "mask",  "index"};
    if (std::ranges::count(kWords, word) == 0) return false;
    if (const Value* value = word == "input" ? Continued(term.args) : nullptr) {
      result = Tensor(value);
    } else if (const auto shape = ShapeOf(std::span(term.args).subspan(word == "index"),
                                          builder_.plan().max_input_elements)) {
      result = Tensor(NewOfKind(term, *shape));
    }
    has_operand_ = true;
    return true;
  }

  Value* NewOfKind(const Term& term, const Extents& shape) {
    const std::string& word = term.name;
    Wish wish = Wish::Of(word == "mask" ? DType::kBool : dtype_);
    if (word == "index") {
      const Result bound = Evaluate(term.args[0]);
      if (!bound) return nullptr;
      wish = {.dtypes = MaskOf(DType::kInt64), .index_bound = bound->integer};
    }
    wish.no_gradient = wish.to_be_written = word == "state";
    if (word == "positive") {
      wish = {.dtypes = wish.dtypes, .no_gradient = true, .low = 0.5, .high = 2};
    } else if (word == "bytes") {
      wish = {.dtypes = MaskOf(DType::kInt8), .low = -8, .high = 8};
    } else if (word == "weight") {
      wish.low = -1;
      wish.high = 1;
    } else {
      return NewTensor(builder_, wish, shape);
    }
    return NewWeight(builder_, wish, shape);
  }

  std::optional<Arg> ArgOf(const Item& item) {
    if (item.integer) return IntArg(builder_, *item.integer);
    Arg arg = item.arg;
    for (const Item& each : item.items) {
      std::optional<Arg> inner = ArgOf(each);
      if (!inner) return std::nullopt;
      arg.items.push_back(*std::move(inner));
    }
    return arg;
  }

  Result Call(const std::string& name, const std::vector<Item>& items) {
    const DrawableOp& op = DrawableOpNamed(name);
    if (builder_.weights().ops[op.index] == 0) return std::nullopt;
    std::vector<Arg> args;
    for (size_t i = 0; i < items.size(); ++i) {
      const ParamSpec& param = op.spec->params[i];
      // A dimension must be a literal, and one int stands for a list of it.
      const bool is_literal = items[i].integer && items[i].integer->is_constant();
      std::optional<Arg> arg = is_literal ? Arg::Int(items[i].integer->min()) : ArgOf(items[i]);
      if (!arg) return std::nullopt;
      const bool is_bare =
          (param.type == ParamType::kIntList || param.type == ParamType::kFloatList) &&
          !arg->is_list() && !arg->is_none();
      args.push_back(is_bare ? Arg::List({*arg}) : *arg);
    }
    const std::optional<Values> results = builder_.Emit(MakeOp(name, {}, std::move(args)));
    if (!results) return std::nullopt;
    if (op.spec->mutates_first_arg) {
      builder_.NoteFamily(Family::kMutation);
      return items[0];
    }
    if (op.spec->results == 1) return Tensor(results->front());
    std::vector<Item> parts;
    for (const Value* value : *results) parts.push_back({value->ref()});
    return ListOf(std::move(parts));
  }

  Builder& builder_;
  Random& random_;
  DType dtype_;
  bool has_operand_ = false;
  std::map<std::string, Item> names_;
};

}  // namespace

bool WriteBlock(Builder& builder, const Block& block) { return BlockWriter(builder).Write(block); }

}  // namespace lockstep::gen
