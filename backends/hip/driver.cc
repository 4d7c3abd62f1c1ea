#include "backends/hip/driver.h"

#include <algorithm>
#include <utility>

#include "backends/hip/names.h"
#include "hal/status.h"

namespace accelslice::hip {
namespace {

// Display controllers and processing accelerators; not a card's audio function or bridges.
bool IsGpu(const PciFunction& function) {
  const int base_class = function.class_code >> 16;
  return base_class == 0x03 || base_class == 0x12;
}

std::string WhyUnserved(const HostRoot& root, const PciAddress& address) {
  const absl::StatusOr<std::string> driver = root.LinkName(address.SysfsPath("driver"));
  if (!driver.ok()) return "has no driver; load amdgpu";
  if (*driver != "amdgpu") return absl::StrCat("is bound to ", *driver, ", not to amdgpu");
  return absl::StrCat("is bound to amdgpu but has no readable node in ", root.Path(kKfdTopology));
}

Health CheckNodes(const HostRoot& root, const Device& device) {
  for (const std::string& node : device.device_nodes) {
    if (!root.Exists(node)) return Health::Unhealthy(absl::StrCat(node, " is missing"));
  }
  return {};
}

absl::Status NoCarving(const Device& device, const Slice& slice) {
  return absl::InvalidArgumentError(
      absl::StrCat(device.id.str(), " takes no carving such as ", Excerpt(slice.carving)));
}

}  // namespace

HipDriver::HipDriver(const HostRoot& root)
    : root_(root),
      bus_(root),
      probes_([root](const PciAddress& card) { return Examine(root, card); }) {}

absl::StatusOr<Survey> HipDriver::Scan() {
  Survey survey;
  ASSIGN_OR_RETURN(KfdTopology topology, ReadKfdTopology(root_, survey.problems));
  if (topology != topology_ || !card_problems_.empty()) {
    topology_ = std::move(topology);
    card_problems_.clear();
    cards_ = DescribeCards(root_, topology_, serials_, card_problems_);
  }
  survey.problems.insert(survey.problems.end(), card_problems_.begin(), card_problems_.end());

  survey.devices.reserve(topology_.gpus.size());
  std::vector<PciAddress> addresses(cards_.size());
  std::ranges::transform(cards_, addresses.begin(), &Card::address);
  std::map<PciAddress, Findings> answers = probes_.Run(addresses);
  const Findings silence = {{Health::Unhealthy("reading its sysfs files hangs")}};
  for (const Card& card : cards_) {
    auto answer = answers.extract(card.address);
    AddDevices(card, answer ? std::move(answer.mapped()) : Findings(silence), survey);
  }
  ReportUnservedCards(survey.problems);
  return survey;
}

absl::Status HipDriver::Carve(const Device& device, const Slice& slice) {
  return NoCarving(device, slice);
}

absl::Status HipDriver::Release(const Device& device, const Slice& slice) {
  return NoCarving(device, slice);
}

// A host root may lack the PCI tree or /dev altogether, which says nothing against a card.
HipDriver::Findings HipDriver::Examine(const HostRoot& root, const PciAddress& card) {
  Findings findings;
  if (root.Exists(card.SysfsPath())) {
    findings.probe = ProbeCard(root, card, findings.problems);
  } else if (root.Exists("/sys/bus/pci/devices")) {
    findings.probe.health =
        Health::Unhealthy(absl::StrCat(card.ToString(), " has left the PCI bus"));
  }
  return findings;
}

void HipDriver::AddDevices(const Card& card, Findings findings, Survey& survey) const {
  auto& [probe, problems] = findings;
  survey.problems.insert(survey.problems.end(), problems.begin(), problems.end());
  // The card's figure would exceed a partition's size.
  if (card.partitioned) probe.readings.memory_used.reset();

  const bool check_nodes = probe.health.healthy() && root_.Exists("/dev/dri");
  for (const Device& described : card.devices) {
    Device& device = survey.devices.emplace_back(described);
    device.health = check_nodes ? CheckNodes(root_, device) : probe.health;
    device.readings = probe.readings;
  }
}

void HipDriver::ReportUnservedCards(std::vector<std::string>& problems) {
  for (const PciFunction& function : bus_.Functions(kAmdVendorId)) {
    if (!IsGpu(function) || std::ranges::count(cards_, function.address, &Card::address) > 0) {
      continue;
    }
    problems.push_back(absl::StrCat("the AMD GPU at ", function.address.ToString(), " ",
                                    WhyUnserved(root_, function.address)));
  }
}

}  // namespace accelslice::hip
