// Matchers for absl::Status and absl::StatusOr, which Debian 12's Abseil lacks.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace accelslice {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches an error whose message contains `text`.
MATCHER_P(FailsWith, text, "") {
  *result_listener << StatusOf(arg).ToString();
  return !arg.ok() && std::string(StatusOf(arg).message()).find(text) != std::string::npos;
}

}  // namespace accelslice

#define EXPECT_OK(result) EXPECT_EQ(::accelslice::StatusOf(result), absl::OkStatus())
#define ASSERT_OK(result) ASSERT_EQ(::accelslice::StatusOf(result), absl::OkStatus())
