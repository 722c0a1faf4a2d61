#include "generators/op_cases.h"

#include <xxhash.h>

#include <algorithm>

#include "generators/draw/op_draw.h"
#include "generators/inputs.h"
#include "generators/vetting.h"
#include "program/data.h"
#include "program/edit.h"
#include "program/shape.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

using gen::Builder;
using gen::DrawableOp;

enum class Layout : uint8_t { kContiguous, kStrided, kBroadcast, kEmpty, kScalar };
constexpr std::array kLayoutNames = {"contiguous", "strided", "broadcast", "empty", "0-d"};
constexpr int kAttempts = 48;
// Fewer would let a wrong op pass by luck.
constexpr int64_t kLeastElements = 6;

const Profile& BaseProfile() {
  static const Profile profile = *LoadProfile("default");
  return profile;
}

gen::Plan PlanFor(DType dtype, Layout layout) {
  gen::Plan plan{.weights = BaseProfile().weights,
                 .dtype = dtype,
                 .sizes = {gen::Extent(2), gen::Extent(3), gen::Extent(4), gen::Extent(5)},
                 .max_input_elements = 128,
                 .max_elements = 1024};
  if (layout == Layout::kEmpty) plan.sizes.emplace_back(0);
  return plan;
}

// Spreads the elements of a contiguous input out, in reverse order of dimensions and with gaps.
void Stride(Binding& binding, Storage& storage) {
  const ObservedTensor elements = InitialElements(storage);
  const Shape contiguous = binding.strides;
  int64_t stride = 2;
  for (size_t dim = 0; dim < binding.sizes.size(); ++dim) {
    binding.strides[dim] = stride;
    stride *= binding.sizes[dim];
  }
  binding.offset = 1;
  storage.size = stride;
  storage.data = {};
  const auto spread = [&](const auto& from, auto& to) {
    if (from.empty()) return;
    to.assign(storage.size, from.front());
    for (int64_t i = 0; i < ElementCount(binding.sizes); ++i) {
      int64_t place = binding.offset;
      for (size_t dim = 0; dim < contiguous.size(); ++dim) {
        place += i / contiguous[dim] % binding.sizes[dim] * binding.strides[dim];
      }
      to[place] = from[i];
    }
  };
  spread(elements.reals, storage.data.reals);
  spread(elements.ints, storage.data.ints);
}

// Changes the operands that can have the layout, and says whether there was one.
bool LayOut(Layout layout, const std::set<std::string>& written, Program& program) {
  if (layout != Layout::kStrided && layout != Layout::kBroadcast) return true;
  Call& call = program.calls.front();
  bool changed = false;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    Binding& binding = call.bindings[i];
    if (program.inputs[i].kind != Input::Kind::kTensor || ElementCount(binding.sizes) < 2) continue;
    Storage& storage = call.storages[call.StorageIndex(binding.storage)];
    if (layout == Layout::kStrided) {
      Stride(binding, storage);
    } else if (changed || written.contains(program.inputs[i].name) || storage.data.is_literal()) {
      continue;  // Literal data is indices that must not repeat.
    } else {
      const auto is_long = [](int64_t size) { return size > 1; };
      binding.strides[std::ranges::find_if(binding.sizes, is_long) - binding.sizes.begin()] = 0;
    }
    changed = true;
  }
  return changed;
}

bool Fits(Layout layout, const Shape& sizes, bool is_last_resort) {
  if (layout == Layout::kScalar) return sizes.empty();
  if (layout == Layout::kEmpty) return ElementCount(sizes) == 0;
  return ElementCount(sizes) >= (is_last_resort ? 1 : kLeastElements);
}

// Left to the op's hints, a main operand would seldom be empty or 0-d.
gen::Value* NewOddOperand(Builder& builder, const DrawableOp& op, Layout layout) {
  gen::Wish wish = gen::Wish::Of(builder.plan().dtype);
  wish.to_be_written = op.spec->mutates_first_arg;
  gen::Extents shape;
  if (layout == Layout::kEmpty) {
    for (int64_t rank = builder.random().Between(1, 5); rank > 0; --rank) {
      shape.emplace_back(builder.random().Between(2, 4));
    }
    shape[builder.random().Index(shape.size())] = gen::Extent(0);
  }
  return gen::NewTensor(builder, wish, shape);
}

std::set<std::string> WrittenBy(const Op& op) {
  std::set<std::string> names;
  if (SpecOf(op).mutates_first_arg) {
    ForEachRef(op.args[0], [&](const std::string& name) { names.insert(name); });
  }
  return names;
}

