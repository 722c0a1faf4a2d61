#pragma once

#include <cstdint>
#include <vector>

#include "compiled/cuda/backend/graph/tensor_type.h"

namespace lockstep::cuda::prim {

// One element as memory holds it, zero-extended.
using Bits = uint64_t;

// These convert as kConvert does: floats truncate towards zero, and integers wrap.
Bits BitsFromDouble(DType dtype, double value);
Bits BitsFromInt(DType dtype, int64_t value);
double BitsToDouble(DType dtype, Bits bits);
int64_t BitsToInt(DType dtype, Bits bits);
Bits ConvertBits(DType from, DType to, Bits bits);

struct HostTensor {
  TensorType type;
  std::vector<uint8_t> bytes;

  static HostTensor Zeros(TensorType type);
  static HostTensor FromDoubles(TensorType type, const std::vector<double>& values);
  static HostTensor FromInts(TensorType type, const std::vector<int64_t>& values);

  Bits Get(int64_t index) const;
  void Set(int64_t index, Bits bits);
  std::vector<double> ToDoubles() const;
  std::vector<int64_t> ToInts() const;

  bool operator==(const HostTensor&) const = default;
};

}  // namespace lockstep::cuda::prim
