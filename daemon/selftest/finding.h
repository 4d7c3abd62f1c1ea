// What one step of the self-test found, and how findings are printed.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "daemon/base/clock.h"
#include "nlohmann/json_fwd.hpp"

namespace accelslice::selftest {

enum class Verdict { kOk, kSkipped, kWarning, kFailure };

struct Timing {
  Duration elapsed{};
  Duration deadline{};
};

struct Finding {
  std::string check;
  std::string subject;  // A backend, a model or a device's id; empty for the whole node.
  Verdict verdict = Verdict::kOk;
  std::string detail;
  std::optional<Timing> timing;  // Of a call to a driver.
};

// A failure that gives the cause, or else `success`. A call that needs more than half its deadline
// on an idle node is a warning.
Finding Judge(std::string check, std::string subject, const absl::Status& status,
              std::string success, std::optional<Timing> timing = std::nullopt);

int CountFailures(std::span<const Finding> findings);

// The table's lines, which are printed as the test goes.
std::string RenderHeading();
std::string RenderRow(const Finding& finding);

// An object with `passed` and `findings`, and with the fields of `more`.
std::string RenderJson(std::span<const Finding> findings);
std::string RenderJson(std::span<const Finding> findings, nlohmann::json more);

}  // namespace accelslice::selftest
