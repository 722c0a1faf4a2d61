#include "corpus/shrink/layout.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "program/data.h"
#include "program/limits.h"

namespace lockstep::shrink {
namespace {

ObservedTensor ElementsOf(const Storage& storage, const Binding& view) {
  ObservedTensor picked{.dtype = storage.dtype};
  if (storage.data.bytes && !storage.data.is_literal()) {
    std::string bytes;
    const int width = ByteWidth(storage.dtype);
    ForEachPosition(view,
                    [&](int64_t at) { bytes.append(*storage.data.bytes, at * width, width); });
    return DecodeElements(storage.dtype, bytes.data(), ElementCount(view.sizes));
  }
  const ObservedTensor all = InitialElements(storage);
  ForEachPosition(view, [&](int64_t at) {
    if (all.ints.empty()) {
      picked.reals.push_back(all.reals[at]);
    } else {
      picked.ints.push_back(all.ints[at]);
    }
  });
  return picked;
}

}  // namespace

void ForEachPosition(const Binding& view, const std::function<void(int64_t)>& visit) {
  const int64_t count = ElementCount(view.sizes);
  for (int64_t flat = 0; flat < count; ++flat) {
    int64_t position = view.offset;
    int64_t rest = flat;
    for (size_t dim = view.sizes.size(); dim-- > 0; rest /= view.sizes[dim]) {
      position += rest % view.sizes[dim] * view.strides[dim];
    }
    visit(position);
  }
}

Shape DenseStrides(const Shape& sizes, const Shape& strides) {
  std::vector<size_t> inner_first(sizes.size());
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  std::stable_sort(inner_first.begin(), inner_first.end(),
                   [&](size_t a, size_t b) { return strides[a] < strides[b]; });
  Shape dense(sizes.size());
  int64_t step = 1;
  for (size_t dim : inner_first) {
    if (strides[dim] == 0 && sizes[dim] > 1) continue;
    dense[dim] = step;
    step *= std::max<int64_t>(sizes[dim], 1);
  }
  return dense;
}

Storage StorageFor(const Binding& view, const ObservedTensor& elements) {
  Storage storage{.name = view.storage,
                  .dtype = elements.dtype,
                  .size = RequiredStorageSize(view.sizes, view.strides, view.offset)};
  const auto place = [&](const auto& from, auto& to) {
    to.resize(storage.size);
    ForEachPosition(view, [&, next = 0](int64_t at) mutable { to[at] = from[next++]; });
  };
  if (IsFloating(elements.dtype)) {
    place(elements.reals, storage.data.reals);
    for (double& value : storage.data.reals) value = NearestRepresentable(value, elements.dtype);
  } else {
    place(elements.ints, storage.data.ints);
  }
  return storage;
}

void Relocate(Call& call, Binding& binding, const Shape& strides) {
  Storage storage = call.storages[call.StorageIndex(binding.storage)];
  const Binding old_view = binding;
  binding.storage = FreshStorageName(call);
  binding.strides = strides;
  binding.offset = 0;
  const size_t literals = storage.data.reals.size() + storage.data.ints.size();
  if (literals == 1 || (storage.size > kMaxElements && !storage.data.bytes)) {
    // The recipe for the data serves as well as the data, and costs nothing.
    storage.name = binding.storage;
    storage.size = RequiredStorageSize(binding.sizes, strides, 0);
  } else {
    storage = StorageFor(binding, ElementsOf(storage, old_view));
  }
  call.storages.push_back(std::move(storage));
}

bool SharesStorage(const Call& call, const Binding& binding) {
  return std::any_of(call.bindings.begin(), call.bindings.end(), [&](const Binding& other) {
    return &other != &binding && other.storage == binding.storage;
  });
}

std::string FreshStorageName(const Call& call) {
  for (size_t i = call.storages.size();; ++i) {
    std::string name = absl::StrCat("s", i);
    if (call.StorageIndex(name) < 0) return name;
  }
}

}  // namespace lockstep::shrink
