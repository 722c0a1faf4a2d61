#include "compiled/torch/stage.h"

#include "compiled/torch/stage.pb.h"
#include "program/proto_text.h"
#include "program/status.h"

namespace lockstep {

absl::StatusOr<Adapter> ParseAdapter(const std::string& json) {
  proto::Adapter message;
  RETURN_IF_ERROR(ParseProtoText(json, "the adapter", message));
  if (message.stages().empty()) return Internal("the adapter has no stages");
  const auto strings = [](const auto& field) {
    return std::vector<std::string>(field.begin(), field.end());
  };
  Adapter adapter{.torch_version = message.torch_version(),
                  .has_user_files = message.has_user_files()};
  for (const proto::Adapter::Stage& stage : message.stages()) {
    adapter.stages.push_back({.name = stage.name(),
                              .build = strings(stage.build()),
                              .uses = {stage.uses().begin(), stage.uses().end()},
                              .imports = strings(stage.imports()),
                              .prologue = strings(message.prologue()),
                              .helpers = strings(stage.helpers()),
                              .backward_context = stage.backward_context(),
                              .takes_options = stage.takes_options(),
                              .needs_module = stage.needs_module(),
                              .forward_only = stage.forward_only(),
                              .copies_results = stage.copies_results(),
                              .forks = stage.forks()});
  }
  return adapter;
}

}  // namespace lockstep
