// Changes what one call passes, or adds a call that passes something else.

#include <algorithm>

#include "generators/mutators/mutators.h"
#include "generators/profile.h"
#include "program/shape.h"

namespace lockstep::gen {
namespace {

// Every dimension of one size gets another, since most of them have to agree.
void Resize(const Profile& profile, Random& random, Call& call, Binding& chosen) {
  if (chosen.sizes.empty()) return;
  const int64_t old = random.Pick(chosen.sizes);
  const bool edge = random.Chance(0.3);
  const int64_t size =
      random.Chance(0.1) ? 0 : random.Pick(edge ? profile.edge_sizes : profile.sizes);
  for (Binding& binding : call.bindings) {
    if (std::find(binding.sizes.begin(), binding.sizes.end(), old) == binding.sizes.end()) continue;
    std::replace(binding.sizes.begin(), binding.sizes.end(), old, size);
    binding.strides = ContiguousStrides(binding.sizes);
  }
}

void Restride(const Profile&, Random& random, Call&, Binding& chosen) {
  int64_t stride = random.Between(1, 2);
  for (size_t dim = 0; dim < chosen.sizes.size(); ++dim) {
    chosen.strides[dim] = stride;
    stride *= std::max<int64_t>(chosen.sizes[dim], 1);
  }
  chosen.offset = random.Between(0, 3);
}

void Overlap(const Profile&, Random& random, Call& call, Binding& chosen) {
  const Binding& other = random.Pick(call.bindings);
  if (other.storage.empty() || call.storages[call.StorageIndex(other.storage)].dtype !=
                                   call.storages[call.StorageIndex(chosen.storage)].dtype) {
    return;
  }
  chosen.storage = other.storage;
  chosen.offset = other.offset + random.Between(0, 2);
}

void Refill(const Profile& profile, Random& random, Call& call, Binding& chosen) {
  Data& data = call.storages[call.StorageIndex(chosen.storage)].data;
  if (data.is_literal() || data.bytes != nullptr) return;
  data.seed = random.Next() >> 44;
  if (data.distribution == Distribution::kUniform || profile.exact) return;
  data.distribution = random.Chance(0.5) ? Distribution::kHard : Distribution::kSmallInts;
}

void ToggleGradient(const Profile&, Random&, Call&, Binding& chosen) {
  chosen.requires_grad = !chosen.requires_grad;
}

constexpr std::array kChanges = {Resize, Resize, Restride, Overlap, Refill, ToggleGradient};

}  // namespace

bool ChangeCall(const Profile& profile, Random& random, Program& program) {
  if (program.inputs.empty()) return false;
  const bool adds = program.calls.size() < profile.max_calls && random.Chance(0.3);
  if (adds) program.calls.push_back(Call(random.Pick(program.calls)));
  Call& call = program.calls[adds ? program.calls.size() - 1 : random.Index(program.calls.size())];
  Binding& binding = call.bindings[random.Index(call.bindings.size())];
  if (binding.storage.empty()) {
    if (binding.scalar.kind == Arg::Kind::kInt) binding.scalar.integer += random.Between(-2, 2);
    if (binding.scalar.kind == Arg::Kind::kFloat) binding.scalar.real *= 2;
    return true;
  }
  random.Pick(kChanges)(profile, random, call, binding);
  for (const Binding& view : call.bindings) {
    if (view.storage.empty()) continue;
    int64_t& size = call.storages[call.StorageIndex(view.storage)].size;
    size = std::max(size, RequiredStorageSize(view.sizes, view.strides, view.offset));
    if (size > 64 * profile.max_elements) return false;
  }
  return true;
}

}  // namespace lockstep::gen
