#include "daemon/doctor/finding.h"

#include <array>

#include "absl/strings/str_format.h"
#include "daemon/base/printable.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

const char* Name(Verdict verdict) {
  constexpr std::array kNames = {"ok", "unknown", "warning", "failure"};
  return kNames.at(static_cast<size_t>(verdict));
}

}  // namespace

std::string RenderFindings(const Findings& findings) {
  constexpr char kRow[] = "%-15s  %-7s  %s\n";
  std::string text = absl::StrFormat(kRow, "CHECK", "RESULT", "FINDING");
  for (const Finding& finding : findings) {
    text += absl::StrFormat(kRow, finding.check, Name(finding.verdict), Printable(finding.detail));
    if (finding.advice.empty()) continue;
    text += absl::StrFormat(kRow, "", "", "-> " + Printable(finding.advice));
  }
  return text;
}

std::string RenderFindingsJson(const Findings& findings) {
  using Json = nlohmann::json;
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"check", finding.check},
                    {"result", Name(finding.verdict)},
                    {"detail", finding.detail},
                    {"advice", finding.advice}});
  }
  return Json{{"findings", list}}.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace accelslice
