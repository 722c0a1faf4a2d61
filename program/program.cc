#include "program/program.h"

#include <algorithm>
#include <bit>

namespace lockstep {
namespace {

bool SameBits(double a, double b) {
  return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b);
}

}  // namespace

bool Op::operator==(const Op& other) const {
  return name == other.name && results == other.results && args == other.args &&
         regions == other.regions;
}

bool Data::operator==(const Data& other) const {
  const bool same_bytes = bytes == other.bytes || (bytes && other.bytes && *bytes == *other.bytes);
  return same_bytes && ints == other.ints && seed == other.seed &&
         distribution == other.distribution && low == other.low && high == other.high &&
         std::equal(reals.begin(), reals.end(), other.reals.begin(), other.reals.end(), SameBits);
}

int Call::StorageIndex(const std::string& name) const {
  for (size_t i = 0; i < storages.size(); ++i) {
    if (storages[i].name == name) return static_cast<int>(i);
  }
  return -1;
}

const CustomOp* Program::FindCustomOp(const std::string& op_name) const {
  for (const CustomOp& custom : custom_ops) {
    if (custom.name == op_name) return &custom;
  }
  return nullptr;
}

}  // namespace lockstep
