#include "backends/intel/driver.h"

#include <sys/stat.h>

#include <utility>

#include "backends/intel/names.h"
#include "backends/intel/sriov.h"
#include "hal/card_checks.h"
#include "hal/runtime_power.h"
#include "hal/status.h"

namespace accelslice::intel {
namespace {

constexpr int kVendorId = 0x8086;
constexpr int kDisplayClass = 0x03;

absl::Status CheckSplit(const Device& device, const Slice& slice) {
  const int64_t count = slice.attributes.Number(kFunctions);
  if (count > 0 && slice.partition == SplitName(count)) return absl::OkStatus();
  return UnknownPartition(device, slice);
}

// The kernel makes this link anew, with a new inode, whenever it binds a driver to the card.
ino_t ReadBinding(const HostRoot& root, const PciAddress& card) {
  struct stat link = {};
  return lstat(root.Path(card.SysfsPath("driver")).c_str(), &link) == 0 ? link.st_ino : 0;
}

}  // namespace

IntelDriver::IntelDriver(const HostRoot& root, NodeOpener open, std::function<Instant()> clock)
    : root_(root),
      clock_(std::move(clock)),
      bus_(root),
      probes_(std::bind_front(ExamineCard, root, std::move(open))),
      meter_(root) {}

absl::StatusOr<ScanResult> IntelDriver::Scan() {
  ListCards();
  std::map<PciAddress, Visit> visits;
  for (const auto& [card, history] : cards_) visits[card] = PlanVisit(card, history);
  auto answers = probes_.Run(visits);

  ScanResult scan;
  for (auto& [card, history] : cards_) {
    auto answer = answers.extract(card);
    absl::StatusOr<Findings> findings = answer ? std::move(answer.mapped()) : Silence(card);
    if (!findings.ok()) {
      scan.problems.emplace_back(findings.status().message(), card);
      continue;
    }
    if (answer) {
      history.Merge(visits.at(card), *findings, clock_());
    } else {
      history.left_alone_since.reset();
    }
    history.KeepSize(findings->device);
    scan.devices.push_back(std::move(findings->device));
    scan.problems.insert(scan.problems.end(), findings->problems.begin(), findings->problems.end());
  }
  MeasureConsumption(scan.devices);
  return scan;
}

absl::Status IntelDriver::CreatePartition(const Device& device, const Slice& slice) {
  RETURN_IF_ERROR(CheckSplit(device, slice));
  return Sriov(root_, device.pci_address).Split(slice);
}

absl::Status IntelDriver::DestroyPartition(const Device& device, const Slice& slice) {
  RETURN_IF_ERROR(CheckSplit(device, slice));
  return Sriov(root_, device.pci_address).Join(slice);
}

void IntelDriver::ListCards() {
  std::map<PciAddress, History> present;
  for (const PciFunction& function : bus_.Functions(kVendorId)) {
    const PciAddress& card = function.address;
    // A virtual function is part of its card's partition.
    if (function.class_code >> 16 != kDisplayClass || root_.LinkName(card.SysfsPath("physfn")).ok())
      continue;
    History& history = present[card] = {.binding = ReadBinding(root_, card)};
    if (cards_[card].binding == history.binding) history = std::move(cards_[card]);
    history.asleep = IsAsleep(root_, card);
  }
  cards_ = std::move(present);
}

Visit IntelDriver::PlanVisit(const PciAddress& card, const History& history) const {
  const std::optional<Instant>& since = history.left_alone_since;
  const bool resting = history.asleep || (since && IsFallingAsleep(root_, card, clock_() - *since));
  // Only the card itself can tell that it is no longer wedged.
  return {.spare = resting && !history.wedged, .queried_memory = history.queried_memory};
}

absl::StatusOr<Findings> IntelDriver::Silence(const PciAddress& card) const {
  ASSIGN_OR_RETURN(Device device, IdentifyCard(root_, card));
  device.device_nodes = DrmNodes(root_, card.SysfsPath());
  device.unsliceable = "it has not given its memory size";
  device.health = Health::Unknown("its driver does not answer");
  return Findings{std::move(device)};
}

void IntelDriver::MeasureConsumption(std::vector<Device>& devices) {
  std::vector<Device*> awake;
  for (Device& device : devices) {
    // A card whose health is unknown has not told of its functions, and may be hanging.
    if (!cards_.at(device.pci_address).asleep && device.health.state != Health::State::kUnknown) {
      awake.push_back(&device);
    }
  }
  meter_.Measure(awake, clock_());
  for (const Device* device : awake) {
    History& history = cards_.at(device->pci_address);
    if (history.consumption != device->consumption_by_process) history.left_alone_since.reset();
    history.consumption = device->consumption_by_process;
  }
}

void IntelDriver::History::Merge(const Visit& visit, Findings& findings, Instant now) {
  Device& device = findings.device;
  wedged = findings.wedged;
  queried_memory = findings.queried_memory;
  if (!visit.spare) {
    if (findings.microjoules) device.readings.power_watts = Watts({now, *findings.microjoules});
    left_alone_since = now;
    readings = device.readings;
  } else if (asleep) {
    left_alone_since.reset();
  } else {
    device.readings = readings;
  }
}

// A card that hangs no longer gives its size, which its slices are counted against.
void IntelDriver::History::KeepSize(Device& device) {
  if (device.nominal_gib > 0 || device.integrated) {
    sized = device;
  } else if (sized) {
    device.memory = sized->memory;
    device.nominal_gib = sized->nominal_gib;
    device.integrated = sized->integrated;
    device.attributes = sized->attributes;
    device.unsliceable = sized->unsliceable;
  }
}

std::optional<double> IntelDriver::History::Watts(EnergySample sample) {
  const EnergySample before = std::exchange(energy, sample).value_or(sample);
  if (sample.microjoules <= before.microjoules) return std::nullopt;
  return static_cast<double>(sample.microjoules - before.microjoules) /
         std::chrono::duration<double, std::micro>(sample.time - before.time).count();
}

}  // namespace accelslice::intel
