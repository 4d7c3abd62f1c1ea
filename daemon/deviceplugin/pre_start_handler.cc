#include "daemon/deviceplugin/pre_start_handler.h"

#include <algorithm>

#include "daemon/kubelet/takeover.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// Whether the request was read from exactly these assignments.
bool Matches(const AllocationRequest& request, std::span<const Assignment> assignments) {
  size_t held = 0;
  for (const ContainerRequest& container : request.containers) held += container.ids.size();
  return held == assignments.size() &&
         std::ranges::all_of(assignments, [&](const Assignment& assignment) {
           return std::ranges::any_of(request.containers, [&](const ContainerRequest& container) {
             const auto ids = container.ids.find(assignment.resource);
             return container.name == assignment.container && ids != container.ids.end() &&
                    ids->second == assignment.ids &&
                    (!assignment.has_cdi_name ||
                     std::ranges::count(container.cdi_names, assignment.allocation_id) > 0);
           });
         });
}

// Another plugin chose its own set of nodes, so all that can be asked is that none is another
// card's.
absl::Status CheckInherited(const Snapshot& snapshot, const Assignment& assignment) {
  const absl::StatusOr<std::vector<DeviceId>> ids = DevicesOf(snapshot, assignment);
  if (!ids.ok()) return absl::OkStatus();  // Its whole resource is withheld from other pods.
  auto unexplained = assignment.nodes;
  for (const DeviceId& id : *ids) {
    ASSIGN_OR_RETURN(const Snapshot::Found found, snapshot.Find(id));
    RETURN_IF_ERROR(snapshot.CheckNotVanished(id));
    for (const std::string& node : found.device->device_nodes) unexplained.erase(node);
  }
  for (const auto& [backend, scanned] : snapshot.backends) {
    for (const Device& other : scanned->devices) {
      const auto node = std::ranges::find_first_of(other.device_nodes, unexplained);
      if (node == other.device_nodes.end()) continue;
      return absl::FailedPreconditionError(absl::StrCat(
          "the kubelet recorded ", *node, " for container ", assignment.container,
          ", but that is now ", other.id.str(), "; delete the pod and create it again"));
    }
  }
  return absl::OkStatus();
}

