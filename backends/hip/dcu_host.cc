#include "backends/hip/dcu_host.h"

#include <span>
#include <string>
#include <vector>

#include "absl/strings/strip.h"
#include "backends/hip/core_steps.h"
#include "backends/hip/names.h"
#include "backends/hip/vdcu.h"
#include "hal/status.h"

namespace accelslice::hip {
namespace {

constexpr char kVdcuDirectory[] = "/etc/vdev";

void Doubt(std::span<Device* const> dcus, const absl::Status& cause,
           std::vector<Problem>& problems) {
  problems.emplace_back(cause.message());
  for (Device* dcu : dcus) {
    if (dcu->health.healthy()) dcu->health = Health::Unknown(problems.back().text);
  }
}

void AddVdcu(const HostRoot& root, absl::string_view name, std::vector<Device*> dcus,
             std::vector<Problem>& problems) {
  const std::string path = absl::StrCat(kVdcuDirectory, "/", name, ".conf");
  const absl::StatusOr<std::string> text = root.Read(path);
  if (absl::IsNotFound(text.status())) return;
  if (!text.ok()) return Doubt(dcus, text.status(), problems);

  const absl::StatusOr<PciAddress> card = ParseVdcuCard(*text);
  if (!card.ok()) {
    // No container can use such a file, so it takes nothing from any card.
    problems.emplace_back(Annotate(card.status(), root.Path(path)).message());
    return;
  }
  std::erase_if(dcus, [&](const Device* dcu) { return dcu->pci_address != *card; });
  const absl::StatusOr<Vdcu> vdcu = ParseVdcu(*text);
  if (!vdcu.ok()) {
    Doubt(dcus, Annotate(vdcu.status(), root.Path(path)), problems);
    if (!dcus.empty()) problems.back().served_card = *card;
    return;
  }
  for (Device* dcu : dcus) {
    dcu->partitions[std::string(name)]
        .Set(kCus, vdcu->cus.empty() ? absl::StrCat("0-", dcu->cores - 1) : FormatRanges(vdcu->cus))
        .Set(kMemoryMib, vdcu->memory.count())
        .Set(kPipe, vdcu->pipe);
  }
}

}  // namespace

void AddDcuHostFacts(const HostRoot& root, ScanResult& scan) {
  std::vector<Device*> dcus;
  for (Device& device : scan.devices) {
    if (IsDcu(device)) dcus.push_back(&device);
  }
  if (dcus.empty()) return;

  for (const char* directory : {kHyhal, kDtk}) {
    if (!root.Resolve(directory).ok()) continue;
    for (Device* dcu : dcus) dcu->attributes.Set(directory, "installed");
  }
  if (!dcus.front()->attributes.Has(kHyhal)) {
    scan.problems.emplace_back(
        absl::StrCat(root.Path(kHyhal), " is missing, so containers get no DCU driver libraries"));
  }

  const auto files = root.List(kVdcuDirectory, "vdev");
  if (absl::IsNotFound(files.status())) return;
  if (!files.ok()) return Doubt(dcus, files.status(), scan.problems);
  for (absl::string_view name : *files) {
    if (absl::ConsumeSuffix(&name, ".conf")) AddVdcu(root, name, dcus, scan.problems);
  }
}

}  // namespace accelslice::hip
