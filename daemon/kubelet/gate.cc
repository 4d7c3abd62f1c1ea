#include "daemon/kubelet/gate.h"

#include <algorithm>
#include <thread>

#include "absl/time/clock.h"
#include "daemon/kubelet/takeover.h"
#include "daemon/system/log.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// Whether the claim was read from exactly these assignments.
bool Matches(const Claim& claim, std::span<const Assignment> assignments) {
  size_t held = 0;
  for (const Holder& holder : claim.holders) held += holder.ids.size();
  return held == assignments.size() &&
         std::ranges::all_of(assignments, [&](const Assignment& assignment) {
           return std::ranges::any_of(claim.holders, [&](const Holder& holder) {
             const auto ids = holder.ids.find(assignment.resource);
             return holder.container == assignment.container && ids != holder.ids.end() &&
                    ids->second == assignment.ids &&
                    (!assignment.receipt_is_cdi_name ||
                     std::ranges::count(holder.cdi_names, assignment.receipt) > 0);
           });
         });
}

bool IsGranted(const Snapshot& snapshot, const std::string& resource, const std::string& id) {
  for (const auto& [uid, grant] : snapshot.records->grants) {
    for (const Holder& holder : grant->claim.holders) {
      const auto ids = holder.ids.find(resource);
      if (ids != holder.ids.end() && std::ranges::binary_search(ids->second, id)) return true;
    }
  }
  return false;
}

// After a reboot the kubelet replays our old replies, but devices may have come up under other
// numbers. The container would then get somebody else's.
absl::Status CheckNodes(const Snapshot& snapshot, std::span<const Assignment> assignments) {
  for (const Assignment& assignment : assignments) {
    if (assignment.receipt.empty() || assignment.nodes.empty()) continue;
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

Gate::Gate(Ledger& ledger, const FrontEnd& front_end, const Allocator& allocator, PodFinder& finder,
           const LiveConfig& config)
    : ledger_(ledger),
      front_end_(front_end),
      allocator_(allocator),
      finder_(finder),
      config_(config) {}

absl::Status Gate::Open(const std::string& resource, std::span<const std::string> ids) {
  RETURN_IF_ERROR(CheckIdList(resource, ids));
  ASSIGN_OR_RETURN(const Applicant applicant, Identify(resource, ids));
  if (applicant.inherited) return absl::OkStatus();
  const absl::StatusOr<bool> wrote_specs =
      applicant.claim.ok() ? ledger_.Admit(*applicant.claim) : applicant.claim.status();
  NoteOutcome(applicant, wrote_specs.status());
  if (wrote_specs.value_or(false)) std::this_thread::sleep_for(config_.Get()->cdi_settle_time);
  return wrote_specs.status();
}

absl::Status Gate::Adopt(const std::string& pod_uid, std::span<const Assignment> assignments) {
  std::vector<Assignment> ours = finder_.Ours(assignments);
  if (ours.empty() || !std::ranges::all_of(ours, [&](const Assignment& assignment) {
        return allocator_.NamesDevices(assignment.resource);
      })) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const PodRecord record,
                   finder_.Describe(pod_uid, std::move(ours), Clock::now()));
  // Just after a kubelet restart, the list may lack the pod.
  if (record.lasting_containers.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Claim claim, front_end_.ReadClaim(*ledger_.snapshot(), record));
  return ledger_.Admit(claim).status();
}

std::vector<WaitingPod> Gate::Waiting() const {
  const MutexLock lock(mutex_);
  std::vector<WaitingPod> pods;
  pods.reserve(waiting_.size());
  for (const auto& [uid, waiting] : waiting_) pods.push_back(waiting);
  return pods;
}

void Gate::ForgetAllBut(const Checkpoint& checkpoint) {
  const MutexLock lock(mutex_);
  std::erase_if(waiting_, [&](const auto& entry) { return !checkpoint.contains(entry.first); });
}

absl::StatusOr<Gate::Applicant> Gate::Identify(const std::string& resource,
                                               std::span<const std::string> ids) {
  // The kubelet's writes can land out of order, and it limits the rate of List calls.
  constexpr auto kLongestPause = std::chrono::seconds(2);
  for (auto pause = std::chrono::milliseconds(10);; pause *= 2) {
    const Clock::time_point started = Clock::now();
    absl::StatusOr<Applicant> applicant = TryIdentify(resource, ids, started);
    if (applicant.ok() || pause > kLongestPause) return applicant;
    // Ids that were never offered are not worth waiting for.
    if (absl::IsNotFound(applicant.status())) RETURN_IF_ERROR(allocator_.Check(resource, ids));
    if (!absl::IsResourceExhausted(applicant.status())) {
      finder_.RefreshCheckpoint(started).IgnoreError();
    }
    std::this_thread::sleep_for(pause);
  }
}

absl::StatusOr<Gate::Applicant> Gate::TryIdentify(const std::string& resource,
                                                  std::span<const std::string> ids,
                                                  Clock::time_point started) {
  if (!IsGranted(*ledger_.snapshot(), resource, ids.front())) finder_.AskAhead(started);
  ASSIGN_OR_RETURN(const PodFinder::View view, finder_.Look());
  const std::shared_ptr<const Snapshot>& snapshot = view.snapshot;
  ASSIGN_OR_RETURN(const std::string uid,
                   finder_.Owner(*view.checkpoint, resource, {ids.begin(), ids.end()}));

  std::vector<Assignment> ours = finder_.Ours(view.checkpoint->at(uid));
  if (std::ranges::all_of(ours,
                          [&](const Assignment& each) { return IsInherited(*snapshot, each); })) {
    return Applicant{.pod = {uid}, .claim = Claim(), .inherited = true};
  }
  const absl::Status nodes = CheckNodes(*snapshot, ours);
  Applicant applicant;
  if (const Grant* held = snapshot->GrantOf(uid); held != nullptr && Matches(held->claim, ours)) {
    applicant = {held->claim.pod, held->claim};
  } else {
    ASSIGN_OR_RETURN(const PodRecord record, finder_.Describe(uid, std::move(ours), started));
    applicant = {record.pod, front_end_.ReadClaim(*snapshot, record)};
  }
  if (!nodes.ok()) applicant.claim = nodes;
  return applicant;
}

void Gate::NoteOutcome(const Applicant& applicant, const absl::Status& outcome) {
  const Pod& pod = applicant.claim.ok() ? applicant.claim->pod : applicant.pod;
  const MutexLock lock(mutex_);
  if (outcome.ok()) {
    waiting_.erase(pod.uid);
    return;
  }
  WaitingPod& waiting =
      waiting_.try_emplace(pod.uid, WaitingPod{.pod = pod, .since = absl::Now()}).first->second;
  waiting.claim = applicant.claim.ok() ? std::optional(*applicant.claim) : std::nullopt;
  if (waiting.reason == outcome) return;
  waiting.reason = outcome;
  Log(LogLevel::kWarning, "pod ", pod.Describe(), " waits: ", outcome.message());
}

}  // namespace accelslice
