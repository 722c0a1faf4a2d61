#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "program/observation.h"
#include "program/program.h"

// Turns a program's data into elements and bytes. Both sides of a comparison start from these.
namespace lockstep {

// The storage before the call, as a flat tensor whose values are exact in its dtype.
ObservedTensor InitialElements(const Storage& storage);

// The same as little-endian bytes.
std::string InitialBytes(const Storage& storage);

// Little-endian bytes of contiguous elements as a flat tensor, and back.
ObservedTensor DecodeElements(DType dtype, const void* bytes, int64_t count);
std::string EncodeElements(const ObservedTensor& tensor);

// The nearest value of a floating dtype, ties to even. For data only, not for any op's arithmetic.
double NearestRepresentable(double value, DType dtype);

// Element i (row-major) of output k gets the cotangent pattern[(i + k * kCotangentShift) % size].
// Every entry is exact in every floating dtype.
std::vector<double> CotangentPattern(const Call& call);
inline constexpr int64_t kCotangentShift = 7;

}  // namespace lockstep
