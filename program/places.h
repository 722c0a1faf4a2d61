#pragma once

#include <string>

#include "absl/strings/str_cat.h"

// How errors name the parts of a program that are not ops. CheckProgram starts a message with one
// of these and ": ", which is how the reader of a file finds the line.
namespace lockstep::place {

inline constexpr char kOutputs[] = "outputs";
inline constexpr char kOptions[] = "options";

inline std::string OfInput(const std::string& name) { return absl::StrCat("input '", name, "'"); }

inline std::string OfCustomOp(const std::string& name) {
  return absl::StrCat("custom op '", name, "'");
}

inline std::string OfCall(size_t index) { return absl::StrCat("call ", index + 1); }

inline std::string OfStorage(size_t call, const std::string& name) {
  return absl::StrCat(OfCall(call), ", storage '", name, "'");
}

inline std::string OfBinding(size_t call, const std::string& input) {
  return absl::StrCat(OfCall(call), ", ", OfInput(input));
}

}  // namespace lockstep::place
