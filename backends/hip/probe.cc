#include "backends/hip/probe.h"

#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "hal/status.h"

namespace accelslice::hip {
namespace {

constexpr char kResetting[] = "a GPU reset is under way: ";

// During a reset amdgpu refuses these files with EPERM or, in later kernels, EBUSY.
bool Refused(const absl::Status& status) {
  return absl::IsPermissionDenied(status) || absl::IsFailedPrecondition(status);
}

// An idle card that has powered down refuses its sensors just as one in reset does.
bool PoweredDown(const HostRoot& root, const PciAddress& card) {
  const std::string state = root.Read(card.SysfsPath("power/runtime_status")).value_or("");
  return state == "suspending" || state == "suspended" || state == "resuming";
}

// Reads a card's sensors, and remembers whether the driver refused one.
class Sensors {
 public:
  Sensors(const HostRoot& root, const PciAddress& card, std::vector<Problem>& problems)
      : root_(root), card_(card), problems_(problems) {}

  Readings Read() {
    Readings readings;
    NoteRefusal(root_.Read(card_.SysfsPath("unique_id")).status());
    readings.utilization_percent = Value(card_.SysfsPath("gpu_busy_percent"), 1);
    if (const auto used = Value(card_.SysfsPath("mem_info_vram_used"), 1); used >= 0) {
      readings.memory_used = Mebibytes::FromBytes(static_cast<uint64_t>(*used));
    }
    const auto monitors = root_.List(card_.SysfsPath("hwmon"), "hwmon");
    if (!monitors.ok() || monitors->empty()) return readings;

    const std::string hwmon = card_.SysfsPath("hwmon/" + monitors->front());
    readings.temperature_celsius = Temperature(hwmon);
    readings.power_watts = Value(hwmon + "/power1_average", 1e6);
    if (!readings.power_watts) readings.power_watts = Value(hwmon + "/power1_input", 1e6);
    return readings;
  }

  const absl::Status& refusal() const { return refusal_; }

 private:
  void NoteRefusal(const absl::Status& status) {
    if (Refused(status)) refusal_.Update(status);
  }

  std::optional<double> Value(const std::string& path, double per_unit) {
    const absl::StatusOr<int64_t> number = root_.ReadNumber(path);
    if (number.ok()) return static_cast<double>(*number) / per_unit;
    NoteRefusal(number.status());
    if (absl::IsDataLoss(number.status())) problems_.emplace_back(number.status().message());
    return std::nullopt;
  }

  // The junction is the hottest spot and the one that throttles. Old chips have only the edge.
  std::optional<double> Temperature(const std::string& hwmon) {
    std::string edge = hwmon + "/temp1";  // Old kernels have no labels.
    for (int channel = 1; channel <= 3; ++channel) {
      const std::string sensor = absl::StrCat(hwmon, "/temp", channel);
      const std::string label = root_.Read(sensor + "_label").value_or("");
      if (label == "junction") return Value(sensor + "_input", 1e3);
      if (label == "edge") edge = sensor;
    }
    return Value(edge + "_input", 1e3);
  }

  const HostRoot& root_;
  const PciAddress& card_;
  std::vector<Problem>& problems_;
  absl::Status refusal_;
};

absl::StatusOr<Health> CheckErrorCount(const HostRoot& root, const std::string& path,
                                       absl::string_view block) {
  ASSIGN_OR_RETURN(const std::string text, root.Read(path));
  if (text == "Query currently inaccessible") {
    return Health::Unhealthy(absl::StrCat(kResetting, "its RAS counters are inaccessible"));
  }
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    uint64_t count = 0;
    if (!absl::ConsumePrefix(&line, "ue:") || !absl::SimpleAtoi(line, &count)) continue;
    if (count == 0) return Health();
    return Health::Unhealthy(
        absl::StrCat(count, " uncorrectable RAS error", count == 1 ? "" : "s", " in ", block));
  }
  return absl::DataLossError(
      absl::StrCat(root.Path(path), " holds ", Excerpt(text), ", not error counts"));
}

absl::StatusOr<Health> CheckBadPages(const HostRoot& root, const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, root.Read(path));
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    if (absl::EndsWith(line, ": F")) {
      return Health::Unhealthy(
          absl::StrCat("bad VRAM page ", line.substr(0, line.find(' ')), " could not be reserved"));
    }
    if (!absl::EndsWith(line, ": R") && !absl::EndsWith(line, ": P")) {
      return absl::DataLossError(absl::StrCat(root.Path(path), " has a bad line ", Excerpt(line)));
    }
  }
  return Health();
}

// A file that cannot be read makes the health unknown, unless another shows a fault.
Health CheckRas(const HostRoot& root, const PciAddress& card, std::vector<Problem>& problems) {
  Health health;
  for (const std::string& name :
       root.List(card.SysfsPath("ras")).value_or(std::vector<std::string>())) {
    const std::string path = card.SysfsPath("ras/" + name);
    absl::StatusOr<Health> verdict = Health();
    if (absl::string_view block = name; absl::ConsumeSuffix(&block, "_err_count")) {
      verdict = CheckErrorCount(root, path, block);
    } else if (name == "gpu_vram_bad_pages") {
      verdict = CheckBadPages(root, path);
    }
    // EINVAL comes from a block that has the file but cannot be queried on this chip.
    if (absl::IsInvalidArgument(verdict.status())) continue;
    if (!verdict.ok()) {
      health = Health::Unknown(problems.emplace_back(verdict.status().message()).text);
    } else if (!verdict->healthy()) {
      return *verdict;
    }
  }
  return health;
}

}  // namespace

Probe ProbeCard(const HostRoot& root, const PciAddress& card, std::vector<Problem>& problems) {
  Sensors sensors(root, card, problems);
  const Readings readings = sensors.Read();
  if (!sensors.refusal().ok() && !PoweredDown(root, card)) {
    return {Health::Unhealthy(absl::StrCat(kResetting, sensors.refusal().message())), readings};
  }
  return {CheckRas(root, card, problems), readings};
}

}  // namespace accelslice::hip
