#include <algorithm>
#include <map>
#include <utility>

#include "compiled/cuda/frontend/functionalise/strides.h"
#include "compiled/cuda/frontend/functionalise/views.h"
#include "compiled/cuda/frontend/specialise/tracer.h"

namespace lockstep::cuda {
namespace {

// Brings the tensors of one entry out of a vmap, with the batch in front. What aliased inside
// still does outside, the inputs included.
class Exit {
 public:
  Exit(Memory& memory, Batching& batching) : memory_(memory), batching_(batching) {}

  View Whole(const View& entry) {
    memory_.Levels(entry);  // Brings the backing up to date.
    if (batching_.Varies(entry.backing->contents)) return InEachEntry(entry, Whole(*entry.backing));
    return entry.Changed(
        [&](const Layout& layout) { return WithDim(layout, 0, batching_.size(), 0); });
  }

 private:
  View Whole(const Backing& backing) {
    if (backing.window && backing.window->batching.get() == &batching_)
      return backing.window->outer;
    auto found = done_.find(&backing);
    if (found == done_.end()) found = done_.emplace(&backing, Rebuild(backing)).first;
    return found->second;
  }

  View Rebuild(const Backing& backing) {
    Backing whole = backing;
    whole.contents = batching_.Whole(backing.contents);
    int64_t stride = std::max<int64_t>(1, prim::HighestIndex(backing.layout) + 1);
    if (whole.window) {
      Window& window = *whole.window;
      window.outer = Whole(window.outer);
      window.outer_version = window.outer.backing->contents.id();
      stride = window.outer.layout.strides[0] * ByteWidth(window.outer.dtype()) /
               ByteWidth(whole.contents.dtype());
    }
    whole.layout = WithDim(backing.layout, 0, batching_.size(), stride);
    return WholeOf(std::make_shared<Backing>(std::move(whole)));
  }

  Memory& memory_;
  Batching& batching_;
  std::map<const Backing*, View> done_;
};

// Entry `i` of a list, or the one entry that stands for all.
const Value& ForEach(const Value& dims, size_t i) {
  return dims.items.empty() ? dims : dims.items[std::min(i, dims.items.size() - 1)];
}

}  // namespace

Values TraceVmap(const RegionOp& r) {
  Memory& memory = r.tracer.memory();
  Trace& trace = memory.trace();
  Values params = r.args["inputs"].items;
  std::shared_ptr<Batching> batching;
  for (size_t i = 0; i < params.size(); ++i) {
    const std::optional<int64_t> dim = OptionalIntOf(trace, ForEach(r.args["in_dims"], i));
    if (!dim) continue;
    const View input = ViewOf(memory, params[i]);
    const View batch = MovedDim(input, WrapDim(trace, *dim, input.rank() - input.is_complex), 0);
    if (!trace.ok()) break;
    if (batching == nullptr) batching = r.tracer.BeginBatch(batch.sizes()[0]);
    params[i] = Value(memory.OpenEntry(batch, batching));
  }
  if (batching == nullptr) {
    trace.Reject(Invalid("vmap needs a batched input"));
    return {};
  }
  const Values outputs = r.Run(0, params);
  Exit exit(memory, *batching);
  Values results;
  for (size_t i = 0; i < outputs.size() && trace.ok(); ++i) {
    const View whole = exit.Whole(ViewOf(memory, outputs[i]));
    const int64_t dim = IntOf(trace, ForEach(r.args["out_dims"], i));
    results.emplace_back(MovedDim(whole, 0, WrapDim(trace, dim, whole.rank() - whole.is_complex)));
  }
  r.tracer.EndBatch();
  return results;
}

}  // namespace lockstep::cuda
