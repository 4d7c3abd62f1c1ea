#include "backends/ascend/driver.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "backends/ascend/probe.h"
#include "backends/ascend/vnpus.h"
#include "hal/status.h"

namespace accelslice::ascend {
namespace {

constexpr int kMostCards = 64;
constexpr int kVirtualMachineMode = 1;

bool HostHasVnpus(const HostRoot& root) {
  return !root.List("/dev", "vdavinci").value_or(std::vector<std::string>()).empty();
}

}  // namespace

absl::StatusOr<ScanResult> AscendDriver::Scan() {
  const std::vector<PciAddress> npus = NpusOn(bus_);
  if (npus.empty()) return ScanResult();
  const absl::Status refreshed = Refresh();
  ScanResult scan{.problems = UnservedCards(npus)};
  if (!refreshed.ok()) {
    scan.problems.emplace(scan.problems.begin(), refreshed.message());
    return absl::Status(
        refreshed.code(),
        absl::StrJoin(scan.problems, "; ",
                      [](std::string* all, const Problem& problem) { all->append(problem.text); }));
  }
  std::ranges::copy(library_problems_, std::back_inserter(scan.problems));
  std::ranges::copy(chip_problems_, std::back_inserter(scan.problems));

  // From a container, only a 910B answers these two. The others are sliced all the same.
  int mode = 0;
  const bool for_machines = dcmi_->vnpu_mode(&mode).ok() && mode == kVirtualMachineMode;
  if (uint32_t recover = 0; dcmi_->recover_mode(&recover).ok() && recover != 0) {
    scan.problems.emplace_back(
        "the driver restores vNPUs at boot, which Huawei rules out for vNPUs made on demand; run "
        "npu-smi set -t vnpu-cfg-recover -d 0");
  }
  for (const Chip& chip : chips_) {
    Device& device = scan.devices.emplace_back(Examine(chip, scan.problems));
    if (for_machines) device.unsliceable = "the driver makes vNPUs for virtual machines (VM mode)";
  }
  return scan;
}

absl::Status AscendDriver::CreatePartition(const Device& device, const Slice& slice) {
  ASSIGN_OR_RETURN(const Chip* chip, Find(device.id));
  absl::Status status = CreateVnpu(root_, *dcmi_, *chip, slice);
  // An empty chip has room for any of its templates, so this board's must differ from our table.
  if (Refused(status) || (absl::IsInvalidArgument(status) && device.partitions.empty())) {
    refusals_[device.id] = absl::StrCat("the driver refused a vNPU: ", status.message());
  }
  return status;
}

absl::Status AscendDriver::DestroyPartition(const Device& device, const Slice& slice) {
  ASSIGN_OR_RETURN(const Chip* chip, Find(device.id));
  return DestroyVnpu(*dcmi_, *chip, slice);
}

absl::Status AscendDriver::Refresh() {
  if (dcmi_ == nullptr) {
    ASSIGN_OR_RETURN(dcmi_, Dcmi::Open(root_));
    library_problems_ = std::vector<Problem>(dcmi_->missing().begin(), dcmi_->missing().end());
    if (const absl::Status status = WatchFaults(*dcmi_); !status.ok() && !Refused(status)) {
      library_problems_.emplace_back(absl::StrCat("faults are only polled: ", status.message()));
    }
  }
  std::vector<int> cards(kMostCards);
  int count = 0;
  RETURN_IF_ERROR(dcmi_->card_list(&count, cards.data(), kMostCards));
  cards.resize(std::clamp(count, 0, kMostCards));
  // A chip that is still starting may not have told its size.
  const bool unmeasured =
      std::ranges::any_of(chips_, [](const Chip& chip) { return chip.device.nominal_gib == 0; });
  if (cards != cards_ || !chip_problems_.empty() || unmeasured) {
    cards_ = std::move(cards);
    chip_problems_.clear();
    chips_ = DescribeChips(root_, *dcmi_, cards_, chip_problems_);
  }
  return absl::OkStatus();
}

absl::StatusOr<const Chip*> AscendDriver::Find(const DeviceId& id) {
  RETURN_IF_ERROR(Refresh());
  for (const Chip& chip : chips_) {
    if (chip.device.id == id) return &chip;
  }
  return absl::NotFoundError(absl::StrCat("the driver does not list ", id.str()));
}

Device AscendDriver::Examine(const Chip& chip, std::vector<Problem>& problems) const {
  Device device = chip.device;
  device.health = CheckHealth(root_, *dcmi_, chip, problems);
  device.readings = ReadSensors(*dcmi_, chip);
  if (refusals_.contains(device.id)) device.unsliceable = refusals_.at(device.id);

  absl::StatusOr<Vnpus> vnpus = ListVnpus(*dcmi_, chip);
  if (vnpus.ok()) {
    device.partitions = *std::move(vnpus);
  } else if (Refused(vnpus.status()) && !HostHasVnpus(root_)) {
    device.unsliceable = absl::StrCat("the driver offers no vNPUs: ", vnpus.status().message());
  } else {
    device.health =
        Health::Unknown(absl::StrCat(device.health.reason, device.health.healthy() ? "" : "; ",
                                     "its vNPUs cannot be listed: ", vnpus.status().message()));
  }
  return device;
}

std::vector<Problem> AscendDriver::UnservedCards(std::span<const PciAddress> npus) const {
  std::vector<Problem> problems;
  const auto address_of = [](const Chip& chip) { return chip.device.pci_address; };
  for (const PciAddress& npu : npus) {
    // A 910B's vNPUs are virtual functions.
    if (std::ranges::count(chips_, npu, address_of) > 0 || root_.Exists(npu.SysfsPath("physfn"))) {
      continue;
    }
    const absl::StatusOr<std::string> driver = root_.LinkName(npu.SysfsPath("driver"));
    if (driver.ok() && dcmi_ == nullptr) continue;
    problems.emplace_back(absl::StrCat("the NPU at ", npu.ToString(),
                                       driver.ok() ? " is bound to " + *driver +
                                                         ", but libdcmi.so does not describe it"
                                                   : " has no driver; install the Ascend driver"),
                          npu);
  }
  return problems;
}

}  // namespace accelslice::ascend