std::optional<GeneratedProgram> TryCase(const DrawableOp& op, DType dtype, Layout layout,
                                        bool is_last_resort, Random& random) {
  Builder builder(BaseProfile(), PlanFor(dtype, layout), random);
  gen::DrawOptions options;
  const bool has_operand = op.primary != DrawableOp::kNoPrimary;
  if (has_operand && layout >= Layout::kEmpty) {
    options = {.primary = NewOddOperand(builder, op, layout), .exact_operand = true};
    if (options.primary == nullptr) return std::nullopt;
  }
  if (!gen::DrawOp(builder, op, options)) return std::nullopt;
  // Only an op on complex tensors needs another, to make its operand.
  if (builder.op_count() > (is_last_resort ? 2 : 1)) return std::nullopt;

  const Op last = builder.ops_in_scope().back();
  std::vector<std::string> main_names = last.results;
  if (has_operand) {
    main_names.clear();
    ForEachRef(last.args[op.primary], [&](const std::string& name) { main_names.push_back(name); });
  }
  const gen::Value* main = main_names.empty() ? nullptr : builder.Find(main_names.front());
  if (main == nullptr) return std::nullopt;
  const DType main_dtype = main->dtype == DType::kComplex64 ? DType::kFloat32 : main->dtype;
  if (main_dtype != dtype || !Fits(layout, gen::SizesInCall(main->shape, 0), is_last_resort)) {
    return std::nullopt;
  }

  Program program = builder.Finish({});
  const std::set<std::string> written = WrittenBy(last);
  program.body.outputs = last.results;
  program.body.outputs.insert(program.body.outputs.end(), written.begin(), written.end());
  for (Binding& binding : program.calls.front().bindings) binding.requires_grad = false;
  RemoveDeadCode(program);
  if (!LayOut(layout, written, program)) return std::nullopt;
  NormaliseNames(program);
  absl::StatusOr<GeneratedProgram> vetted = gen::Vet(BaseProfile(), std::move(program));
  return vetted.ok() ? std::optional(*std::move(vetted)) : std::nullopt;
}

void WriteToCopies(Program& program) {
  NameSource names(program);
  for (const std::string& written : WrittenBy(program.body.ops.back())) {
    const std::string copy = names.Fresh("copy");
    Region last{.ops = {program.body.ops.back()}, .outputs = program.body.outputs};
    ReplaceUses(last, written, copy);
    program.body.ops.back() = MakeOp("clone", {copy}, {Arg::Ref(written)});
    program.body.ops.push_back(last.ops.front());
    program.body.outputs = last.outputs;
  }
}

}  // namespace

std::vector<const OpSpec*> OpsThatStandAlone() {
  std::vector<const OpSpec*> ops;
  for (const DrawableOp& op : gen::DrawableOps()) {
    if (op.implemented && op.spec->regions == 0 && op.spec->category != "custom" &&
        op.spec->category != "jagged" && (op.traits & gen::kPythonArithmetic) == 0) {
      ops.push_back(op.spec);
    }
  }
  std::ranges::sort(ops, {}, &OpSpec::name);
  return ops;
}

std::vector<OpCase> DrawOpCases(const OpSpec& op, DType dtype) {
  std::vector<OpCase> cases;
  for (size_t layout = 0; layout < kLayoutNames.size(); ++layout) {
    const std::string name =
        absl::StrCat(op.name, "_", DTypeName(dtype), "_", kLayoutNames[layout]);
    Random random(XXH64(name.data(), name.size(), 0));
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      std::optional<GeneratedProgram> generated =
          TryCase(gen::DrawableOpNamed(op.name), dtype, static_cast<Layout>(layout),
                  /*is_last_resort=*/layout == 0 && attempt >= kAttempts / 2, random);
      if (!generated) continue;
      generated->program.name = name;
      cases.push_back({kLayoutNames[layout], *std::move(generated)});
      break;
    }
  }
  return cases;
}

std::vector<OpCase> WithGradients(const std::vector<OpCase>& cases) {
  std::vector<OpCase> differentiable;
  for (const OpCase& forward : cases) {
    Program program = forward.generated.program;
    WriteToCopies(program);
    // Each input in turn, since an op may refuse a gradient for some, such as running statistics.
    std::optional<GeneratedProgram> best;
    for (size_t i = 0; i < program.inputs.size(); ++i) {
      Call& call = program.calls.front();
      Binding& binding = call.bindings[i];
      if (!program.inputs[i].has_storage()) continue;
      binding.requires_grad = IsFloating(call.storages[call.StorageIndex(binding.storage)].dtype);
      absl::StatusOr<GeneratedProgram> vetted = gen::Vet(BaseProfile(), program);
      binding.requires_grad &= vetted.ok();
      if (vetted.ok() && gen::ComparesGradients(vetted->expected)) best = *std::move(vetted);
    }
    if (best) differentiable.push_back({forward.layout, *std::move(best)});
  }
  return differentiable;
}

}  // namespace lockstep
