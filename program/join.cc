#include "program/join.h"

#include "program/edit.h"

namespace lockstep {
namespace {

template <typename T>
Span Append(const std::vector<T>& more, std::vector<T>& all) {
  all.insert(all.end(), more.begin(), more.end());
  return {all.size() - more.size(), more.size()};
}

}  // namespace

Place Join(Program part, const std::string& prefix, Program& whole) {
  for (Input& input : part.inputs) {
    ReplaceUses(part.body, input.name, prefix + input.name);
    input.name = prefix + input.name;
    if (!input.list.empty()) input.list = prefix + input.list;
  }
  for (size_t i = 0; i < part.body.ops.size(); ++i) {
    for (std::string& result : part.body.ops[i].results) {
      const std::string name = result;
      ReplaceUses(part.body, name, prefix + name);
      result = prefix + name;
    }
  }
  RenameCustomOps(part, [&](const std::string& name) { return prefix + name; });
  Call& call = part.calls.front();
  for (Storage& storage : call.storages) storage.name = prefix + storage.name;
  for (Binding& binding : call.bindings) {
    for (std::string* name : {&binding.storage, &binding.offsets, &binding.lengths}) {
      if (!name->empty()) *name = prefix + *name;
    }
  }
  Append(part.custom_ops, whole.custom_ops);
  Append(part.body.ops, whole.body.ops);
  Append(call.bindings, whole.calls.front().bindings);
  return {Append(part.inputs, whole.inputs), Append(part.body.outputs, whole.body.outputs),
          Append(call.storages, whole.calls.front().storages)};
}

}  // namespace lockstep
