#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define RETURN_IF_ERROR(expression)                                           \
  do {                                                                        \
    if (absl::Status lockstep_status = (expression); !lockstep_status.ok()) { \
      return lockstep_status;                                                 \
    }                                                                         \
  } while (false)

#define LOCKSTEP_JOIN_TOKENS(a, b) a##b
#define LOCKSTEP_JOIN(a, b) LOCKSTEP_JOIN_TOKENS(a, b)
#define LOCKSTEP_ASSIGN_OR_RETURN(holder, target, ...) \
  auto holder = (__VA_ARGS__);                         \
  if (!holder.ok()) return std::move(holder).status(); \
  target = *std::move(holder)

#define ASSIGN_OR_RETURN(target, ...) \
  LOCKSTEP_ASSIGN_OR_RETURN(LOCKSTEP_JOIN(lockstep_result_, __COUNTER__), target, __VA_ARGS__)

namespace lockstep {

// The user's input or the program is at fault.
template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Lockstep itself is at fault.
template <typename... Parts>
absl::Status Internal(const Parts&... parts) {
  return absl::InternalError(absl::StrCat(parts...));
}

// The machine lacks something, or a file or process failed.
template <typename... Parts>
absl::Status Unavailable(const Parts&... parts) {
  return absl::UnavailableError(absl::StrCat(parts...));
}

inline absl::Status WithContext(const absl::Status& status, absl::string_view context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace lockstep
