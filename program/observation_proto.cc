#include <algorithm>

#include "program/convert.h"
#include "program/data.h"
#include "program/dtype_proto.h"
#include "program/proto/observation.pb.h"
#include "program/shape.h"

namespace lockstep {
namespace {

// As bytes, which keep the sign of a zero and cost little to print and parse.
void WriteTensor(const ObservedTensor& tensor, proto::ObservedTensor& message) {
  message.set_dtype(ToProto(tensor.dtype));
  message.mutable_sizes()->Assign(tensor.sizes.begin(), tensor.sizes.end());
  message.mutable_strides()->Assign(tensor.strides.begin(), tensor.strides.end());
  message.set_raw(EncodeElements(tensor));
}

absl::StatusOr<ObservedTensor> ReadTensor(const proto::ObservedTensor& message) {
  ASSIGN_OR_RETURN(const DType dtype, FromProto(message.dtype()));
  const Shape sizes(message.sizes().begin(), message.sizes().end());
  if (std::any_of(sizes.begin(), sizes.end(), [](int64_t size) { return size < 0; })) {
    return Invalid("a tensor has a negative size");
  }
  if (!message.strides().empty() && message.strides_size() != message.sizes_size()) {
    return Invalid("a tensor has ", sizes.size(), " sizes and ", message.strides_size(),
                   " strides");
  }

  ObservedTensor tensor{.dtype = dtype};
  if (message.raw().empty()) {
    tensor.reals.assign(message.reals().begin(), message.reals().end());
    tensor.ints.assign(message.ints().begin(), message.ints().end());
  } else if (message.raw().size() % ByteWidth(dtype) == 0) {
    tensor = DecodeElements(dtype, message.raw().data(),
                            static_cast<int64_t>(message.raw().size()) / ByteWidth(dtype));
  }
  const bool is_complex = dtype == DType::kComplex64;
  const size_t given = IsFloating(dtype) || is_complex ? tensor.reals.size() : tensor.ints.size();
  const size_t needed = static_cast<size_t>(ElementCount(sizes)) * (is_complex ? 2 : 1);
  if (given != needed || given != tensor.element_count()) {
    return Invalid("a ", DTypeName(dtype), " tensor needs ", needed, " numbers and has ", given);
  }
  tensor.sizes = sizes;
  tensor.strides.assign(message.strides().begin(), message.strides().end());
  return tensor;
}

void WriteCall(const CallObservation& call, proto::CallObservation& message) {
  for (const ObservedOutput& output : call.outputs) {
    proto::ObservedOutput& written = *message.add_outputs();
    written.set_kind(static_cast<proto::ObservedOutput::Kind>(output.kind));
    if (output.kind != ObservedOutput::Kind::kNone)
      WriteTensor(output.tensor, *written.mutable_tensor());
    written.mutable_row_lengths()->Assign(output.row_lengths.begin(), output.row_lengths.end());
    if (output.storage != ObservedOutput::kUnknownStorage) written.set_storage(output.storage);
  }
  for (const std::optional<ObservedTensor>& gradient : call.gradients) {
    proto::ObservedTensor& written = *message.add_gradients();
    if (gradient) WriteTensor(*gradient, written);
  }
  for (const ObservedTensor& storage : call.storages) WriteTensor(storage, *message.add_storages());
  if (call.failure) {
    proto::Failure& failure = *message.mutable_failure();
    failure.set_in_backward(call.failure->phase == Failure::Phase::kBackward);
    failure.set_message(call.failure->message);
    failure.set_trace(call.failure->trace);
  }
}

absl::StatusOr<ObservedOutput> ReadOutput(const proto::ObservedOutput& message) {
  if (!proto::ObservedOutput::Kind_IsValid(message.kind())) return Invalid("unknown output kind");
  ObservedOutput output{
      .kind = static_cast<ObservedOutput::Kind>(message.kind()),
      .row_lengths = {message.row_lengths().begin(), message.row_lengths().end()}};
  if (message.has_storage() && message.storage() >= 0) output.storage = message.storage();
  if (output.kind != ObservedOutput::Kind::kNone) {
    ASSIGN_OR_RETURN(output.tensor, ReadTensor(message.tensor()));
  }
  return output;
}

absl::StatusOr<CallObservation> ReadCall(const proto::CallObservation& message) {
  CallObservation call;
  for (const proto::ObservedOutput& output : message.outputs()) {
    ASSIGN_OR_RETURN(call.outputs.emplace_back(), ReadOutput(output));
  }
  for (const proto::ObservedTensor& gradient : message.gradients()) {
    call.gradients.emplace_back();
    if (gradient.dtype() == proto::DTYPE_UNSPECIFIED) continue;
    ASSIGN_OR_RETURN(call.gradients.back(), ReadTensor(gradient));
  }
  for (const proto::ObservedTensor& storage : message.storages()) {
    ASSIGN_OR_RETURN(call.storages.emplace_back(), ReadTensor(storage));
  }
  if (message.has_failure()) {
    const proto::Failure& failure = message.failure();
    call.failure = {failure.in_backward() ? Failure::Phase::kBackward : Failure::Phase::kForward,
                    failure.message(), failure.trace()};
  }
  return call;
}

}  // namespace

void ToProto(const Observation& observation, proto::Observation& message) {
  message.set_outcome(static_cast<proto::Observation::Outcome>(observation.outcome));
  message.set_detail(observation.detail);
  for (const std::string& name : observation.reached) message.add_reached(name);
  for (const CallObservation& call : observation.calls) WriteCall(call, *message.add_calls());
}

absl::StatusOr<Observation> FromProto(const proto::Observation& message) {
  if (!proto::Observation::Outcome_IsValid(message.outcome())) return Invalid("unknown outcome");
  Observation observation{.outcome = static_cast<Observation::Outcome>(message.outcome()),
                          .detail = message.detail(),
                          .reached = {message.reached().begin(), message.reached().end()}};
  for (const proto::CallObservation& call : message.calls()) {
    ASSIGN_OR_RETURN(observation.calls.emplace_back(), ReadCall(call));
  }
  return observation;
}

}  // namespace lockstep
