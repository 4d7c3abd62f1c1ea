#include "backends/hip/driver.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "backends/hip/compute_partition.h"
#include "backends/hip/dcu_host.h"
#include "backends/hip/makers.h"
#include "backends/hip/names.h"
#include "hal/card_checks.h"
#include "hal/runtime_power.h"
#include "hal/status.h"

namespace accelslice::hip {
namespace {

// For all cards together. Within the daemon's deadline for a call.
constexpr std::chrono::seconds kPartitioningTime{10};

// Display controllers, processing accelerators and co-processors; not a card's audio function, nor
// the bridges and USB controllers of the same maker's CPUs.
bool IsGpu(const PciFunction& function) {
  const int base_class = function.class_code >> 16;
  return base_class == 0x03 || base_class == 0x12 || function.class_code >> 8 == 0x0b40;
}

std::string WhyUnserved(const HostRoot& root, const PciAddress& address, const Maker& maker) {
  const absl::StatusOr<std::string> driver = BoundDriver(root, address, maker.noun, maker.modules);
  if (!driver.ok()) return std::string(driver.status().message());
  return absl::StrCat("the ", maker.noun, " at ", address.ToString(), " is bound to ", *driver,
                      " but has no readable node in ", root.Path(kKfdTopology));
}

}  // namespace

HipDriver::HipDriver(const HostRoot& root, std::string compute_partition, Attributes slicing,
                     std::function<Clock::time_point()> clock)
    : root_(root),
      compute_partition_(std::move(compute_partition)),
      slicing_(std::move(slicing)),
      clock_(std::move(clock)),
      bus_(root),
      probes_(std::bind_front(Examine, root)),
      processes_(root) {}

// One card at a time, because the driver refuses a change while another is under way.
void HipDriver::Configure(const std::set<DeviceId>& held) {
  refusals_.clear();
  // The scan that follows meets the same problems, and reports them.
  if (std::vector<Problem> problems; compute_partition_.empty() || !FindCards(problems).ok()) {
    return;
  }
  const auto deadline = std::chrono::steady_clock::now() + kPartitioningTime;
  for (const Card& card : cards_) {
    if (hanging_.contains(card.address) ||
        !NeedsPartitioning(root_, card.address, compute_partition_)) {
      continue;
    }
    absl::Status status;
    if (NamesCard(held, card, serials_)) {
      status = absl::FailedPreconditionError("a workload holds it");
    } else if (std::chrono::steady_clock::now() > deadline) {
      status = absl::DeadlineExceededError("its turn comes at a later scan");
    } else {
      status = Partition(root_, card.address, compute_partition_, deadline);
    }
    if (status.ok()) continue;
    refusals_.push_back(Problem::OfServedCard(
        card.address, absl::StrCat("cannot put the GPU at ", card.address.ToString(), " in ",
                                   compute_partition_, " mode: ", status.message())));
  }
}

absl::StatusOr<ScanResult> HipDriver::Scan() {
  ScanResult scan{.problems = refusals_};
  RETURN_IF_ERROR(FindCards(scan.problems));

  scan.devices.reserve(topology_.gpus.size());
  std::map<PciAddress, Findings> answers = ExamineCards();
  const Findings silence = {{Health::Unhealthy("reading its sysfs files hangs")}};
  hanging_.clear();
  for (const Card& card : cards_) {
    auto answer = answers.extract(card.address);
    if (!answer) hanging_.insert(card.address);
    if (answer && !compute_partition_.empty() &&
        NeedsPartitioning(root_, card.address, compute_partition_)) {
      for (const Device& device : card.devices) scan.unconfigured.insert(device.id);
    }
    AddDevices(card, answer ? std::move(answer.mapped()) : Findings(silence), scan);
  }
  processes_.Measure(scan.devices);
  for (const Device& device : scan.devices) {
    const auto& users = device.consumption_by_process;
    if (users && !users->empty()) idle_.erase(device.pci_address);
  }
  AddDcuHostFacts(root_, scan);
  ReportUnservedCards(scan.problems);
  return scan;
}

absl::Status HipDriver::CreatePartition(const Device& device, const Slice& slice) {
  return UnknownPartition(device, slice);
}

absl::Status HipDriver::DestroyPartition(const Device& device, const Slice& slice) {
  return UnknownPartition(device, slice);
}

absl::Status HipDriver::FindCards(std::vector<Problem>& problems) {
  ASSIGN_OR_RETURN(KfdTopology topology, ReadKfdTopology(root_, problems));
  if (topology != topology_) {
    faults_.clear();
    idle_.clear();
  }
  if (topology != topology_ || !card_problems_.empty()) {
    topology_ = std::move(topology);
    card_problems_.clear();
    cards_ = DescribeCards(root_, topology_, serials_, card_problems_);
  }
  problems.insert(problems.end(), card_problems_.begin(), card_problems_.end());
  return absl::OkStatus();
}

// A host root may lack the PCI tree or /dev altogether, which says nothing against a card.
HipDriver::Findings HipDriver::Examine(const HostRoot& root, const PciAddress& card,
                                       const std::optional<Probe>& earlier) {
  Findings findings;
  if (root.Exists(card.SysfsPath())) {
    findings.probe = ProbeCard(root, card, earlier, findings.problems);
  } else if (root.Exists("/sys/bus/pci/devices")) {
    findings.probe.health =
        Health::Unhealthy(absl::StrCat(card.ToString(), " has left the PCI bus"));
  }
  return findings;
}

std::map<PciAddress, HipDriver::Findings> HipDriver::ExamineCards() {
  std::erase_if(idle_, [&](const auto& entry) {
    return !IsFallingAsleep(root_, entry.first, clock_() - entry.second.time);
  });
  std::map<PciAddress, std::optional<Probe>> earlier;
  for (const Card& card : cards_) earlier[card.address] = std::nullopt;
  for (const auto& [card, visit] : idle_) earlier[card] = visit.probe;

  std::map<PciAddress, Findings> answers = probes_.Run(earlier);
  for (const auto& [card, findings] : answers) {
    if (!findings.probe.asleep && findings.probe.health.healthy() && findings.problems.empty()) {
      idle_.try_emplace(card, Visit{clock_(), findings.probe});
    } else {
      idle_.erase(card);
    }
  }
  return answers;
}

// A card that has failed gets no work and so powers down, which does not mend it.
void HipDriver::RememberFault(const PciAddress& card, Probe& probe) {
  if (probe.asleep) {
    probe.health = faults_[card];
  } else if (probe.has_error_counters.has_value()) {
    faults_[card] = probe.health.state == Health::State::kUnhealthy ? probe.health : Health();
  }
}

void HipDriver::AddDevices(const Card& card, Findings findings, ScanResult& scan) {
  auto& [probe, problems] = findings;
  RememberFault(card.address, probe);
  if (card.counts_errors && probe.health.healthy() && !probe.has_error_counters.value_or(true)) {
    problems.emplace_back(absl::StrCat(
        root_.Path(card.address.SysfsPath("ras")),
        " has no error counters, so this GPU stays healthy if it fails; check that the ras_enable "
        "and ras_mask parameters of amdgpu leave them on"));
  }
  for (const Problem& problem : problems) {
    scan.problems.push_back(Problem::OfServedCard(card.address, problem.text));
  }
  // The card's figure would exceed a partition's size.
  if (card.partitioned) probe.readings.memory_used.reset();

  const bool check_nodes = probe.health.healthy() && root_.Exists("/dev/dri");
  for (Device& described : CurrentDevices(root_, card)) {
    Device& device = scan.devices.emplace_back(std::move(described));
    device.health = check_nodes ? CheckNodes(root_, device) : probe.health;
    device.readings = probe.readings;
    for (const auto& [key, value] : slicing_.all()) device.attributes.Set(key, value);
  }
}

void HipDriver::ReportUnservedCards(std::vector<Problem>& problems) {
  for (const Maker& maker : Makers()) {
    for (const PciFunction& function : bus_.Functions(maker.vendor_id)) {
      if (!IsGpu(function) || std::ranges::count(cards_, function.address, &Card::address) > 0) {
        continue;
      }
      problems.emplace_back(WhyUnserved(root_, function.address, maker), function.address);
    }
  }
}

}  // namespace accelslice::hip
