#include "daemon/ledger/container_access.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "daemon/cdi/needs_cdi.h"
#include "hal/dmem.h"
#include "hal/limiter.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// The requests that one spec serves.
using Requests = std::vector<const ContainerRequest*>;

struct Share : DeviceShare {
  bool IsCapped() const { return slice != nullptr && NeedsLimiter(*slice); }

  const Planner* planner = nullptr;
  const ContainerRequest* request = nullptr;
};

absl::StatusOr<Share> FindShare(const Snapshot& snapshot, const DeviceId& id, const Slice* slice,
                                const ContainerRequest* request = nullptr) {
  ASSIGN_OR_RETURN(const Snapshot::Found found, snapshot.Find(id));
  return Share{{found.device, slice}, found.planner, request};
}

absl::StatusOr<std::vector<Share>> SharesOf(const Snapshot& snapshot, const Grant& grant,
                                            const Requests& requests) {
  std::vector<Share> shares;
  for (const ContainerRequest* request : requests) {
    for (const DeviceId& id : request->whole) {
      ASSIGN_OR_RETURN(shares.emplace_back(), FindShare(snapshot, id, nullptr, request));
    }
    if (!request->slice) continue;
    const Slice& slice = grant.slices[*request->slice];
    ASSIGN_OR_RETURN(shares.emplace_back(), FindShare(snapshot, slice.device, &slice, request));
  }
  return shares;
}

Requests RequestsOf(const Grant& grant, const std::string& spec_name) {
  Requests requests;
  for (const ContainerRequest& request : grant.request.containers) {
    if (!request.cdi_names.empty() &&
        (request.cdi_names.front() == spec_name || spec_name == grant.request.combined_cdi_name)) {
      requests.push_back(&request);
    }
  }
  return requests;
}

// `shares` are of one backend.
absl::StatusOr<ContainerEdits> VendorEdits(const Planner& planner,
                                           std::span<const DeviceShare> shares) {
  std::vector<const Device*> whole;
  for (const DeviceShare& share : shares) {
    if (share.slice == nullptr) whole.push_back(share.device);
  }
  if (whole.size() == shares.size()) return planner.WholeEdits(whole);
  return shares.size() == 1 ? planner.SliceEdits(*shares[0].device, *shares[0].slice)
                            : planner.CombinedEdits(shares);
}

// The variables, and the paths in the container, that the edits set.
std::set<std::string> Targets(const ContainerEdits& edits) {
  std::set<std::string> targets;
  for (const auto* by_name : {&edits.env, &edits.guards, &edits.files, &edits.links}) {
    for (const auto& [name, value] : *by_name) targets.insert(name);
  }
  for (const DeviceNode& node : edits.nodes) targets.insert(node.container_path);
  for (const Mount& mount : edits.mounts) targets.insert(mount.container_path);
  return targets;
}

template <typename Entry>
void Append(const std::vector<Entry>& from, std::vector<Entry>& to) {
  to.insert(to.end(), from.begin(), from.end());
}

absl::Status AddOtherVendor(ContainerEdits other, ContainerEdits& edits) {
  const std::set<std::string> taken = Targets(edits);
  for (const std::string& target : Targets(other)) {
    if (taken.contains(target))
      return absl::FailedPreconditionError("two vendors' devices both need " + target);
  }
  for (const auto by_name : {&ContainerEdits::env, &ContainerEdits::guards, &ContainerEdits::files,
                             &ContainerEdits::links}) {
    (edits.*by_name).merge(other.*by_name);
  }
  Append(other.nodes, edits.nodes);
  Append(other.mounts, edits.mounts);
  Append(other.hooks, edits.hooks);
  Append(other.library_directories, edits.library_directories);
  return absl::OkStatus();
}

void AddVariables(std::span<const Share> shares, ContainerEdits& edits) {
  std::vector<std::string> ids;
  std::vector<int64_t> memory;
  std::vector<int> cores;
  for (const Share& share : shares) {
    ids.push_back(share.device->id.str());
    memory.push_back((share.slice != nullptr ? share.slice->memory : share.device->memory).count());
    cores.push_back(share.slice != nullptr ? share.slice->core_percent : 100);
  }
  edits.env.insert(edits.guards.begin(), edits.guards.end());
  edits.env[kDevicesVariable] = absl::StrJoin(ids, ",");
  if (std::ranges::all_of(shares, [](const Share& share) { return share.slice == nullptr; }))
    return;
  edits.env["ACCELSLICE_MEMORY_MIB"] = absl::StrJoin(memory, ",");
  edits.env["ACCELSLICE_CORE_PERCENT"] = absl::StrJoin(cores, ",");
}

