// Changes one literal of one op, or the order of its operands.

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "generators/mutators/mutators.h"
#include "generators/mutators/splice.h"
#include "generators/profile.h"
#include "program/op_spec.h"

namespace lockstep::gen {
namespace {

// Each is just past what some dtype holds.
constexpr std::array<int64_t, 7> kWideInts = {200,    300,           -129,          -500,
                                              70'000, 3'000'000'000, -3'000'000'000};
constexpr std::array<double, 10> kWideFloats = {1e-8,  1e-30, 1e-50, 300.5,    7e4,
                                                -1e10, 1e20,  1e40,  INFINITY, -INFINITY};

struct Literal {
  Arg* arg;
  const ParamSpec* param;
};

void AddLiterals(Arg& arg, const ParamSpec& param, std::vector<Literal>& literals) {
  // An opaque op takes these as the numbers of an enum.
  if (arg.keyword == "memory_format" || arg.keyword == "layout") return;
  const bool is_choice = arg.kind == Arg::Kind::kString && !param.choices.empty();
  if (arg.kind == Arg::Kind::kInt || arg.kind == Arg::Kind::kFloat || is_choice ||
      arg.kind == Arg::Kind::kBool || (arg.is_list() && arg.items.size() > 1)) {
    // The arguments of an opaque op are one list.
    if (param.type != ParamType::kAny || !arg.is_list() || arg.items[0].kind == Arg::Kind::kInt) {
      literals.push_back({&arg, &param});
    }
  }
  for (Arg& item : arg.items) AddLiterals(item, param, literals);
}

Arg OtherFloat(double real, bool may_be_wide, Random& random) {
  if (may_be_wide && random.Chance(0.3)) return Arg::Float(random.Pick(kWideFloats));
  return Arg::Float(
      random.Pick(std::array{-real, 2 * real, real + 1, real / 3, 0.0, 1.0, -1.0, 0.1}));
}

Arg OtherInt(int64_t integer, const ParamSpec& param, bool may_be_wide, Random& random) {
  const bool is_number = param.type == ParamType::kOperand || param.type == ParamType::kScalar;
  if (is_number && random.Chance(0.3))
    return OtherFloat(static_cast<double>(integer), may_be_wide, random);
  if (is_number && may_be_wide && random.Chance(0.35)) return Arg::Int(random.Pick(kWideInts));
  // To an opaque op it may be a size, so it stays small.
  if (param.type == ParamType::kAny && random.Chance(0.15))
    return Arg::Int(random.Chance(0.5) ? 300 : -129);
  integer = std::clamp<int64_t>(integer, INT32_MIN, INT32_MAX);
  return Arg::Int(random.Pick(
      std::array<int64_t, 7>{integer + 1, integer + 1, integer - 1, integer - 1, -integer, 0, -1}));
}

// These ATen ops take a reduction or a mode as 0, 1 or 2, and do not check it.
bool TakesAMode(const Op& op) {
  const auto has = [&](const char* word) { return absl::StrContains(op.args[0].text, word); };
  constexpr std::array kWords = {"loss", "kl_div", "cross_entropy", "grid_sampler",
                                 "embedding_bag"};
  return op.name == "opaque" && std::ranges::any_of(kWords, has);
}

void SwapTwo(std::span<Arg* const> args, Random& random) {
  Arg& a = *random.Pick(args);
  Arg& b = *random.Pick(args);
  std::swap(a, b);
  std::swap(a.keyword, b.keyword);
}

}  // namespace

bool ChangeArgument(const Profile& profile, Random& random, Program& program) {
  Op& op = PickOp(random, program).op();
  const OpSpec& spec = SpecOf(op);
  std::vector<Literal> literals;
  for (size_t i = 0; i < op.args.size(); ++i) {
    if (op.name != "opaque" || spec.params[i].name == "args")
      AddLiterals(op.args[i], spec.params[i], literals);
  }
  if (literals.empty()) return false;
  const auto [arg, param] = random.Pick(literals);
  const std::string keyword = arg->keyword;
  const bool may_be_wide = profile.chances.hard_data > 0;
  if (arg->is_list()) {
    std::vector<Arg*> items;
    for (Arg& item : arg->items) items.push_back(&item);
    SwapTwo(items, random);
  } else if (arg->kind == Arg::Kind::kString) {
    arg->text = random.Pick(param->choices);
  } else if (arg->kind == Arg::Kind::kBool) {
    *arg = Arg::Bool(arg->integer == 0);
  } else if (arg->kind == Arg::Kind::kInt && TakesAMode(op)) {
    *arg = Arg::Int(random.Between(0, 2));
  } else {
    *arg = arg->kind == Arg::Kind::kFloat ? OtherFloat(arg->real, may_be_wide, random)
                                          : OtherInt(arg->integer, *param, may_be_wide, random);
  }
  arg->keyword = keyword;
  return true;
}

bool SwapOperands(const Profile&, Random& random, Program& program) {
  Op& op = PickOp(random, program).op();
  std::vector<Arg*> operands;
  for (Arg& arg : op.name == "opaque" ? op.args[1].items : op.args) {
    if (arg.is_ref()) operands.push_back(&arg);
  }
  if (operands.size() < 2) return false;
  SwapTwo(operands, random);
  return true;
}

}  // namespace lockstep::gen
