#include "generators/draw/drawable_ops.h"

#include <map>

#include "generators/draw/samplers.h"
#include "program/status.h"
#include "program/suggest.h"
#include "reference/evaluate.h"

namespace lockstep::gen {
namespace {

constexpr double kOptionalChance = 0.4;

constexpr std::pair<absl::string_view, double> kChanceWords[] = {
    {"always", 1}, {"often", 0.8}, {"seldom", 0.12}, {"never", 0}};

constexpr std::pair<absl::string_view, Trait> kCategoryTraits[] = {
    {"unary", kPointwise},   {"binary", kPointwise},  {"compare", kPointwise},
    {"ternary", kPointwise}, {"reduction", kReduces}, {"softmax", kReduces}};

constexpr std::pair<absl::string_view, Trait> kTagTraits[] = {
    {"neutral", kHasNeutralForm}, {"keeps_zero", kKeepsZero}, {"self_inverse", kSelfInverse}};

// Empty where the spec must give a hint, or else the default stays.
absl::string_view HintOfType(const ParamSpec& param, bool primary) {
  switch (param.type) {
    case ParamType::kTensor:
      return primary ? "any" : "broadcast";
    case ParamType::kOperand:
      return primary ? "any" : "broadcast | broadcast | number";
    case ParamType::kScalar:
      return "number";
    case ParamType::kBool:
      return "true | false";
    case ParamType::kDType:
      return "dtype";
    default:
      return param.choices.empty() ? "" : "choice";
  }
}

// One letter, or a letter and a digit, so that a misspelt sampler is never taken for a symbol.
bool IsSymbol(const std::string& name) {
  return name.size() == 1 || (name.size() == 2 && std::isdigit(name[1]) != 0);
}

absl::Status CheckExpression(const OpSpec& spec, const Term& term) {
  if (term.kind == Term::Kind::kName) {
    const size_t arity = term.name == "min" ? 2 : static_cast<size_t>(term.name == "size");
    const bool known = arity > 0 || IsSymbol(term.name) || term.name == "rank" ||
                       term.name == "..." || spec.ParamIndex(term.name) >= 0;
    if (!known)
      return Invalid("unknown name '", term.name, "'", DidYouMean(term.name, SamplerNames()));
    if (term.args.size() != arity) return Invalid("'", term.name, "' takes ", arity, " arguments");
  }
  for (const Term& arg : term.args) RETURN_IF_ERROR(CheckExpression(spec, arg));
  return absl::OkStatus();
}

absl::Status CheckArguments(const OpSpec& spec, const Sampler& sampler, const Term& term) {
  const absl::string_view kinds = sampler.arguments;
  if (kinds != "*" && term.args.size() != kinds.size()) {
    return Invalid("'", term.name, "' takes ", kinds.size(), " arguments");
  }
  for (size_t i = 0; i < term.args.size(); ++i) {
    const Term& arg = term.args[i];
    const char kind = kinds == "*" ? 'e' : kinds[i];
    if (kind == 'e') RETURN_IF_ERROR(CheckExpression(spec, arg));
    if ((kind == 'p' && spec.ParamIndex(arg.name) < 0) || (kind == 'o' && !FindOpSpec(arg.name)) ||
        (kind == 'n' && arg.kind > Term::Kind::kFloat)) {
      return Invalid("argument ", i + 1, " of '", term.name, "' is not of the kind it takes");
    }
  }
  return absl::OkStatus();
}

absl::Status ReadHint(const OpSpec& spec, absl::string_view hint, double& chance,
                      std::vector<DrawableParam::Steps>& choices) {
  if (hint.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<Choice> parsed, ParseHint(hint));
  for (const Choice& choice : parsed) {
    DrawableParam::Steps steps;
    for (const Term& term : choice) {
      const auto* word = std::find_if(std::begin(kChanceWords), std::end(kChanceWords),
                                      [&](const auto& entry) { return entry.first == term.name; });
      if (word != std::end(kChanceWords)) {
        chance = word->second;
        continue;
      }
      const Sampler* sampler = FindSampler(term.name);
      RETURN_IF_ERROR(sampler ? CheckArguments(spec, *sampler, term) : CheckExpression(spec, term));
      steps.push_back({sampler, term});
    }
    if (!steps.empty()) choices.push_back(std::move(steps));
  }
  return absl::OkStatus();
}

// An op that writes is built around what it writes to.
int PrimaryOf(const OpSpec& spec) {
  int first_tensor = DrawableOp::kNoPrimary;
  for (int i = static_cast<int>(spec.params.size()) - 1; i >= 0; --i) {
    const ParamSpec& param = spec.params[i];
    if (param.draw.starts_with("primary") && !spec.mutates_first_arg) return i;
    if (param.type <= ParamType::kTensorList) first_tensor = i;
  }
  return first_tensor;
}

absl::StatusOr<uint32_t> TraitsOf(const OpSpec& spec) {
  uint32_t traits = 0;
  if (spec.mutates_first_arg) traits |= kWrites;
  if (spec.aliasing != Aliasing::kFresh) traits |= kViews;
  if (spec.jagged) traits |= kTakesJagged;
  if (spec.category == "scalar" && PrimaryOf(spec) < 0) traits |= kPythonArithmetic;
  for (const auto& [category, trait] : kCategoryTraits) {
    if (spec.category == category) traits |= trait;
  }
  for (const std::string& tag : spec.tags) {
    if (tag == "plain") continue;  // The shrinker's.
    const auto* known = std::find_if(std::begin(kTagTraits), std::end(kTagTraits),
                                     [&](const auto& entry) { return entry.first == tag; });
    if (known == std::end(kTagTraits)) return Invalid(spec.name, ": unknown tag '", tag, "'");
    traits |= known->second;
  }
  for (const ParamSpec& param : spec.params) {
    if (!param.neutral.empty()) traits |= kHasNeutralForm;
  }
  return traits;
}

absl::StatusOr<DrawableParam> MakeParam(const OpSpec& spec, const ParamSpec& param, bool primary) {
  DrawableParam drawable{.chance = param.default_value ? kOptionalChance : 1};
  RETURN_IF_ERROR(ReadHint(spec, param.draw, drawable.chance, drawable.choices));
  if (drawable.choices.empty()) {
    RETURN_IF_ERROR(ReadHint(spec, HintOfType(param, primary), drawable.chance, drawable.choices));
  }
  RETURN_IF_ERROR(ReadHint(spec, param.neutral, drawable.chance, drawable.neutral_choices));
  return drawable;
}

struct Catalogue {
  Catalogue() {
    std::map<std::string, int> categories;
    for (const OpSpec& spec : OpCatalogue()) {
      absl::StatusOr<DrawableOp> op = MakeDrawable(spec);
      status.Update(op.status());
      ops.push_back(op.value_or(DrawableOp{.spec = &spec}));
      ops.back().index = static_cast<int>(ops.size()) - 1;
      ops.back().category = categories.emplace(spec.category, categories.size()).first->second;
    }
  }

