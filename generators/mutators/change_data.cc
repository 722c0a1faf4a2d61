// Changes the elements, the sizes or the layout of inputs, alike in every call.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/functional/function_ref.h"
#include "generators/mutators/mutators.h"
#include "generators/profile.h"
#include "program/data.h"
#include "program/dtype_limits.h"
#include "program/shape.h"

namespace lockstep::gen {
namespace {

constexpr int64_t kMostResizedElements = 6000;
// Where squares, exponentials or sums leave the range of a dtype, or its precision.
constexpr std::array kScales = {1e-200, 1e-30, 1e-20, 1e-8, 1e-4, 30.0, 100.0, 300.0,
                                1e4,    6e4,   1e10,  1e20, 1e30, 1e38, 1e200};

Storage& StorageOf(Call& call, const Binding& binding) {
  return call.storages[call.StorageIndex(binding.storage)];
}

// Of one input or, as often, of all. `draw` gives nothing for a dtype that it does not suit.
bool Refill(Random& random, Program& program,
            absl::FunctionRef<std::optional<Data>(const Storage&)> draw) {
  const size_t only = random.Index(2 * program.inputs.size());
  for (size_t input = 0; input < program.inputs.size(); ++input) {
    if (!program.inputs[input].has_storage() || (only < program.inputs.size() && input != only))
      continue;
    const uint64_t seed = random.Next() >> 44;
    for (Call& call : program.calls) {
      Storage& storage = StorageOf(call, call.bindings[input]);
      if (const std::optional<Data> data = draw(storage)) {
        storage.data = *data;
        storage.data.seed = seed;
      }
    }
  }
  return true;
}

// Elements in the range of the present ones, as many as the storage may come to need.
Data DataLike(const Storage& storage, Random& random) {
  const std::vector<double> reals = InitialElements(storage).reals;
  if (!storage.data.is_literal() && storage.data.bytes == nullptr) return storage.data;
  if (reals.empty()) return {.ints = InitialElements(storage).ints};
  const auto [low, high] = std::ranges::minmax(reals);
  if (!std::isfinite(high - low)) return {.reals = reals};
  return {.seed = random.Next() >> 44,
          .distribution = Distribution::kUniform,
          .low = low,
          .high = high};
}

}  // namespace

bool RescaleData(const Profile& profile, Random& random, Program& program) {
  const double scale = random.Pick(kScales);
  return profile.chances.hard_data > 0 &&
         Refill(random, program, [&](const Storage& storage) -> std::optional<Data> {
           const FloatFormat format = FormatOf(storage.dtype);
           if (!IsFloating(storage.dtype) || scale > format.largest ||
               scale < std::ldexp(1, format.min_exponent)) {
             return std::nullopt;
           }
           const std::vector<double> reals = InitialElements(storage).reals;
           const bool is_positive =
               std::ranges::all_of(reals, [](double real) { return real >= 0; });
           return Data{.distribution = Distribution::kUniform,
                       .low = is_positive ? 0 : -scale,
                       .high = scale};
         });
}

bool HardenData(const Profile& profile, Random& random, Program& program) {
  const Distribution distribution = random.Chance(0.5) && profile.chances.hard_data > 0
                                        ? Distribution::kHard
                                        : Distribution::kSmallInts;
  return Refill(random, program, [&](const Storage& storage) -> std::optional<Data> {
    if (storage.dtype == DType::kInt64 || storage.dtype == DType::kBool)
      return std::nullopt;  // Indices.
    return Data{.distribution = distribution};
  });
}

bool ResizeInputs(const Profile& profile, Random& random, Program& program) {
  const Shape sizes = random.Pick(program.calls[0].bindings).sizes;
  if (sizes.empty() || profile.chances.edge_size == 0) return false;
  const int64_t from = random.Pick(sizes);
  const int64_t to = random.Pick(random.Chance(0.3) ? profile.sizes : profile.matrix_sizes);
  const bool needs_eager = NeedsEager(program);
  for (Call& call : program.calls) {
    for (Binding& binding : call.bindings) {
      if (std::ranges::count(binding.sizes, from) == 0) continue;
      Storage& storage = StorageOf(call, binding);
      // Only the reference can tell that indices now repeat where they must not.
      if (storage.size == 0 || (needs_eager && storage.dtype == DType::kInt64)) return false;
      std::ranges::replace(binding.sizes, from, to);
      binding.strides = ContiguousStrides(binding.sizes);
      storage.data = DataLike(storage, random);
      storage.size = std::max(storage.size, binding.offset + ElementCount(binding.sizes));
      if (storage.size > kMostResizedElements) return false;
    }
  }
  return true;
}

bool PermuteLayout(const Profile& profile, Random& random, Program& program) {
  const size_t input = random.Index(program.inputs.size());
  std::vector<size_t> order(program.calls[0].bindings[input].sizes.size());
  std::iota(order.begin(), order.end(), 0);
  random.Shuffle(order);
  for (Call& call : program.calls) {
    Binding& binding = call.bindings[input];
    if (order.size() < 2 || binding.sizes.size() != order.size() ||
        binding.strides != ContiguousStrides(binding.sizes) ||
        profile.chances.strided_inputs == 0) {
      return false;
    }
    Storage& storage = StorageOf(call, binding);
    const ObservedTensor before = InitialElements(storage);
    int64_t stride = 1;
    for (const size_t dim : order) {
      binding.strides[dim] = stride;
      stride *= std::max<int64_t>(binding.sizes[dim], 1);
    }
    if (!storage.data.is_literal() && storage.data.bytes == nullptr) continue;
    // Given elements keep their places in the tensor.
    storage.data = {.reals = before.reals, .ints = before.ints};
    for (int64_t flat = 0; flat < ElementCount(binding.sizes); ++flat) {
      int64_t place = binding.offset;
      int64_t rest = flat;
      for (size_t dim = order.size(); dim-- > 0; rest /= binding.sizes[dim]) {
        place += rest % binding.sizes[dim] * binding.strides[dim];
      }
      if (before.reals.empty()) {
        storage.data.ints[place] = before.ints[binding.offset + flat];
      } else {
        storage.data.reals[place] = before.reals[binding.offset + flat];
      }
    }
  }
  return true;
}

}  // namespace lockstep::gen