absl::StatusOr<ContainerEdits> EditsOf(std::span<const Share> shares) {
  std::map<std::string, std::pair<const Planner*, std::vector<DeviceShare>>> by_backend;
  for (const Share& share : shares) {
    auto& [planner, own] = by_backend[share.device->backend];
    planner = share.planner;
    own.push_back({share.device, share.slice});
  }
  ContainerEdits edits;
  for (const auto& [backend, own] : by_backend) {
    ASSIGN_OR_RETURN(ContainerEdits vendors, VendorEdits(*own.first, own.second));
    RETURN_IF_ERROR(AddOtherVendor(std::move(vendors), edits));
  }
  AddVariables(shares, edits);
  return edits;
}

// Whole devices that a scheduler has chosen are allocated as tokens, and come through CDI alone.
bool IsAllocatedByDeviceId(const ContainerRequest& container) {
  return !container.whole.empty() && std::ranges::any_of(container.ids, [&](const auto& entry) {
    return std::ranges::count(entry.second, container.whole.front().str()) > 0;
  });
}

// A pod's container has a spec for each resource, and of two mounts at one path it sees only one.
void AddLinksOfOtherResources(const Snapshot& snapshot, const Grant& grant,
                              const ContainerRequest& container, ContainerEdits& edits) {
  for (const ContainerRequest& other : grant.request.containers) {
    if (edits.links.empty() || other.name != container.name ||
        other.cdi_names == container.cdi_names)
      continue;
    const absl::StatusOr<std::vector<Share>> shares = SharesOf(snapshot, grant, {&other});
    if (!shares.ok()) continue;
    if (absl::StatusOr<ContainerEdits> own = EditsOf(*shares); own.ok())
      edits.links.merge(own->links);
  }
}

absl::StatusOr<std::vector<LimiterShare>> LimiterShares(const Grant& grant,
                                                        std::span<const Share> shares) {
  std::vector<LimiterShare> told;
  if (std::ranges::none_of(shares, &Share::IsCapped)) return told;
  if (shares.size() > limiter::kMaxShares) {
    return absl::FailedPreconditionError(absl::StrCat("a container with a capped slice can have ",
                                                      limiter::kMaxShares, " devices, not ",
                                                      shares.size()));
  }
  for (const Share& share : shares) {
    told.push_back({.address = share.planner->RuntimeAddress(*share.device)});
    if (!share.IsCapped()) continue;
    told.back().cap = share.slice->memory;
    told.back().counters = CountersOf(grant, *share.request);
    told.back().region = share.device->attributes.Text(kDmemRegion);
  }
  for (size_t i = 0; i < told.size(); ++i) {
    const LimiterShare& first = *std::ranges::find(told, told[i].address, &LimiterShare::address);
    if (first.cap.has_value() == told[i].cap.has_value()) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("the memory cap of one slice of ", shares[i].device->id.str(),
                     " would also hold for another part of that card, which is to have none"));
  }
  return told;
}

// Whether the spec of another whole device would replace a variable or the links of this one's.
bool IsHiddenByAnother(const Snapshot& snapshot, const Share& whole) {
  const auto edits_of = [&](const Device* device) {
    ContainerEdits edits = whole.planner->WholeEdits({&device, 1});
    edits.env.merge(edits.guards);
    return edits;
  };
  const ContainerEdits own = edits_of(whole.device);
  for (const Device& device : snapshot.backends.at(whole.device->backend)->devices) {
    const ContainerEdits other = edits_of(&device);
    if (other.links != own.links) return true;
    for (const auto& [name, value] : other.env) {
      if (own.env.contains(name) && own.env.at(name) != value) return true;
    }
  }
  return false;
}

// A whole device that another would hide counts as a slice, since only one spec can combine them.
ClaimPart PartOf(const Snapshot& snapshot, const Grant& grant, std::span<const Share> shares) {
  ClaimPart part = {.claim = grant.request.owner.uid};
  for (const Share& share : shares) {
    part.uses.insert(share.device->backend);
    if (share.slice != nullptr || IsHiddenByAnother(snapshot, share))
      part.slices.insert(share.device->backend);
    if (share.IsCapped()) part.slices.insert(*part.uses.insert("limiter").first);
  }
  return part;
}

absl::StatusOr<Spec> MakeSpec(const Snapshot& snapshot, const Grant& grant,
                              const Requests& requests) {
  const ContainerRequest& first = *requests.front();
  ASSIGN_OR_RETURN(const std::vector<Share> shares, SharesOf(snapshot, grant, requests));
  Spec spec = {.names = first.cdi_names};
  ASSIGN_OR_RETURN(spec.edits, EditsOf(shares));
  ASSIGN_OR_RETURN(spec.limiter, LimiterShares(grant, shares));
  if (grant.request.front_end == FrontEnd::kDra) {
    spec.part = PartOf(snapshot, grant, shares);
    return spec;
  }
  if (IsAllocatedByDeviceId(first)) spec.edits = BeyondAllocate(std::move(spec.edits));
  AddLinksOfOtherResources(snapshot, grant, first, spec.edits);
  return spec;
}

