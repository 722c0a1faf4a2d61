// Sizes are tied together through ops and literals, so a size changes by its value: everywhere
// that it occurs, at once. The reference then says which guess at the literals was right.

#include <algorithm>
#include <set>

#include "corpus/shrink/complexity.h"
#include "corpus/shrink/layout.h"
#include "corpus/shrink/op_site.h"
#include "corpus/shrink/reducer.h"
#include "program/data.h"
#include "program/limits.h"
#include "program/op_spec.h"
#include "program/traverse.h"

namespace lockstep::shrink {
namespace {

constexpr int64_t kLargeTensor = 4096;
constexpr int64_t kMaxIndexTensor = 1 << 16;

using SizeMap = std::function<int64_t(int64_t)>;

struct Guess {
  bool map_literals;
  bool infer_shapes;   // The largest entry of a view's shape becomes -1.
  bool clamp_indices;  // Integer data and int arguments come down to the smallest new size.
};

bool Crop(Call& call, Binding& binding, const Shape& sizes) {
  if (sizes == binding.sizes) return true;
  if (ElementCount(sizes) > kMaxElements) return false;
  const Storage& storage = call.storages[call.StorageIndex(binding.storage)];
  const bool plain = storage.size == ElementCount(binding.sizes) && !SharesStorage(call, binding);
  const bool contiguous = binding.strides == ContiguousStrides(binding.sizes);
  binding.sizes = sizes;
  // Gaps and overlaps may be the point, so a layout that has them stays.
  if (plain || storage.size > kMaxElements) {
    Relocate(call, binding,
             contiguous ? ContiguousStrides(sizes) : DenseStrides(sizes, binding.strides));
  }
  return true;
}

void InferShapes(Program& program) {
  for (Region* region : AllRegions(program)) {
    for (Op& op : region->ops) {
      if (op.name != "view" && op.name != "reshape" && op.name != "unflatten") continue;
      std::vector<Arg>& sizes = op.args.back().items;
      if (sizes.empty() || std::find(sizes.begin(), sizes.end(), Arg::Int(-1)) != sizes.end())
        continue;
      *std::max_element(sizes.begin(), sizes.end(), [](const Arg& a, const Arg& b) {
        return a.integer < b.integer;
      }) = Arg::Int(-1);
    }
  }
}

bool IsDimension(const Op& op, const Arg& arg) {
  const OpSpec& spec = SpecOf(op);
  for (size_t i = 0; i < op.args.size(); ++i) {
    const std::vector<Arg>& items = op.args[i].items;
    const bool here =
        &arg == &op.args[i] ||
        std::any_of(items.begin(), items.end(), [&](const Arg& item) { return &item == &arg; });
    if (here) return spec.params[i].name.find("dim") != std::string::npos;
  }
  return false;
}

void ClampIndices(Program& program, int64_t limit) {
  for (Call& call : program.calls) {
    for (Storage& storage : call.storages) {
      if (storage.dtype != DType::kInt64 && storage.dtype != DType::kInt32) continue;
      if (storage.size > kMaxIndexTensor) continue;
      storage.data = {.ints = InitialElements(storage).ints};
      for (int64_t& index : storage.data.ints) index %= limit;
    }
  }
  for (Region* region : AllRegions(program)) {
    for (Op& op : region->ops) {
      for (const char* param : {"index", "start"}) {
        const int at = SpecOf(op).ParamIndex(param);
        if (at >= 0) op.args[at].integer %= limit;
      }
    }
  }
}

bool Resize(const SizeMap& map, Guess guess, Program& program) {
  int64_t smallest = kMaxElements;
  for (Call& call : program.calls) {
    for (Binding& binding : call.bindings) {
      if (binding.storage.empty()) continue;
      Shape sizes = binding.sizes;
      for (int64_t& size : sizes) {
        if (map(size) != size) smallest = std::min(smallest, size = map(size));
      }
      if (!Crop(call, binding, sizes)) return false;
    }
  }
  if (guess.map_literals) {
    ForEachArg(program, [&](Op& op, Arg& arg) {
      if (arg.kind == Arg::Kind::kInt && !IsDimension(op, arg)) arg.integer = map(arg.integer);
    });
  }
  if (guess.infer_shapes) InferShapes(program);
  if (guess.clamp_indices) ClampIndices(program, smallest);
  return true;
}

Attempt Resizing(const SizeMap& map) {
  Attempt attempt;
  for (bool clamp_indices : {false, true}) {
    for (bool infer_shapes : {false, true}) {
      for (bool map_literals : {false, true}) {
        const Guess guess{map_literals, infer_shapes, clamp_indices};
        attempt.emplace_back(
            [map, guess](Program& program) { return Resize(map, guess, program); });
      }
    }
  }
  return attempt;
}

Attempt Capping(int64_t cap) {
  return Resizing([cap](int64_t size) { return std::min(size, cap); });
}

std::set<int64_t, std::greater<>> InputSizes(const Program& program) {
  std::set<int64_t, std::greater<>> sizes;
  for (const Call& call : program.calls) {
    for (const Binding& binding : call.bindings)
      sizes.insert(binding.sizes.begin(), binding.sizes.end());
  }
  return sizes;
}

void AddEachSize(const Program& program, std::vector<Attempt>& attempts) {
  for (int64_t from : InputSizes(program)) {
    for (int64_t to : std::set<int64_t>{1, 2, from / 2, from - 1}) {
      if (to < 1 || to >= from) continue;
      attempts.push_back(Resizing([=](int64_t size) { return size == from ? to : size; }));
    }
  }
}

// Keeps the ratios of sizes, which reshapes and splits into heads depend on.
void AddDivisions(std::vector<Attempt>& attempts) {
  for (int64_t factor = 256; factor >= 2; factor /= 2) {
    attempts.push_back(Resizing([factor](int64_t size) {
      return size > factor && size % factor == 0 ? size / factor : size;
    }));
  }
}

bool CropDimension(size_t input, size_t dim, int64_t size, Program& program) {
  for (Call& call : program.calls) {
    Shape sizes = call.bindings[input].sizes;
    if (dim >= sizes.size()) return false;
    sizes[dim] = std::min(sizes[dim], size);
    if (!Crop(call, call.bindings[input], sizes)) return false;
  }
  return true;
}

// Drops a dimension of size 1, counted from the end, from the given inputs that have one there.
bool DropDimension(size_t first, size_t last, size_t from_end, bool shift_dims, Program& program) {
  int64_t dropped = -1;
  for (Call& call : program.calls) {
    for (size_t input = first; input < last; ++input) {
      Binding& binding = call.bindings[input];
      if (binding.sizes.size() <= from_end) continue;
      const size_t dim = binding.sizes.size() - 1 - from_end;
      if (binding.sizes[dim] != 1) continue;
      EraseAt(binding.sizes, dim);
      EraseAt(binding.strides, dim);
      dropped = std::max(dropped, static_cast<int64_t>(dim));
    }
  }
  if (dropped >= 0 && shift_dims) {
    ForEachArg(program, [&](Op& op, Arg& arg) {
      if (arg.kind != Arg::Kind::kInt || !IsDimension(op, arg)) return;
      if (arg.integer > dropped) --arg.integer;
      if (-1 - arg.integer > static_cast<int64_t>(from_end)) ++arg.integer;
    });
  }
  return dropped >= 0;
}

Attempt DroppingDimension(size_t first, size_t last, size_t from_end) {
  return {[=](Program& program) { return DropDimension(first, last, from_end, true, program); },
          [=](Program& program) { return DropDimension(first, last, from_end, false, program); }};
}

bool DropLastRow(Program& program) {
  for (Call& call : program.calls) {
    std::set<std::string> shortened;
    for (Binding& binding : call.bindings) {
      if (binding.offsets.empty()) continue;
      for (const std::string& name : {binding.lengths, binding.offsets}) {
        if (name.empty() || !shortened.insert(name).second) continue;
        Storage& storage = call.storages[call.StorageIndex(name)];
        if (storage.size < 2) return false;
        storage.data = {.ints = InitialElements(storage).ints};
        storage.data.ints.resize(--storage.size);
      }
      Shape sizes = binding.sizes;
      sizes[0] =
          std::min(sizes[0], call.storages[call.StorageIndex(binding.offsets)].data.ints.back());
      if (!Crop(call, binding, sizes)) return false;
    }
  }
  return true;
}

// Leaves `spare` elements after the last view.
bool TrimStorages(int64_t spare, Program& program) {
  for (Call& call : program.calls) {
    for (Storage& storage : call.storages) {
      int64_t needed = 0;
      for (const Binding& binding : call.bindings) {
        if (binding.offsets == storage.name || binding.lengths == storage.name)
          needed = storage.size;
        if (binding.storage != storage.name) continue;
        needed =
            std::max(needed, RequiredStorageSize(binding.sizes, binding.strides, binding.offset));
      }
      needed += spare;
      if (needed >= storage.size) continue;
      storage.size = needed;
      Data& data = storage.data;
      if (data.reals.size() > needed) data.reals.resize(needed);
      if (data.ints.size() > needed) data.ints.resize(needed);
      if (data.bytes)
        data.bytes =
            std::make_shared<std::string>(*data.bytes, 0, needed * ByteWidth(storage.dtype));
    }
  }
  return true;
}

}  // namespace

std::vector<Attempt> CutLargeSizes(const Context& context) {
  std::vector<Attempt> attempts;
  if (LargestTensor(context.program) <= kLargeTensor) return attempts;
  for (int64_t cap : {2, 4, 8, 32}) attempts.push_back(Capping(cap));
  AddDivisions(attempts);
  AddEachSize(context.program, attempts);
  return attempts;
}

std::vector<Attempt> ReduceSizes(const Context& context) {
  const Program& program = context.program;
  std::vector<Attempt> attempts = {Capping(1), Capping(2), {DropLastRow}};
  AddEachSize(program, attempts);
  AddDivisions(attempts);
  const size_t inputs = program.inputs.size();
  for (size_t from_end = kMaxRank; from_end-- > 0;)
    attempts.push_back(DroppingDimension(0, inputs, from_end));
  for (size_t input = 0; input < inputs; ++input) {
    const Shape& sizes = program.calls.back().bindings[input].sizes;
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      for (int64_t size : std::set<int64_t>{1, std::max<int64_t>(sizes[dim] / 2, 1)}) {
        attempts.push_back(
            {[=](Program& edited) { return CropDimension(input, dim, size, edited); }});
      }
      attempts.push_back(DroppingDimension(input, input + 1, sizes.size() - 1 - dim));
    }
  }
  for (int64_t spare : {0, 1}) {
    attempts.push_back({[spare](Program& edited) { return TrimStorages(spare, edited); }});
  }
  return attempts;
}

}  // namespace lockstep::shrink
