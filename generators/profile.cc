#include "generators/profile.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "generators/draw/drawable_ops.h"
#include "generators/extent.h"
#include "generators/generator.h"
#include "generators/moves/moves.h"
#include "generators/proto/profile.pb.h"
#include "program/embedded_file.h"
#include "program/proto_text.h"
#include "program/python/allowed.h"
#include "program/random.h"
#include "program/status.h"
#include "program/suggest.h"

namespace lockstep {

std::vector<EmbeddedFile> ProfileFiles();

namespace {

using Names = std::vector<std::string>;
using WeightList = google::protobuf::RepeatedPtrField<proto::Profile::Weight>;

constexpr char kDefaultProfile[] = "default";
constexpr int kMostOps = 1000;
constexpr int kLargestSize = 1 << 16;

std::string NameOf(const EmbeddedFile& file) {
  return std::string(absl::StripSuffix(absl::StripPrefix(file.path, "profiles/"), ".txtpb"));
}

bool Contains(const Names& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

absl::Status CheckKnown(const std::string& name, const Names& known, absl::string_view what) {
  if (Contains(known, name)) return absl::OkStatus();
  return Invalid("unknown ", what, " '", name, "'", DidYouMean(name, known));
}

absl::StatusOr<proto::Profile> BuiltIn(const std::string& name);

absl::StatusOr<proto::Profile> OnItsBase(const proto::Profile& message) {
  ASSIGN_OR_RETURN(proto::Profile merged,
                   BuiltIn(message.base().empty() ? kDefaultProfile : message.base()));
  if (!message.sizes().empty()) merged.clear_sizes();
  if (!message.edge_sizes().empty()) merged.clear_edge_sizes();
  if (!message.matrix_sizes().empty()) merged.clear_matrix_sizes();
  if (!message.long_sizes().empty()) merged.clear_long_sizes();
  merged.MergeFrom(message);
  return merged;
}

absl::StatusOr<proto::Profile> BuiltIn(const std::string& name) {
  for (const EmbeddedFile& file : ProfileFiles()) {
    if (NameOf(file) != name) continue;
    proto::Profile message;
    RETURN_IF_ERROR(ParseProtoText(file.text, file.path, message));
    return name == kDefaultProfile ? message : OnItsBase(message);
  }
  return Invalid("unknown base profile '", name, "'", DidYouMean(name, ProfileNames()));
}

absl::StatusOr<proto::Profile> FromNameOrFile(const std::string& name_or_path) {
  if (Contains(ProfileNames(), name_or_path)) return BuiltIn(name_or_path);
  proto::Profile message;
  const absl::Status read = ReadProtoFile(name_or_path, message);
  if (!read.ok() && name_or_path.find_first_of("./") == std::string::npos) {
    return Invalid("no built-in profile (", absl::StrJoin(ProfileNames(), ", "),
                   ") or readable file is named '", name_or_path, "'",
                   DidYouMean(name_or_path, ProfileNames()));
  }
  RETURN_IF_ERROR(read);
  absl::StatusOr<proto::Profile> merged = OnItsBase(message);
  return merged.ok() ? merged : WithContext(merged.status(), name_or_path);
}

absl::Status CheckWithin(absl::string_view what, double value, double low, double high) {
  if (value >= low && value <= high) return absl::OkStatus();
  return Invalid(what, " must be from ", low, " to ", high, ", not ", value);
}

absl::Status CheckNumbers(const proto::Profile& message) {
  RETURN_IF_ERROR(CheckWithin("max_ops", message.max_ops(), 1, kMostOps));
  RETURN_IF_ERROR(CheckWithin("min_ops", message.min_ops(), 1, message.max_ops()));
  RETURN_IF_ERROR(CheckWithin("max_calls", message.max_calls(), 1, gen::kMaxGeneratedCalls));
  RETURN_IF_ERROR(CheckWithin("max_depth", message.max_depth(), 1, 6));
  RETURN_IF_ERROR(CheckWithin("max_elements", message.max_elements(), 1, kLargestSize));
  for (const auto* sizes :
       {&message.sizes(), &message.edge_sizes(), &message.matrix_sizes(), &message.long_sizes()}) {
    for (const int64_t size : *sizes) RETURN_IF_ERROR(CheckWithin("a size", size, 1, kLargestSize));
  }
  const proto::Profile::Chances& chances = message.chances();
  for (int i = 0; i < chances.GetDescriptor()->field_count(); ++i) {
    const google::protobuf::FieldDescriptor* field = chances.GetDescriptor()->field(i);
    RETURN_IF_ERROR(
        CheckWithin(field->name(), chances.GetReflection()->GetDouble(chances, field), 0, 1));
  }
  return CheckWithin("pattern_example and op_example together",
                     chances.pattern_example() + chances.op_example(), 0, 1);
}

// Sets `weights[i]` wherever an entry names `names[i]`.
absl::Status Assign(const WeightList& entries, const Names& names, absl::string_view what,
                    std::vector<double>& weights) {
  weights.resize(names.size());
  for (const proto::Profile::Weight& entry : entries) {
    RETURN_IF_ERROR(CheckWithin("a weight", entry.weight(), 0, 1e9));
    for (const std::string& name : entry.of()) {
      RETURN_IF_ERROR(CheckKnown(name, names, what));
      for (size_t i = 0; i < names.size(); ++i) {
        if (names[i] == name) weights[i] = entry.weight();
      }
    }
  }
  return absl::OkStatus();
}

// The names that a profile may use, each list parallel to the weights that it sets.
struct Vocabulary {
  Vocabulary() {
    for (const gen::DrawableOp& op : gen::DrawableOps()) {
      ops.push_back(op.spec->name);
      categories.push_back(op.spec->category);
    }
    for (const gen::Move& move : gen::Moves()) moves.emplace_back(move.name);
    for (const DType dtype : kStorageDTypes) dtypes.emplace_back(DTypeName(dtype));
  }

  Names ops, categories, moves, dtypes;
};

// It has regions or calls a custom op, which only a move can write.
bool IsSpecialForm(const OpSpec& spec) { return spec.regions > 0 || spec.category == "custom"; }

// A category's weight is shared among its ops that write and, again, among those that do not.
absl::StatusOr<std::vector<double>> OpWeights(const proto::Profile& message,
                                              const Vocabulary& names) {
  const std::vector<gen::DrawableOp>& ops = gen::DrawableOps();
  std::vector<double> weights;
  std::vector<double> of_category;
  weights.reserve(ops.size());
  for (const gen::DrawableOp& op : ops)
    weights.push_back(IsSpecialForm(*op.spec) ? 0 : op.spec->weight);
  RETURN_IF_ERROR(Assign(message.ops(), names.ops, "op", weights));
  RETURN_IF_ERROR(Assign(message.categories(), names.categories, "category", of_category));

  const auto group = [&](size_t i) { return 2 * ops[i].category + ops[i].spec->mutates_first_arg; };
  std::vector<double> totals(2 * ops.size());
  for (size_t i = 0; i < ops.size(); ++i) {
    if (IsSpecialForm(*ops[i].spec) && weights[i] + of_category[i] > 0) {
      return Invalid("'", names.ops[i], "' and its category '", names.categories[i],
                     "' take no weight; give it to one of the `moves`");
    }
    if (!ops[i].implemented) weights[i] = 0;
    totals[group(i)] += weights[i];
  }
  for (size_t i = 0; i < ops.size(); ++i) {
    if (weights[i] > 0) weights[i] *= of_category[i] / totals[group(i)];
  }
  return weights;
}

absl::Status AddRare(const proto::Profile::Rare& rare, const Vocabulary& names, Profile& profile) {
  RETURN_IF_ERROR(CheckWithin("a factor", rare.factor(), 0, 1));
  Names known = names.ops;
  known.insert(known.end(), names.categories.begin(), names.categories.end());
  known.insert(known.end(), names.moves.begin(), names.moves.end());
  for (const std::string& inside : rare.inside()) {
    RETURN_IF_ERROR(CheckKnown(inside, gen::ContextNames(), "context"));
    Profile::Weights& factors = profile.factors_inside[inside];
    factors.ops.resize(names.ops.size(), 1);
    factors.moves.resize(names.moves.size(), 1);
    for (const std::string& name : rare.of()) {
      RETURN_IF_ERROR(CheckKnown(name, known, "op, category or move"));
      for (size_t i = 0; i < names.ops.size(); ++i) {
        if (names.ops[i] == name || names.categories[i] == name) factors.ops[i] = rare.factor();
      }
      for (size_t i = 0; i < names.moves.size(); ++i) {
        if (names.moves[i] == name) factors.moves[i] = rare.factor();
      }
    }
  }
  return absl::OkStatus();
}

absl::Status AddSwitches(const WeightList& entries, Profile& profile) {
  for (const proto::Profile::Weight& entry : entries) {
    RETURN_IF_ERROR(CheckWithin("the weight of a switch", entry.weight(), 0, 1));
    for (const std::string& name : entry.of()) {
      Arg turned_on = Arg::Bool(true);
      turned_on.keyword = name;
      RETURN_IF_ERROR(CheckConfigEntry(turned_on));
      profile.switches[name] = entry.weight();
    }
  }
  return absl::OkStatus();
}

Profile::Chances ChancesOf(const proto::Profile::Chances& chances) {
  return {.families = {chances.vmap(), chances.custom_ops(), chances.nested(),
                       chances.control_flow(), chances.mutation()},
          .no_grad = chances.no_grad(),
          .several_calls = chances.several_calls(),
          .mixed_dtypes = chances.mixed_dtypes(),
          .strided_inputs = chances.strided_inputs(),
          .overlapping_inputs = chances.overlapping_inputs(),
          .scalar_values = chances.scalar_values(),
          .rich_signature = chances.rich_signature(),
          .empty_tensors = chances.empty_tensors(),
          .edge_size = chances.edge_size(),
          .small_ints = chances.small_ints(),
          .hard_data = chances.hard_data(),
          .compile_options = chances.compile_options(),
          .blocks = chances.blocks(),
          .near_miss = chances.near_miss(),
          .matrices = chances.matrices(),
          .long_dimension = chances.long_dimension(),
          .pattern_example = chances.pattern_example(),
          .op_example = chances.op_example()};
}

uint64_t HashOf(proto::Profile message) {
  message.clear_description();
  uint64_t hash = 0;
  for (const char byte : message.SerializeAsString()) {
    hash = Random(hash + static_cast<unsigned char>(byte)).Next();
  }
  return hash;
}

absl::StatusOr<Profile> Resolve(const proto::Profile& message) {
  RETURN_IF_ERROR(CheckNumbers(message));
  Profile profile{.hash = HashOf(message),
                  .min_ops = message.min_ops(),
                  .max_ops = message.max_ops(),
                  .max_calls = message.max_calls(),
                  .max_depth = message.max_depth(),
                  .max_elements = message.max_elements(),
                  .exact = message.exact(),
                  .sizes = {message.sizes().begin(), message.sizes().end()},
                  .edge_sizes = {message.edge_sizes().begin(), message.edge_sizes().end()},
                  .matrix_sizes = {message.matrix_sizes().begin(), message.matrix_sizes().end()},
                  .long_sizes = {message.long_sizes().begin(), message.long_sizes().end()},
                  .chances = ChancesOf(message.chances())};
  const Vocabulary names;
  RETURN_IF_ERROR(Assign(message.dtypes(), names.dtypes, "dtype", profile.dtypes));
  RETURN_IF_ERROR(Assign(message.moves(), names.moves, "move", profile.weights.moves));
  ASSIGN_OR_RETURN(profile.weights.ops, OpWeights(message, names));
  for (const proto::Profile::Rare& rare : message.rare()) {
    RETURN_IF_ERROR(AddRare(rare, names, profile));
  }
  RETURN_IF_ERROR(AddSwitches(message.switches(), profile));
  for (const auto& [what, weights] :
       {std::pair{"dtype", &profile.dtypes}, std::pair{"op", &profile.weights.ops},
        std::pair{"move", &profile.weights.moves}}) {
    if (*std::max_element(weights->begin(), weights->end()) == 0) {
      return Invalid("every ", what, " has the weight 0");
    }
  }
  return profile;
}

}  // namespace

std::vector<std::string> ProfileNames() {
  Names names = {kDefaultProfile};
  for (const EmbeddedFile& file : ProfileFiles()) {
    if (NameOf(file) != kDefaultProfile) names.push_back(NameOf(file));
  }
  return names;
}

absl::StatusOr<Profile> LoadProfile(const std::string& name_or_path) {
  RETURN_IF_ERROR(gen::CheckHints());
  ASSIGN_OR_RETURN(const proto::Profile message, FromNameOrFile(name_or_path));
  absl::StatusOr<Profile> profile = Resolve(message);
  if (!profile.ok()) return WithContext(profile.status(), name_or_path);
  profile->name = name_or_path;
  return profile;
}

}  // namespace lockstep
