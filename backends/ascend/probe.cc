#include "backends/ascend/probe.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "absl/strings/str_format.h"

namespace accelslice::ascend {
namespace {

// A chip's health and an event's severity share one scale.
constexpr uint32_t kMinor = 1;
constexpr uint32_t kMajor = 2;
constexpr uint32_t kAbsent = 0xffffffff;
constexpr int kFaultEvent = 0;
constexpr uint8_t kRecovered = 0;

// The driver rates these faults below "major", yet Huawei takes the chip out of service for them.
struct Remedy {
  const char* text;
  std::span<const uint32_t> codes;
};
constexpr uint32_t kIsolate[] = {0x80818C00};
constexpr uint32_t kReset[] = {0x80F78009, 0x81AF8004, 0x81B38009};
constexpr uint32_t kResetWhenIdle[] = {0x8C044E00, 0x8C064E00, 0x8C084E00, 0x8C0A4E00,
                                       0x8C0C4E00, 0x8C0E4E00, 0x8C104E00, 0x8C124E00,
                                       0x8C17A005, 0x8C19A005, 0x8C1DA005, 0x8C464E00};
constexpr Remedy kRemedies[] = {{"keep the chip out of use", kIsolate},
                                {"reset the chip", kReset},
                                {"reset the chip once it is idle", kResetWhenIdle}};

constexpr int kAiCoreUtilization = 2;
constexpr int kNoTemperature = -275;

// The code of each logic id's latest serious event that no check has seen, or 0. It is global
// because the library's callback carries no pointer, and atomic because any thread may run it.
std::array<std::atomic<uint32_t>, 256> unseen_faults;

// Null if the fault's level says all.
const char* RemedyFor(uint32_t code) {
  for (const auto& [text, codes] : kRemedies) {
    if (std::ranges::count(codes, code) > 0) return text;
  }
  return nullptr;
}

void OnEvent(Event* event) {
  const bool serious = event->severity >= kMajor || RemedyFor(event->code) != nullptr;
  if (event->type == kFaultEvent && serious && event->assertion != kRecovered &&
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

std::vector<uint32_t> ActiveFaults(const Dcmi& dcmi, const Chip& chip) {
  constexpr int kMostFaults = 128;
  std::vector<uint32_t> codes(kMostFaults);
  int count = 0;
  if (!dcmi.fault_codes(chip.address, &count, codes.data(), kMostFaults).ok()) return {};
  codes.resize(std::clamp(count, 0, kMostFaults));
  return codes;
}

std::string DescribeAlarm(const Dcmi& dcmi, const Chip& chip, uint32_t level,
                          std::span<const uint32_t> codes) {
  std::string text = level == kMinor   ? "minor alarm"
                     : level == kMajor ? "major alarm"
                                       : "critical alarm";
  constexpr size_t kMostShown = 4;
  for (size_t i = 0; i < std::min(codes.size(), kMostShown); ++i) {
    absl::StrAppend(&text, i == 0 ? ": " : ", ", DescribeFault(dcmi, chip, codes[i]));
  }
  if (codes.size() > kMostShown)
    absl::StrAppend(&text, " and ", codes.size() - kMostShown, " more");
  return text;
}

}  // namespace

absl::Status WatchFaults(const Dcmi& dcmi) {
  constexpr ChipAddress kAllChips = {-1, -1};
  return dcmi.subscribe(kAllChips, EventFilter{}, OnEvent);
}

Health CheckHealth(const Dcmi& dcmi, const Chip& chip, std::vector<Problem>& problems) {
  uint32_t level = 0;
  if (const absl::Status status = dcmi.health(chip.address, &level); !status.ok()) {
    const std::string reason(status.message());
    return absl::IsUnavailable(status) ? Health::Unhealthy(reason) : Health::Unknown(reason);
  }
  const uint32_t event = unseen_faults[chip.logic_id % unseen_faults.size()].exchange(0);
  if (level == kAbsent) return Health::Unhealthy("the driver has lost the chip");
  // A mere notice raises no alarm, so the codes are read at any level.
  const std::vector<uint32_t> codes = ActiveFaults(dcmi, chip);
  if (level >= kMajor) return Health::Unhealthy(DescribeAlarm(dcmi, chip, level, codes));
  for (const uint32_t code : codes) {
    if (const char* remedy = RemedyFor(code)) {
      return Health::Unhealthy(
          absl::StrCat("fault ", DescribeFault(dcmi, chip, code), "; ", remedy));
    }
  }
  if (event != 0) return Health::Unhealthy("fault event " + DescribeFault(dcmi, chip, event));
  if (level == kMinor) {
    problems.push_back(Problem::OfServedCard(
        chip.device.pci_address,
        absl::StrCat(chip.device.id.str(), " has a ", DescribeAlarm(dcmi, chip, level, codes))));
  }
  return {};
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
  const absl::Status power = FactsOf(chip.family).power_by_card
                                 ? dcmi.card_deciwatts(at.card, &deciwatts)
                                 : dcmi.chip_deciwatts(at, &deciwatts);
  if (power.ok() && deciwatts >= 0) readings.power_watts = deciwatts / 10.0;
  return readings;
}

std::optional<std::map<int, Consumption>> ReadProcesses(const Dcmi& dcmi, const Chip& chip) {
  const absl::StatusOr<std::vector<ProcessMemory>> processes = dcmi.Processes(chip.address);
  if (!processes.ok()) return std::nullopt;
  std::map<int, Consumption> by_pid;
  for (const auto& [pid, bytes] : *processes) by_pid[pid].memory_used = Mebibytes::FromBytes(bytes);
  return by_pid;
}

}  // namespace accelslice::ascend
