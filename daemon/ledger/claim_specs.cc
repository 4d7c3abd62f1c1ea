#include "daemon/ledger/claim_specs.h"

#include "hal/status.h"

namespace accelslice {

absl::Status CheckHardwareIsThere(const Snapshot& snapshot, const Grant& grant) {
  for (const auto& [id, address] : grant.addresses) {
    RETURN_IF_ERROR(snapshot.Find(id).status());
    if (const absl::Status present = snapshot.CheckNotVanished(id); !present.ok())
      return absl::NotFoundError(present.message());
  }
  for (const Slice& slice : grant.slices) {
    ASSIGN_OR_RETURN(const Snapshot::Found found, snapshot.Find(slice.device));
    if (!slice.partition.empty() && !found.device->partitions.contains(slice.partition))
      return absl::UnavailableError(absl::StrCat(slice.device.str(), " lacks ", slice.partition));
  }
  return absl::OkStatus();
}

std::vector<Spec> MakeUnusableSpecs(const Grant& claim, absl::string_view reason) {
  std::vector<Spec> specs;
  for (const std::string& name : claim.request.SpecNames()) {
    Spec spec = {.names = {name},
                 .edits = {.env = {{kDevicesVariable, "unbound"}}},
                 .part = ClaimPart{.claim = claim.request.owner.uid},
                 .refusal = std::string(reason)};
    for (const ContainerRequest& container : claim.request.containers) {
      if (!container.cdi_names.empty() && container.cdi_names.front() == name)
        spec.names = container.cdi_names;
    }
    specs.push_back(std::move(spec));
  }
  return specs;
}

}  // namespace accelslice
