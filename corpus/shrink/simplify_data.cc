// Gives storages and cotangents values that a reader can follow in their head.

#include <cmath>

#include "corpus/shrink/reducer.h"
#include "program/data.h"

namespace lockstep::shrink {
namespace {

using Simplifier = Data (*)(const Storage&);

Data Ones(const Storage& storage) {
  return IsFloating(storage.dtype) ? Data{.reals = {1}} : Data{.ints = {1}};
}

Data Counting(const Storage& storage) {
  // Few enough to be exact in every dtype.
  constexpr int64_t kLongestCount = 100;
  if (!IsFloating(storage.dtype)) return storage.data;
  Data data;
  for (int64_t i = 1; i <= std::min(storage.size, kLongestCount); ++i)
    data.reals.push_back(static_cast<double>(i));
  return data;
}

template <int kStepsInOne>
Data Rounded(const Storage& storage) {
  // A seed is shorter than many literals.
  constexpr int64_t kMostLiterals = 256;
  if (storage.size > kMostLiterals) return storage.data;
  ObservedTensor elements = InitialElements(storage);
  for (double& value : elements.reals) {
    if (std::abs(value) < 0x1p52) value = std::round(value * kStepsInOne) / kStepsInOne + 0.0;
  }
  return {.reals = std::move(elements.reals), .ints = std::move(elements.ints)};
}

constexpr Simplifier kSimplifiers[] = {Ones, Counting, Rounded<1>, Rounded<8>};

}  // namespace

std::vector<Attempt> SimplifyData(const Context& context) {
  std::vector<Attempt> attempts;
  attempts.push_back({[](Program& program) {
    for (Call& call : program.calls) call.cotangent = {.reals = {1}};
    return true;
  }});
  for (const Simplifier simplify : kSimplifiers) {
    attempts.push_back({[simplify](Program& program) {
      for (Call& call : program.calls) {
        for (Storage& storage : call.storages) {
          if (IsFloating(storage.dtype)) storage.data = simplify(storage);
        }
      }
      return true;
    }});
  }
  for (size_t call = 0; call < context.program.calls.size(); ++call) {
    for (size_t index = 0; index < context.program.calls[call].storages.size(); ++index) {
      for (const Simplifier simplify : kSimplifiers) {
        attempts.push_back({[=](Program& program) {
          Storage& storage = program.calls[call].storages[index];
          storage.data = simplify(storage);
          return true;
        }});
      }
    }
  }
  return attempts;
}

}  // namespace lockstep::shrink
