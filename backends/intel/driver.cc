#include "backends/intel/driver.h"

#include <utility>
#include <vector>

#include "backends/intel/names.h"
#include "backends/intel/sriov.h"
#include "hal/card_checks.h"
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

}  // namespace

IntelDriver::IntelDriver(const HostRoot& root, NodeOpener open)
    : root_(root), bus_(root), probes_([root, open = std::move(open)](const PciAddress& card) {
        return ExamineCard(root, open, card);
      }) {}

absl::StatusOr<ScanResult> IntelDriver::Scan() {
  std::vector<PciAddress> cards;
  for (const PciFunction& function : bus_.Functions(kVendorId)) {
    // A virtual function is part of its card's partition.
    if (function.class_code >> 16 == kDisplayClass &&
        !root_.LinkName(function.address.SysfsPath("physfn")).ok()) {
      cards.push_back(function.address);
    }
  }
  auto answers = probes_.Run(cards);

  ScanResult scan;
  for (const PciAddress& card : cards) {
    auto answer = answers.extract(card);
    absl::StatusOr<Findings> findings = answer ? std::move(answer.mapped()) : Silence(card);
    if (!findings.ok()) {
      scan.problems.emplace_back(findings.status().message(), card);
      continue;
    }
    auto& [device, microjoules, problems] = *findings;
    KeepSize(device);
    if (microjoules) device.readings.power_watts = Watts(card, *microjoules);
    scan.devices.push_back(std::move(device));
    scan.problems.insert(scan.problems.end(), problems.begin(), problems.end());
  }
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

absl::StatusOr<Findings> IntelDriver::Silence(const PciAddress& card) const {
  ASSIGN_OR_RETURN(Device device, IdentifyCard(root_, card));
  device.device_nodes = DrmNodes(root_, card.SysfsPath());
  device.unsliceable = "it has not given its memory size";
  device.health = Health::Unknown("its driver does not answer");
  return Findings{std::move(device)};
}

// A card that wedges or hangs no longer gives its size, which its slices are counted against.
void IntelDriver::KeepSize(Device& device) {
  if (device.nominal_gib > 0) {
    sized_[device.pci_address] = device;
  } else if (const auto before = sized_.find(device.pci_address); before != sized_.end()) {
    device.memory = before->second.memory;
    device.nominal_gib = before->second.nominal_gib;
    device.attributes = before->second.attributes;
    device.unsliceable.clear();
  }
}

std::optional<double> IntelDriver::Watts(const PciAddress& card, int64_t microjoules) {
  const EnergySample now{std::chrono::steady_clock::now(), microjoules};
  const EnergySample before = std::exchange(energy_.try_emplace(card, now).first->second, now);
  if (now.microjoules <= before.microjoules) return std::nullopt;
  return static_cast<double>(now.microjoules - before.microjoules) /
         std::chrono::duration<double, std::micro>(now.time - before.time).count();
}

}  // namespace accelslice::intel