  std::vector<DrawableOp> ops;
  absl::Status status;
};

const Catalogue& TheCatalogue() {
  static const Catalogue catalogue;
  return catalogue;
}

}  // namespace

absl::StatusOr<DrawableOp> MakeDrawable(const OpSpec& spec) {
  DrawableOp op{
      .spec = &spec, .implemented = ReferenceImplements(spec.name), .primary = PrimaryOf(spec)};
  ASSIGN_OR_RETURN(op.traits, TraitsOf(spec));
  for (const DType dtype : spec.dtypes) op.dtypes |= MaskOf(dtype);
  for (const ParamSpec& param : spec.params) {
    absl::StatusOr<DrawableParam> drawable =
        MakeParam(spec, param, static_cast<int>(op.params.size()) == op.primary);
    if (!drawable.ok())
      return Internal(spec.name, ".", param.name, ": ", drawable.status().message());
    op.params.push_back(*std::move(drawable));
  }
  return op;
}

const std::vector<DrawableOp>& DrawableOps() { return TheCatalogue().ops; }

const DrawableOp& DrawableOpNamed(absl::string_view name) {
  return DrawableOps()[FindOpSpec(name) - OpCatalogue().data()];
}

absl::Status CheckHints() { return TheCatalogue().status; }

}  // namespace lockstep::gen
