#pragma once

#include "daemon/doctor/finding.h"
#include "gmock/gmock.h"

namespace accelslice {

MATCHER_P2(Is, verdict, phrase, "") {
  *result_listener << RenderFindings({arg});
  return arg.verdict == verdict && arg.detail.find(phrase) != std::string::npos &&
         arg.advice.empty() == (verdict == Verdict::kOk);
}

}  // namespace accelslice
