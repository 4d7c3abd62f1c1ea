#include "backends/hip/probe.h"

#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "hal/runtime_power.h"
#include "hal/status.h"

namespace accelslice::hip {
namespace {

Health Resetting(const absl::Status& sign) {
  return Health::Unhealthy(absl::StrCat("a GPU reset is under way: ", sign.message()));
}

// During a reset amdgpu refuses these files with EPERM or, in later kernels, EBUSY.
bool Refused(const absl::Status& status) {
  return absl::IsPermissionDenied(status) || absl::IsFailedPrecondition(status);
}

// Reads a card's sensors, and remembers whether the driver refused one.
class Sensors {
 public:
  Sensors(const HostRoot& root, const PciAddress& card, std::vector<Problem>& problems)
      : root_(root), card_(card), problems_(problems) {}

  // The driver's own count, which it gives without asking the card.
  std::optional<Mebibytes> MemoryUsed() {
    const std::optional<double> used = Value(card_.SysfsPath("mem_info_vram_used"), 1);
    if (used.value_or(-1) < 0) return std::nullopt;
    return Mebibytes::FromBytes(static_cast<uint64_t>(*used));
  }

  Readings Read() {
    Readings readings;
    NoteRefusal(root_.Read(card_.SysfsPath("unique_id")).status());
    readings.utilization_percent = Value(card_.SysfsPath("gpu_busy_percent"), 1);
    readings.memory_used = MemoryUsed();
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

// The hardware block whose errors a RAS file counts, if it counts any. With ACA, the error
// reporting of the MI300 family, "umc_err_count" is called "aca_umc".
std::optional<absl::string_view> CountedBlock(absl::string_view file) {
  if (absl::ConsumeSuffix(&file, "_err_count") || absl::ConsumePrefix(&file, "aca_")) return file;
  return std::nullopt;
}

// kAborted during a reset.
absl::StatusOr<Health> CheckErrorCount(const HostRoot& root, const std::string& path,
                                       absl::string_view block) {
  ASSIGN_OR_RETURN(const std::string text, root.Read(path));
  if (text == "Query currently inaccessible") {
    return absl::AbortedError("its RAS counters are inaccessible");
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
Probe CheckRas(const HostRoot& root, const PciAddress& card, std::vector<Problem>& problems) {
  Probe probe{.has_error_counters = false};
  for (const std::string& name :
       root.List(card.SysfsPath("ras")).value_or(std::vector<std::string>())) {
    const std::optional<absl::string_view> block = CountedBlock(name);
    if (!block && name != "gpu_vram_bad_pages") continue;
    const std::string path = card.SysfsPath("ras/" + name);
    const absl::StatusOr<Health> verdict =
        block ? CheckErrorCount(root, path, *block) : CheckBadPages(root, path);
    if (absl::IsAborted(verdict.status())) return {Resetting(verdict.status())};
    // EINVAL comes from a block that has the file but cannot be queried on this chip.
    if (absl::IsInvalidArgument(verdict.status())) continue;
    if (block) probe.has_error_counters = true;
    if (!verdict.ok()) {
      probe.health = Health::Unknown(problems.emplace_back(verdict.status().message()).text);
    } else if (!verdict->healthy()) {
      probe.health = *verdict;
      break;
    }
  }
  return probe;
}

}  // namespace

Probe ProbeCard(const HostRoot& root, const PciAddress& card, std::optional<Probe> earlier,
                std::vector<Problem>& problems) {
  Sensors sensors(root, card, problems);
  if (IsAsleep(root, card)) {
    return {.readings = {.memory_used = sensors.MemoryUsed()}, .asleep = true};
  }
  if (earlier) {
    earlier->readings.memory_used = sensors.MemoryUsed();
    return *earlier;
  }
  const Readings readings = sensors.Read();
  if (!sensors.refusal().ok()) {
    // It may have powered down meanwhile, and later kernels then refuse as they do in a reset.
    if (IsAsleep(root, card)) return {.readings = readings, .asleep = true};
    return {Resetting(sensors.refusal()), readings};
  }
  Probe probe = CheckRas(root, card, problems);
  probe.readings = readings;
  return probe;
}

}  // namespace accelslice::hip
