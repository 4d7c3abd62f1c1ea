#include "daemon/selftest/finding.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "daemon/base/printable.h"
#include "nlohmann/json.hpp"

namespace accelslice::selftest {
namespace {

constexpr char kRow[] = "%-9s  %-7s  %15s  %s\n";

const char* Name(Verdict verdict) {
  constexpr std::array kNames = {"ok", "skipped", "warning", "failure"};
  return kNames.at(static_cast<size_t>(verdict));
}

double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace

Finding Judge(std::string check, std::string subject, const absl::Status& status,
              std::string success, std::optional<Timing> timing) {
  Finding finding = {std::move(check), std::move(subject), Verdict::kOk, std::move(success),
                     timing};
  if (!status.ok()) {
    finding.verdict = Verdict::kFailure;
    finding.detail = std::string(status.message());
  } else if (timing && timing->elapsed > timing->deadline / 2) {
    finding.verdict = Verdict::kWarning;
    finding.detail += ", but took over half of the daemon's deadline";
  }
  return finding;
}

int CountFailures(std::span<const Finding> findings) {
  return static_cast<int>(std::ranges::count(findings, Verdict::kFailure, &Finding::verdict));
}

std::string RenderHeading() { return absl::StrFormat(kRow, "CHECK", "RESULT", "TIME", "FINDING"); }

std::string RenderRow(const Finding& finding) {
  const std::string time =
      finding.timing ? absl::StrFormat("%.3f of %2.0f s", Seconds(finding.timing->elapsed),
                                       Seconds(finding.timing->deadline))
                     : "";
  const std::string subject = finding.subject.empty() ? "" : finding.subject + ": ";
  return absl::StrFormat(kRow, finding.check, Name(finding.verdict), time,
                         Printable(subject + finding.detail));
}

std::string RenderJson(std::span<const Finding> findings) {
  return RenderJson(findings, nlohmann::json::object());
}

std::string RenderJson(std::span<const Finding> findings, nlohmann::json more) {
  nlohmann::json list = nlohmann::json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"check", finding.check},
                    {"subject", finding.subject},
                    {"result", Name(finding.verdict)},
                    {"detail", finding.detail}});
    if (!finding.timing) continue;
    list.back()["seconds"] = Seconds(finding.timing->elapsed);
    list.back()["deadlineSeconds"] = Seconds(finding.timing->deadline);
  }
  more["passed"] = CountFailures(findings) == 0;
  more["findings"] = std::move(list);
  return more.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace accelslice::selftest
