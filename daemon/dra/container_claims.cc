#include "daemon/dra/container_claims.h"

#include <algorithm>

#include "daemon/config/config.h"
#include "daemon/ledger/container_access.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using Container = PodObject::Container;

constexpr absl::string_view kHarm = " would undo each other's caps, masks or lists of devices";

// Those of the claim's requests for our devices that the container names. "" is all of them.
std::set<std::string> RequestsNamed(const Container& container, const Grant& grant) {
  std::set<std::string> requests;
  for (const PodObject::ClaimUse& use : container.claims) {
    if (use.claim != grant.request.owner.name) continue;
    if (use.request.empty() ||
        std::ranges::count(grant.request.containers, use.request, &ContainerRequest::name) > 0)
      requests.insert(use.request);
  }
  return requests;
}

// All that the container gets from the claim, as one part.
ClaimPart PartOf(const Snapshot& snapshot, const Grant& grant, const Container& container) {
  const std::set<std::string> requests = RequestsNamed(container, grant);
  ClaimPart all;
  // A claim whose device is missing refuses the container by itself.
  for (Spec& spec : MakeSpecs(snapshot, grant).value_or(std::vector<Spec>())) {
    const auto is_named = [&](const ContainerRequest& result) {
      return result.cdi_names == spec.names && requests.contains(result.name);
    };
    if (!requests.contains("") && std::ranges::none_of(grant.request.containers, is_named))
      continue;
    all.uses.merge(spec.part->uses);
    all.slices.merge(spec.part->slices);
  }
  return all;
}

bool Undoes(const ClaimPart& one, const ClaimPart& other) {
  return std::ranges::find_first_of(one.uses, other.slices) != one.uses.end();
}

bool Clash(const ClaimPart& one, const ClaimPart& other) {
  return Undoes(one, other) || Undoes(other, one);
}

bool SlicesNeedLimiter(const Planner& planner, const Device& device) {
  const DeviceUsage idle{&device};
  const absl::StatusOr<Slice> slice = planner.Plan({Mebibytes::FromGib(1)}, idle, {&idle, 1});
  return slice.ok() && NeedsLimiter(*slice);
}

// What the container's limits would get it of `device` through the device plugin.
ClaimPart PartOfLimits(const Container& container, const Planner& planner, const Device& device) {
  const auto asks_for = [&](absl::string_view suffix) {
    const auto limit = container.limits.find(absl::StrCat(device.resource, suffix));
    return limit != container.limits.end() && limit->second > 0;
  };
  if (!asks_for(kMemorySuffix) && !asks_for(kCoreSuffix))
    return asks_for("") ? ClaimPart{.uses = {device.backend}} : ClaimPart();
  std::set<std::string> names = {device.backend};
  if (SlicesNeedLimiter(planner, device)) names.insert("limiter");
  return {.uses = names, .slices = names};
}

absl::Status CheckLimits(const Snapshot& snapshot, const Container& container,
                         const std::string& claim_name, const ClaimPart& part) {
  for (const auto& [name, backend] : snapshot.backends) {
    for (const Device& device : backend->devices) {
      if (backend->FrontEndOf(device.id) == FrontEnd::kDra ||
          !Clash(part, PartOfLimits(container, *backend->planner, device)))
        continue;
      return absl::FailedPreconditionError(
          absl::StrCat("the claim ", claim_name, " and the limits for ", device.resource, kHarm,
                       "; ask for all its devices in one claim, or for all in its limits"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckContainer(const Snapshot& snapshot, const Grant& grant,
                            const Container& container) {
  const std::set<std::string> requests = RequestsNamed(container, grant);
  if (requests.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckUsableTogether(snapshot, grant, requests));
  const ObjectReference& claim = grant.request.owner;
  const ClaimPart own = PartOf(snapshot, grant, container);
  RETURN_IF_ERROR(CheckLimits(snapshot, container, claim.name, own));
  for (const auto& [uid, other] : snapshot.GrantsOf(FrontEnd::kDra)) {
    const ObjectReference& other_claim = other->request.owner;
    if (other_claim.name == claim.name || other_claim.name_space != claim.name_space ||
        RequestsNamed(container, *other).empty())
      continue;
    if (!Clash(own, PartOf(snapshot, *other, container))) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("the claims ", claim.name, " and ", other_claim.name, kHarm,
                     "; write their requests in one claim, and name that claim without a request"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckContainers(const Snapshot& snapshot, const Grant& grant, const PodObject& pod) {
  for (const Container& container : pod.containers) {
    RETURN_IF_ERROR(
        Annotate(CheckContainer(snapshot, grant, container),
                 absl::StrCat("container ", container.name, " of pod ", pod.pod.Describe())));
  }
  return absl::OkStatus();
}

}  // namespace accelslice
