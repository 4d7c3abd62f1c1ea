#include "daemon/dra/container_claims.h"

#include <algorithm>

#include "daemon/ledger/container_access.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using Container = PodObject::Container;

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

absl::Status CheckContainer(const Snapshot& snapshot, const Grant& grant,
                            const Container& container) {
  const std::set<std::string> requests = RequestsNamed(container, grant);
  if (requests.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckUsableTogether(snapshot, grant, requests));
  if (container.claims.size() == 1) return absl::OkStatus();
  const ObjectReference& claim = grant.request.owner;
  const ClaimPart own = PartOf(snapshot, grant, container);
  for (const auto& [uid, other] : snapshot.GrantsOf(FrontEnd::kDra)) {
    const ObjectReference& other_claim = other->request.owner;
    if (other_claim.name == claim.name || other_claim.name_space != claim.name_space ||
        RequestsNamed(container, *other).empty())
      continue;
    const ClaimPart others = PartOf(snapshot, *other, container);
    if (!Undoes(own, others) && !Undoes(others, own)) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        "the claims ", claim.name, " and ", other_claim.name,
        " would undo each other's limits; write their requests in one claim, and name that claim "
        "without a request"));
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
