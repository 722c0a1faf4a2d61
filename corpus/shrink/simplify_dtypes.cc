// Changes a dtype everywhere at once, since ops such as matmul need their operands alike.

#include "corpus/shrink/op_site.h"
#include "corpus/shrink/reducer.h"
#include "program/data.h"

namespace lockstep::shrink {
namespace {

bool Retype(DType from, DType to, Program& program) {
  for (Call& call : program.calls) {
    for (Storage& storage : call.storages) {
      if (storage.dtype != from) continue;
      if (!storage.data.is_literal()) {
        ObservedTensor elements = InitialElements(storage);
        storage.data = {.reals = std::move(elements.reals), .ints = std::move(elements.ints)};
      }
      storage.dtype = to;
    }
  }
  ForEachArg(program, [=](Op&, Arg& arg) {
    if (arg.kind == Arg::Kind::kDType && arg.dtype == from) arg.dtype = to;
  });
  return true;
}

}  // namespace

std::vector<Attempt> SimplifyDTypes(const Context&) {
  std::vector<Attempt> attempts;
  for (DType from : kStorageDTypes) {
    for (DType to : {DType::kFloat32, DType::kInt64}) {
      if (from == to || (IsFloating(from) && !IsFloating(to))) continue;
      attempts.push_back({[=](Program& program) { return Retype(from, to, program); }});
    }
  }
  return attempts;
}

}  // namespace lockstep::shrink