// A later spec replaces a variable, a node or a mount of the same name, but can remove none, and
// the hooks of all specs run.
absl::Status Supersede(std::span<const Spec> earlier, ContainerEdits& combined) {
  const std::set<std::string> replaced = Targets(combined);
  std::vector<Hook> hooks;
  for (const Spec& spec : earlier) {
    for (const std::string& target : Targets(spec.edits)) {
      if (!replaced.contains(target))
        return absl::FailedPreconditionError(target + " is right for only one of them");
    }
    for (const Hook& hook : spec.edits.hooks) {
      if (std::ranges::count(hooks, hook) > 0)
        return absl::FailedPreconditionError(hook.host_path + " would run once for each");
      hooks.push_back(hook);
      std::erase(combined.hooks, hook);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckWholeGroups(const Snapshot& snapshot, const Grant& grant,
                              const Requests& requests) {
  ASSIGN_OR_RETURN(const std::vector<Share> shares, SharesOf(snapshot, grant, requests));
  std::map<const Planner*, std::vector<const Device*>> groups;
  for (const Share& share : shares) {
    if (share.slice == nullptr) groups[share.planner].push_back(share.device);
  }
  for (const auto& [planner, devices] : groups) RETURN_IF_ERROR(planner->CheckGroup(devices));
  return absl::OkStatus();
}

absl::StatusOr<Spec> MakeCombinedSpec(const Snapshot& snapshot, const Grant& grant,
                                      std::span<const Spec> earlier) {
  const Requests all = RequestsOf(grant, grant.request.combined_cdi_name);
  RETURN_IF_ERROR(CheckWholeGroups(snapshot, grant, all));
  ASSIGN_OR_RETURN(Spec spec, MakeSpec(snapshot, grant, all));
  RETURN_IF_ERROR(Supersede(earlier, spec.edits));
  return spec;
}

}  // namespace

absl::StatusOr<ContainerEdits> WholeDeviceEdits(const Snapshot& snapshot,
                                                std::span<const DeviceId> ids) {
  std::vector<Share> shares;
  for (const DeviceId& id : ids) {
    ASSIGN_OR_RETURN(shares.emplace_back(), FindShare(snapshot, id, nullptr));
  }
  return EditsOf(shares);
}

absl::StatusOr<ContainerEdits> SliceEdits(const Snapshot& snapshot, const Slice& slice) {
  ASSIGN_OR_RETURN(const Share share, FindShare(snapshot, slice.device, &slice));
  return EditsOf({&share, 1});
}

absl::StatusOr<std::vector<Spec>> MakeSpecs(const Snapshot& snapshot, const Grant& grant) {
  const std::string& combined_name = grant.request.combined_cdi_name;
  std::vector<Spec> specs;
  for (const std::string& name : grant.request.SpecNames()) {
    if (name == combined_name) continue;
    ASSIGN_OR_RETURN(specs.emplace_back(), MakeSpec(snapshot, grant, RequestsOf(grant, name)));
  }
  if (combined_name.empty() || specs.empty()) return specs;
  const absl::StatusOr<Spec> combined = MakeCombinedSpec(snapshot, grant, specs);
  Spec& spec =
      specs.emplace_back(combined.value_or(Spec{.edits = {.env = {{kDevicesVariable, ""}}}}));
  spec.names = {combined_name};
  spec.part = ClaimPart{.claim = grant.request.owner.uid, .combined = true};
  if (!combined.ok()) {
    spec.refusal = absl::StrCat("one container cannot use all the requests of claim ",
                                grant.request.owner.Describe(), ": ", combined.status().message(),
                                "; name one request in each container");
  }
  return specs;
}

absl::Status CheckUsableTogether(const Snapshot& snapshot, const Grant& grant,
                                 const std::set<std::string>& requests) {
  if (!requests.contains("")) {
    if (requests.size() <= 1) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat(
        "one container names the requests ", absl::StrJoin(requests, " and "), " of claim ",
        grant.request.owner.Describe(), "; name only one, or the claim without a request"));
  }
  ASSIGN_OR_RETURN(const std::vector<Spec> specs, MakeSpecs(snapshot, grant));
  if (specs.empty() || specs.back().refusal.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(specs.back().refusal);
}

CountersId CountersOf(const Grant& grant, const ContainerRequest& container) {
  CountersId counters = {.spec = container.cdi_names.front()};
  for (const ContainerRequest* other : RequestsOf(grant, counters.spec)) {
    if (other == &container) break;
    if (other->slice && NeedsLimiter(grant.slices[*other->slice])) ++counters.index;
  }
  return counters;
}

}  // namespace accelslice
