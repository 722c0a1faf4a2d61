#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "program/status.h"

namespace lockstep::testing {

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches a failed Status or StatusOr whose message contains `text`.
MATCHER_P(FailsWith, text, "fails with a message containing '" + std::string(text) + "'") {
  const absl::Status& status = StatusOf(arg);
  *result_listener << status.ToString();
  return !status.ok() && std::string(status.message()).find(text) != std::string::npos;
}

}  // namespace lockstep::testing

#define ASSERT_OK(...) ASSERT_EQ(::lockstep::testing::StatusOf(__VA_ARGS__), absl::OkStatus())
#define EXPECT_OK(...) EXPECT_EQ(::lockstep::testing::StatusOf(__VA_ARGS__), absl::OkStatus())

#define LOCKSTEP_ASSERT_OK_AND_ASSIGN(holder, target, ...) \
  auto holder = (__VA_ARGS__);                             \
  ASSERT_OK(holder);                                       \
  target = *std::move(holder)
#define ASSERT_OK_AND_ASSIGN(target, ...) \
  LOCKSTEP_ASSERT_OK_AND_ASSIGN(LOCKSTEP_JOIN(lockstep_result_, __COUNTER__), target, __VA_ARGS__)
