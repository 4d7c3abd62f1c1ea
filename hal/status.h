// Propagation of absl::Status, and the context that an error gains on its way up.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ACCELSLICE_PASTE(a, b) a##b
#define ACCELSLICE_ASSIGN(line, target, expression)                                           \
  auto ACCELSLICE_PASTE(result_, line) = (expression);                                        \
  if (!ACCELSLICE_PASTE(result_, line).ok()) return ACCELSLICE_PASTE(result_, line).status(); \
  target = *std::move(ACCELSLICE_PASTE(result_, line))
#define ASSIGN_OR_RETURN(target, expression) ACCELSLICE_ASSIGN(__LINE__, target, expression)
// NOLINTEND(bugprone-macro-parentheses)

namespace accelslice {

// Returns `status` with "context: " before its message. OK stays OK.
inline absl::Status Annotate(const absl::Status& status, absl::string_view context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

template <typename T>
absl::StatusOr<T> Annotate(absl::StatusOr<T> result, absl::string_view context) {
  if (result.ok()) return result;
  return Annotate(result.status(), context);
}

}  // namespace accelslice
