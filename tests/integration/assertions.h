// Assertions on results that may be errors, and on values that take time to come.
#pragma once

#include <stdexcept>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/sim/kubelet/await.h"
#include "tests/unit/status_matchers.h"

// Reads `value` again and again until it matches; the test ends if it never does.
#define ASSERT_EVENTUALLY(value, matcher)                                          \
  do {                                                                             \
    if (Await(#value, [&] { return testing::Value(value, matcher); }).ok()) break; \
    ASSERT_THAT(value, matcher);                                                   \
  } while (false)

namespace accelslice::sim {

// Ends the test with the error, which GoogleTest catches and reports.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

}  // namespace accelslice::sim
