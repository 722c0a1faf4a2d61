// Any bytes as a program file: they are refused, or give a program that reads back as it is
// printed.

#include <cstdlib>

#include "program/io.h"
#include "program/listing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);
  for (const auto& program : {lockstep::ParseProgram(bytes), lockstep::DeserializeProgram(bytes)}) {
    if (!program.ok()) continue;
    lockstep::Listing(*program);
    const std::string text = lockstep::ProgramText(*program);
    const auto again = lockstep::ParseProgram(text);
    if (!again.ok() || lockstep::ProgramText(*again) != text) std::abort();
  }
  return 0;
}
