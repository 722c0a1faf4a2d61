#pragma once

#include "program/dtype.h"
#include "program/proto/program.pb.h"
#include "program/status.h"

namespace lockstep {

inline proto::DType ToProto(DType dtype) {
  return static_cast<proto::DType>(static_cast<int>(dtype) + 1);
}

inline absl::StatusOr<DType> FromProto(proto::DType dtype) {
  if (dtype == proto::DTYPE_UNSPECIFIED || !proto::DType_IsValid(dtype)) {
    return Invalid("the dtype is missing or unknown");
  }
  return static_cast<DType>(dtype - 1);
}

}  // namespace lockstep
