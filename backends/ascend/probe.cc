#include "backends/ascend/probe.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "absl/strings/str_format.h"
#include "hal/card_checks.h"

namespace accelslice::ascend {
namespace {

// A chip's health and an event's severity share one scale.
constexpr uint32_t kMinor = 1;
constexpr uint32_t kMajor = 2;
constexpr uint32_t kAbsent = 0xffffffff;
constexpr int kFaultEvent = 0;
constexpr uint8_t kRecovered = 0;

constexpr int kAiCoreUtilization = 2;
constexpr int kNoTemperature = -275;

// The code of each logic id's latest serious event that no check has seen, or 0. It is global
// because the library's callback carries no pointer, and atomic because any thread may run it.
std::array<std::atomic<uint32_t>, 256> unseen_faults;

void OnEvent(Event* event) {
  if (event->type == kFaultEvent && event->severity >= kMajor && event->assertion != kRecovered &&
      event->logic_id < unseen_faults.size()) {
    unseen_faults[event->logic_id] = event->code;
  }
}

std::string DescribeFault(const Dcmi& dcmi, const Chip& chip, uint32_t code) {
  char text[256] = {};
  if (!dcmi.fault_text(chip.address, code, text, sizeof text).ok()) {
    return absl::StrFormat("0x%08X", code);
  }
  return absl::StrFormat("0x%08X (%s)", code, TextOf(text));
}

std::string DescribeAlarm(const Dcmi& dcmi, const Chip& chip, uint32_t level) {
  std::string text = level == kMinor   ? "minor alarm"
                     : level == kMajor ? "major alarm"
                                       : "critical alarm";
  std::array<uint32_t, 128> codes = {};
  int count = 0;
  if (!dcmi.fault_codes(chip.address, &count, codes.data(), codes.size()).ok()) return text;
  constexpr int kMostShown = 4;
  for (int i = 0; i < std::min(count, kMostShown); ++i) {
    absl::StrAppend(&text, i == 0 ? ": " : ", ", DescribeFault(dcmi, chip, codes[i]));
  }
  if (count > kMostShown) absl::StrAppend(&text, " and ", count - kMostShown, " more");
  return text;
}

}  // namespace

absl::Status WatchFaults(const Dcmi& dcmi) {
  constexpr ChipAddress kAllChips = {-1, -1};
  return dcmi.subscribe(kAllChips, EventFilter{}, OnEvent);
}

Health CheckHealth(const HostRoot& root, const Dcmi& dcmi, const Chip& chip,
                   std::vector<Problem>& problems) {
  const uint32_t event = unseen_faults[chip.logic_id % unseen_faults.size()].exchange(0);
  uint32_t level = 0;
  if (const absl::Status status = dcmi.health(chip.address, &level); !status.ok()) {
    const std::string reason(status.message());
    return absl::IsUnavailable(status) ? Health::Unhealthy(reason) : Health::Unknown(reason);
  }
  if (level == kAbsent) return Health::Unhealthy("the driver has lost the chip");
  if (level >= kMajor) return Health::Unhealthy(DescribeAlarm(dcmi, chip, level));
  if (event != 0) return Health::Unhealthy("fault event " + DescribeFault(dcmi, chip, event));
  if (level == kMinor) {
    problems.emplace_back(
        absl::StrCat(chip.device.id.str(), " has a ", DescribeAlarm(dcmi, chip, level)));
  }
  return CheckNodes(root, chip.device);
}

Readings ReadSensors(const Dcmi& dcmi, const Chip& chip) {
  const ChipAddress at = chip.address;
  Readings readings;
  if (const auto memory = dcmi.MemoryMib(at); memory.ok()) {
    readings.memory_used = Mebibytes(static_cast<int64_t>(memory->second));
  }
  if (uint32_t percent = 0;
      dcmi.utilization(at, kAiCoreUtilization, &percent).ok() && percent <= 100) {
    readings.utilization_percent = percent;
  }
  if (int celsius = 0; dcmi.temperature(at, &celsius).ok() && celsius != kNoTemperature) {
    readings.temperature_celsius = celsius;
  }
  int deciwatts = 0;
  const absl::Status power = chip.family == Family::k310P ? dcmi.card_deciwatts(at.card, &deciwatts)
                                                          : dcmi.chip_deciwatts(at, &deciwatts);
  if (power.ok() && deciwatts >= 0) readings.power_watts = deciwatts / 10.0;
  return readings;
}

}  // namespace accelslice::ascend
