#include "backends/ascend/driver.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "backends/ascend/names.h"
#include "backends/ascend/probe.h"
#include "backends/ascend/vnpus.h"
#include "hal/card_checks.h"
#include "hal/notice.h"
#include "hal/status.h"

namespace accelslice::ascend {
namespace {

constexpr int kVirtualMachineMode = 1;
// These hold a card for a virtual machine, and the library never lists it.
constexpr absl::string_view kPassthroughDrivers[] = {"vfio-pci", "pci-stub"};

bool HostHasVnpus(const HostRoot& root) {
  return !root.List("/dev", "vdavinci").value_or(std::vector<std::string>()).empty();
}

}  // namespace

absl::StatusOr<ScanResult> AscendDriver::Scan() {
  const std::vector<PciAddress> npus = ListNpus();
  if (npus.empty()) return ScanResult();
  const absl::Status refreshed = Refresh(npus);
  ScanResult scan{.needs_new_worker = library_outdated_ || !chip_problems_.empty()};
  NoteUnservedCards(npus, scan);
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
  const Installation installation(root_, options_.library_path);
  const std::vector<Mount> driver_files = installation.DriverFiles();
  for (const Chip& chip : chips_) {
    Device& device = scan.devices.emplace_back(Examine(chip, installation, scan.problems));
    device.driver_files = driver_files;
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

std::vector<PciAddress> AscendDriver::ListNpus() {
  std::vector<PciAddress> npus = NpusOn(bus_);
  std::erase_if(npus, [&](const PciAddress& npu) { return root_.Exists(npu.SysfsPath("physfn")); });
  return npus;
}

absl::Status AscendDriver::Refresh(const std::vector<PciAddress>& npus) {
  if (dcmi_ == nullptr) {
    const Installation installation(root_, options_.library_path);
    ASSIGN_OR_RETURN(dcmi_, Dcmi::Open(root_, installation.libraries()));
    library_problems_ = std::vector<Problem>(dcmi_->missing().begin(), dcmi_->missing().end());
    if (const absl::Status status = WatchFaults(*dcmi_); !status.ok() && !Refused(status)) {
      library_problems_.emplace_back(absl::StrCat("faults are only polled: ", status.message()));
    }
  }
  ASSIGN_OR_RETURN(const std::vector<int> cards, dcmi_->Cards());
  bool reloaded =
      std::ranges::any_of(chips_, [&](const Chip& chip) { return HasMoved(*dcmi_, chip); });
  if (char version[64] = {}; dcmi_->driver_version(version, sizeof version).ok()) {
    reloaded |= !version_.empty() && version_ != TextOf(version);
    version_ = TextOf(version);
  }
  library_outdated_ |= reloaded;
  if (reloaded || npus != npus_ || !chip_problems_.empty() ||
      std::ranges::any_of(chips_, &Chip::provisional)) {
    npus_ = npus;
    chip_problems_.clear();
    chips_ = DescribeChips(root_, *dcmi_, cards, chip_problems_);
  }
  return absl::OkStatus();
}

absl::StatusOr<const Chip*> AscendDriver::Find(const DeviceId& id) {
  RETURN_IF_ERROR(Refresh(ListNpus()));
  for (const Chip& chip : chips_) {
    if (chip.device.id == id) return &chip;
  }
  return absl::NotFoundError(absl::StrCat("the driver does not list ", id.str()));
}

Device AscendDriver::Examine(const Chip& chip, const Installation& installation,
                             std::vector<Problem>& problems) const {
  Device device = chip.device;
  device.driver_version = version_;
  std::ranges::move(installation.SharedNodes(chip.family), std::back_inserter(device.device_nodes));
  device.health = CheckHealth(*dcmi_, chip, problems);
  if (device.health.healthy()) device.health = CheckNodes(root_, device);
  device.readings = ReadSensors(*dcmi_, chip);
  if (device.attributes.Has(kModule)) {
    if (options_.whole_modules) device.attributes.Set(kWholeModules, 1);
    if (int policy = 0; dcmi_->die_policy(&policy).ok()) {
      device.attributes.Set(kDiePolicy, policy == 0 ? kUnionPolicy : kIndependentPolicy);
      device.attributes.Set(kNoticeAttribute,
                            "the driver's die policy is " + device.attributes.Text(kDiePolicy));
    }
  }
  if (FactsOf(chip.family).has_vnpus) ExamineVnpus(chip, device);
  if (device.partitions.empty()) device.consumption_by_process = ReadProcesses(*dcmi_, chip);
  return device;
}

void AscendDriver::ExamineVnpus(const Chip& chip, Device& device) const {
  if (refusals_.contains(device.id)) device.unsliceable = refusals_.at(device.id);
  absl::StatusOr<Vnpus> vnpus = ListVnpus(*dcmi_, chip);
  if (vnpus.ok()) {
    device.partitions = *std::move(vnpus);
    device.consumption_by_partition = MeasureVnpus(*dcmi_, chip, device.partitions);
  } else if (!HostHasVnpus(root_)) {
    device.unsliceable = absl::StrCat("the driver offers no vNPUs: ", vnpus.status().message());
  } else {
    device.health =
        Health::Unknown(absl::StrCat(device.health.reason, device.health.healthy() ? "" : "; ",
                                     "its vNPUs cannot be listed: ", vnpus.status().message()));
  }
}

void AscendDriver::NoteUnservedCards(std::span<const PciAddress> npus, ScanResult& scan) const {
  const auto address_of = [](const Chip& chip) { return chip.device.pci_address; };
  for (const PciAddress& npu : npus) {
    if (std::ranges::count(chips_, npu, address_of) > 0) continue;
    const absl::StatusOr<std::string> driver = root_.LinkName(npu.SysfsPath("driver"));
    if (driver.ok() && dcmi_ == nullptr) continue;
    scan.needs_new_worker |=
        driver.ok() && std::ranges::count(kPassthroughDrivers, absl::string_view(*driver)) == 0;
    scan.problems.emplace_back(
        absl::StrCat("the NPU at ", npu.ToString(),
                     driver.ok()
                         ? " is bound to " + *driver + ", but libdcmi.so does not describe it"
                         : " has no driver; install the Ascend driver"),
        npu);
  }
}

}  // namespace accelslice::ascend