// After a reboot the kubelet replays our old replies, but devices may have come up under other
// numbers. The container would then get somebody else's.
absl::Status CheckNodes(const Snapshot& snapshot, std::span<const Assignment> assignments) {
  for (const Assignment& assignment : assignments) {
    if (IsInherited(snapshot, assignment)) RETURN_IF_ERROR(CheckInherited(snapshot, assignment));
    if (assignment.allocation_id.empty() || assignment.nodes.empty()) continue;
    ASSIGN_OR_RETURN(const std::vector<DeviceId> ids, DevicesOf(snapshot, assignment));
    for (const DeviceId& id : ids) {
      ASSIGN_OR_RETURN(const Snapshot::Found found, snapshot.Find(id));
      for (const std::string& node : found.device->device_nodes) {
        if (assignment.nodes.contains(node)) continue;
        return absl::FailedPreconditionError(absl::StrCat(
            id.str(), " is now at ", node, ", which the kubelet did not record for container ",
            assignment.container, "; delete the pod and create it again"));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

PreStartHandler::PreStartHandler(Ledger& ledger, const SchedulerMode& mode,
                                 const Allocator& allocator, PodResolver& resolver, PodQueue& queue,
                                 WaitingPods& waiting, UnreadSpecs& unread,
                                 const LiveConfig& config, Clock& clock)
    : ledger_(ledger),
      mode_(mode),
      allocator_(allocator),
      resolver_(resolver),
      queue_(queue),
      waiting_(waiting),
      unread_(unread),
      config_(config),
      clock_(clock) {}

absl::Status PreStartHandler::Handle(const std::string& resource,
                                     std::span<const std::string> ids) {
  RETURN_IF_ERROR(CheckIdList(resource, ids));
  ASSIGN_OR_RETURN(const ResolvedPod resolved, ResolvePod(resource, ids));
  if (resolved.inherited) return absl::OkStatus();
  if (!resolved.request.ok()) {
    waiting_.NoteRefusal(resolved.pod, std::nullopt, resolved.request.status());
    return resolved.request.status();
  }
  const AllocationRequest& request = *resolved.request;
  if (absl::Status prepared = queue_.Prepare(request); !prepared.ok()) {
    waiting_.NoteRefusal(request.owner, request, prepared);
    return prepared;
  }
  RETURN_IF_ERROR(waiting_.NoteStart(request.owner.uid));
  // Whoever wrote the specs, and for whichever container, the runtime must know them first.
  unread_.AwaitRead(request.SpecNames(), config_.Get()->cdi_settle_time);
  return absl::OkStatus();
}

absl::Status PreStartHandler::Adopt(const std::string& pod_uid,
                                    std::span<const Assignment> assignments) {
  std::vector<Assignment> ours = resolver_.Ours(assignments);
  if (ours.empty() || !std::ranges::all_of(ours, [&](const Assignment& assignment) {
        return allocator_.NamesDevices(assignment.resource);
      })) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const PodRecord record, resolver_.Describe(pod_uid, std::move(ours)));
  // Just after a kubelet restart, the list may lack the pod.
  if (record.lasting_containers.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const AllocationRequest request, mode_.ReadRequest(*ledger_.snapshot(), record));
  return ledger_.Prepare(request);
}

absl::StatusOr<PreStartHandler::ResolvedPod> PreStartHandler::ResolvePod(
    const std::string& resource, std::span<const std::string> ids) {
  // The kubelet's writes can land out of order, and it limits the rate of List calls.
  constexpr auto kLongestPause = std::chrono::seconds(2);
  // A kubelet that hangs makes each try slow, and gives up on its own call after 30 s.
  const TimePoint deadline = clock_.Now() + std::chrono::seconds(10);
  for (auto pause = std::chrono::milliseconds(10);; pause *= 2) {
    absl::StatusOr<ResolvedPod> resolved = TryResolvePod(resource, ids);
    if (resolved.ok() || pause > kLongestPause || clock_.Now() >= deadline) return resolved;
    // Ids that were never listed are not worth waiting for.
    if (absl::IsNotFound(resolved.status())) RETURN_IF_ERROR(allocator_.Check(resource, ids));
    if (!absl::IsResourceExhausted(resolved.status())) {
      resolver_.RefreshCheckpoint().IgnoreError();
    }
    clock_.SleepFor(pause);
  }
}

absl::StatusOr<PreStartHandler::ResolvedPod> PreStartHandler::TryResolvePod(
    const std::string& resource, std::span<const std::string> ids) {
  ASSIGN_OR_RETURN(const PodResolver::View view, resolver_.Sync());
  const std::shared_ptr<const Snapshot>& snapshot = view.snapshot;
  ASSIGN_OR_RETURN(const std::string uid,
                   resolver_.Owner(*view.checkpoint, resource, {ids.begin(), ids.end()}));

  std::vector<Assignment> ours = resolver_.Ours(view.checkpoint->at(uid));
  const absl::Status nodes = CheckNodes(*snapshot, ours);
  if (std::ranges::all_of(ours,
                          [&](const Assignment& each) { return IsInherited(*snapshot, each); })) {
    if (!nodes.ok()) return ResolvedPod{.pod = {uid}, .request = nodes};
    return ResolvedPod{.pod = {uid}, .request = AllocationRequest(), .inherited = true};
  }
  ResolvedPod resolved;
  // A reservation without a name may have been read from a list that lacked the pod.
  const Grant* held = snapshot->RoomOf(uid);
  if (held != nullptr && Matches(held->request, ours) &&
      (held == snapshot->GrantOf(uid) || !held->request.owner.name.empty())) {
    resolved = {held->request.owner, held->request};
  } else {
    ASSIGN_OR_RETURN(const PodRecord record, resolver_.Describe(uid, std::move(ours)));
    resolved = {record.pod, mode_.ReadRequest(*snapshot, record)};
  }
  if (!nodes.ok()) resolved.request = nodes;
  return resolved;
}

}  // namespace accelslice
