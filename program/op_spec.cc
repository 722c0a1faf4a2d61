#include "program/op_spec.h"

#include <algorithm>
#include <cassert>
#include <cstdio>
#include <cstdlib>

#include "absl/container/flat_hash_map.h"
#include "program/convert.h"
#include "program/embedded_file.h"
#include "program/proto/op_spec.pb.h"
#include "program/proto_text.h"
#include "program/status.h"

namespace lockstep {

std::vector<EmbeddedFile> OpSpecFiles();

namespace {

std::vector<DType> DTypesIn(proto::OpSpec::DTypes set) {
  if (set == proto::OpSpec::COMPLEX) return {DType::kComplex64};
  std::vector<DType> dtypes(kStorageDTypes.begin(), kStorageDTypes.end());
  std::erase_if(dtypes, [set](DType dtype) {
    switch (set) {
      case proto::OpSpec::NUMERIC:
        return dtype == DType::kBool;
      case proto::OpSpec::FLOATING:
        return !IsFloating(dtype);
      case proto::OpSpec::INTEGRAL:
        return IsFloating(dtype);
      case proto::OpSpec::FULL_FLOATING:
        return !IsFloating(dtype) || IsHalf(dtype);
      default:
        return false;
    }
  });
  return dtypes;
}

absl::StatusOr<ParamSpec> ReadParam(const proto::ParamSpec& message) {
  ParamSpec param{.name = message.name(),
                  .type = static_cast<ParamType>(message.type()),
                  .nullable = message.nullable() || message.default_().none(),
                  .choices = {message.choices().begin(), message.choices().end()},
                  .draw = message.draw(),
                  .neutral = message.neutral()};
  if (message.has_default_()) {
    ASSIGN_OR_RETURN(param.default_value, FromProto(message.default_()));
  }
  return param;
}

absl::StatusOr<OpSpec> ReadSpec(const proto::OpSpec& message) {
  const int usual_results = message.mutates_first_arg() ? 0 : 1;
  OpSpec spec{.name = message.name(),
              .category = message.category(),
              .results = message.has_results() ? message.results() : usual_results,
              .regions = message.regions(),
              .dtypes = DTypesIn(message.dtypes()),
              .aliasing = static_cast<Aliasing>(message.aliasing()),
              .mutates_first_arg = message.mutates_first_arg(),
              .jagged = message.jagged(),
              .data_dependent = message.data_dependent(),
              .python = message.python(),
              .python_operator = message.python_operator(),
              .weight = message.has_weight() ? message.weight() : 1,
              .tags = {message.tags().begin(), message.tags().end()}};
  for (const proto::ParamSpec& param : message.params()) {
    ASSIGN_OR_RETURN(spec.params.emplace_back(), ReadParam(param));
  }
  return spec;
}

OpSpec InPlaceTwin(OpSpec spec) {
  spec.functional_twin = spec.name;
  spec.name += '_';
  spec.python += '_';
  spec.python_operator.clear();
  spec.results = 0;
  spec.mutates_first_arg = true;
  spec.jagged = false;
  return spec;
}

absl::StatusOr<std::vector<OpSpec>> ReadCatalogue() {
  std::vector<OpSpec> specs;
  for (const EmbeddedFile& file : OpSpecFiles()) {
    proto::OpSpecFile message;
    RETURN_IF_ERROR(ParseProtoText(file.text, file.path, message));
    for (const proto::OpSpec& entry : message.ops()) {
      ASSIGN_OR_RETURN(const OpSpec spec, ReadSpec(entry));
      specs.push_back(spec);
      if (entry.in_place_twin()) specs.push_back(InPlaceTwin(spec));
    }
  }
  return specs;
}

}  // namespace

bool OpSpec::Accepts(DType dtype) const {
  return std::find(dtypes.begin(), dtypes.end(), dtype) != dtypes.end();
}

int OpSpec::ParamIndex(absl::string_view param_name) const {
  for (size_t i = 0; i < params.size(); ++i) {
    if (params[i].name == param_name) return static_cast<int>(i);
  }
  return -1;
}

const std::vector<OpSpec>& OpCatalogue() {
  // Never destroyed: other threads may still read it while the process exits.
  static const auto* const catalogue = [] {
    absl::StatusOr<std::vector<OpSpec>> specs = ReadCatalogue();
    if (!specs.ok()) {
      std::fprintf(stderr, "broken op spec: %s\n", specs.status().ToString().c_str());
      std::abort();
    }
    return new std::vector<OpSpec>(*std::move(specs));
  }();
  return *catalogue;
}

const OpSpec* FindOpSpec(absl::string_view name) {
  static const auto* const by_name = [] {
    auto* index = new absl::flat_hash_map<absl::string_view, const OpSpec*>;
    for (const OpSpec& spec : OpCatalogue()) index->emplace(spec.name, &spec);
    return index;
  }();
  const auto found = by_name->find(name);
  return found == by_name->end() ? nullptr : found->second;
}

const OpSpec& SpecOf(const Op& op) {
  const OpSpec* spec = FindOpSpec(op.name);
  assert(spec != nullptr);
  return *spec;
}

const Arg& ArgNamed(const Op& op, absl::string_view param_name) {
  const int index = SpecOf(op).ParamIndex(param_name);
  assert(index >= 0 && index < op.args.size());
  return op.args[index];
}

Op MakeOp(absl::string_view name, std::vector<std::string> results, std::vector<Arg> args,
          std::vector<Region> regions) {
  Op op{.name = std::string(name),
        .results = std::move(results),
        .args = std::move(args),
        .regions = std::move(regions)};
  const OpSpec& spec = SpecOf(op);
  for (size_t i = op.args.size(); i < spec.params.size(); ++i) {
    assert(spec.params[i].default_value);
    op.args.push_back(*spec.params[i].default_value);
  }
  return op;
}

}  // namespace lockstep
