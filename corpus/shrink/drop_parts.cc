#include "corpus/shrink/op_site.h"
#include "corpus/shrink/reducer.h"

namespace lockstep::shrink {
namespace {

// Keeps one item alone, or failing that drops one.
template <typename Item>
std::vector<Attempt> Thin(size_t count, std::vector<Item>& (*items_of)(Program&)) {
  std::vector<Attempt> attempts;
  for (size_t i = 0; count > 1 && i < count; ++i) {
    attempts.push_back({[=](Program& program) {
      items_of(program) = {Item(items_of(program)[i])};
      return true;
    }});
  }
  for (size_t i = count; count > 2 && i-- > 0;) {
    attempts.push_back({[=](Program& program) {
      EraseAt(items_of(program), i);
      return true;
    }});
  }
  return attempts;
}

}  // namespace

std::vector<Attempt> DropCalls(const Context& context) {
  return Thin<Call>(context.program.calls.size(),
                    [](Program& program) -> auto& { return program.calls; });
}

std::vector<Attempt> DropOutputs(const Context& context) {
  return Thin<std::string>(context.program.body.outputs.size(),
                           [](Program& program) -> auto& { return program.body.outputs; });
}

}  // namespace lockstep::shrink
