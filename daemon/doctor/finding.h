// What one of the doctor's checks found, and how findings are printed.
#pragma once

#include <string>
#include <vector>

namespace accelslice {

enum class Verdict { kOk, kUnknown, kWarning, kFailure };

struct Finding {
  std::string check;
  Verdict verdict = Verdict::kOk;
  std::string detail;
  std::string advice;  // What to do; empty only if all is well.
};

using Findings = std::vector<Finding>;

std::string RenderFindings(const Findings& findings);
std::string RenderFindingsJson(const Findings& findings);

}  // namespace accelslice
