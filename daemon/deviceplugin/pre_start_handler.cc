#include "daemon/deviceplugin/pre_start_handler.h"

#include <algorithm>
#include <thread>

#include "absl/time/clock.h"
#include "daemon/base/log.h"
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

// After a reboot the kubelet replays our old replies, but devices may have come up under other
// numbers. The container would then get somebody else's.
absl::Status CheckNodes(const Snapshot& snapshot, std::span<const Assignment> assignments) {
  for (const Assignment& assignment : assignments) {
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
                                 const Allocator& allocator, PodResolver& resolver,
                                 const LiveConfig& config)
    : ledger_(ledger), mode_(mode), allocator_(allocator), resolver_(resolver), config_(config) {}

absl::Status PreStartHandler::Open(const std::string& resource, std::span<const std::string> ids) {
  RETURN_IF_ERROR(CheckIdList(resource, ids));
  ASSIGN_OR_RETURN(const ResolvedPod resolved, Identify(resource, ids));
  if (resolved.inherited) return absl::OkStatus();
  const absl::StatusOr<bool> wrote_specs =
      resolved.request.ok() ? ledger_.Admit(*resolved.request) : resolved.request.status();
  NoteOutcome(resolved, wrote_specs.status());
  if (wrote_specs.value_or(false)) std::this_thread::sleep_for(config_.Get()->cdi_settle_time);
  return wrote_specs.status();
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
  return ledger_.Admit(request).status();
}

std::vector<WaitingPod> PreStartHandler::Waiting() const {
  const MutexLock lock(mutex_);
  std::vector<WaitingPod> pods;
  pods.reserve(waiting_.size());
  for (const auto& [uid, waiting] : waiting_) pods.push_back(waiting);
  return pods;
}

void PreStartHandler::ForgetAllBut(const Checkpoint& checkpoint) {
  const MutexLock lock(mutex_);
  std::erase_if(waiting_, [&](const auto& entry) { return !checkpoint.contains(entry.first); });
}

absl::StatusOr<PreStartHandler::ResolvedPod> PreStartHandler::Identify(
    const std::string& resource, std::span<const std::string> ids) {
  // The kubelet's writes can land out of order, and it limits the rate of List calls.
  constexpr auto kLongestPause = std::chrono::seconds(2);
  for (auto pause = std::chrono::milliseconds(10);; pause *= 2) {
    absl::StatusOr<ResolvedPod> resolved = TryIdentify(resource, ids);
    if (resolved.ok() || pause > kLongestPause) return resolved;
    // Ids that were never offered are not worth waiting for.
    if (absl::IsNotFound(resolved.status())) RETURN_IF_ERROR(allocator_.Check(resource, ids));
    if (!absl::IsResourceExhausted(resolved.status())) {
      resolver_.RefreshCheckpoint().IgnoreError();
    }
    std::this_thread::sleep_for(pause);
  }
}

absl::StatusOr<PreStartHandler::ResolvedPod> PreStartHandler::TryIdentify(
    const std::string& resource, std::span<const std::string> ids) {
  ASSIGN_OR_RETURN(const PodResolver::View view, resolver_.Sync());
  const std::shared_ptr<const Snapshot>& snapshot = view.snapshot;
  ASSIGN_OR_RETURN(const std::string uid,
                   resolver_.Owner(*view.checkpoint, resource, {ids.begin(), ids.end()}));

  std::vector<Assignment> ours = resolver_.Ours(view.checkpoint->at(uid));
  if (std::ranges::all_of(ours,
                          [&](const Assignment& each) { return IsInherited(*snapshot, each); })) {
    return ResolvedPod{.pod = {uid}, .request = AllocationRequest(), .inherited = true};
  }
  const absl::Status nodes = CheckNodes(*snapshot, ours);
  ResolvedPod resolved;
  if (const Grant* held = snapshot->GrantOf(uid); held != nullptr && Matches(held->request, ours)) {
    resolved = {held->request.owner, held->request};
  } else {
    ASSIGN_OR_RETURN(const PodRecord record, resolver_.Describe(uid, std::move(ours)));
    resolved = {record.pod, mode_.ReadRequest(*snapshot, record)};
  }
  if (!nodes.ok()) resolved.request = nodes;
  return resolved;
}

void PreStartHandler::NoteOutcome(const ResolvedPod& resolved, const absl::Status& outcome) {
  const ObjectReference& pod = resolved.request.ok() ? resolved.request->owner : resolved.pod;
  const MutexLock lock(mutex_);
  if (outcome.ok()) {
    waiting_.erase(pod.uid);
    return;
  }
  WaitingPod& waiting =
      waiting_.try_emplace(pod.uid, WaitingPod{.pod = pod, .since = absl::Now()}).first->second;
  waiting.request = resolved.request.ok() ? std::optional(*resolved.request) : std::nullopt;
  if (waiting.reason == outcome) return;
  waiting.reason = outcome;
  Log(LogLevel::kWarning, "pod ", pod.Describe(), " waits: ", outcome.message());
}

}  // namespace accelslice
