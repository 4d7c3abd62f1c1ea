#include "daemon/deviceplugin/pod_resolver.h"

#include <algorithm>

#include "daemon/kubelet/takeover.h"
#include "hal/host_root.h"
#include "hal/status.h"

namespace accelslice {
namespace {

bool Has(const ListedPod::Container& container, const Assignment& assignment) {
  if (container.name != assignment.container) return false;
  const auto ids = container.ids.find(assignment.resource);
  return ids != container.ids.end() && ids->second == assignment.ids;
}

}  // namespace

PodResolver::PodResolver(const std::string& device_plugin_directory,
                         std::string pod_resources_socket, Ledger& ledger,
                         const Allocator& allocator, const WaitingPods& waiting,
                         std::function<void()> resend)
    : checkpoint_(device_plugin_directory),
      pod_resources_socket_(std::move(pod_resources_socket)),
      ledger_(ledger),
      allocator_(allocator),
      waiting_(waiting),
      resend_(std::move(resend)) {}

absl::StatusOr<PodResolver::View> PodResolver::Sync() {
  const MutexLock lock(sync_mutex_);
  const uint64_t generation = ledger_.snapshot()->generation;
  const absl::StatusOr<std::shared_ptr<const Checkpoint>> read = checkpoint_.Read();
  if (!read.ok() && !has_synced_) {
    // A kubelet that has never served a device plugin has no checkpoint.
    ledger_.SetReservationRule([unknown = !absl::IsNotFound(read.status())](const Snapshot&) {
      return Reservations{.unknown = unknown};
    });
  }
  ASSIGN_OR_RETURN(std::shared_ptr<const Checkpoint> checkpoint, read);
  has_synced_ = true;
  const std::set<std::string> never_starting = waiting_.Select(CanNeverStart);
  if (synced_ != checkpoint || never_starting_ != never_starting) {
    synced_ = checkpoint;
    never_starting_ = never_starting;
    ledger_.SetReservationRule([checkpoint, never_starting](const Snapshot& snapshot) {
      Reservations reservations = ReservationsIn(*checkpoint, snapshot);
      std::erase_if(reservations.allocated,
                    [&](const auto& entry) { return never_starting.contains(entry.second); });
      return reservations;
    });
    listener_();
  }
  return View{ledger_.snapshot(), std::move(checkpoint), generation};
}

std::shared_ptr<const Checkpoint> PodResolver::checkpoint() const {
  const MutexLock lock(sync_mutex_);
  return synced_;
}

absl::Status PodResolver::RefreshCheckpoint() {
  // List makes the kubelet forget ended pods, and any list from a plugin makes it write the file.
  const absl::Status listed = ListPodResources(pod_resources_socket_).status();
  resend_();
  return listed;
}

absl::StatusOr<std::string> PodResolver::Owner(const Checkpoint& checkpoint,
                                               const std::string& resource,
                                               std::vector<std::string> ids) const {
  std::ranges::sort(ids);
  // A lagging checkpoint can show these ids with the pod that had them before. The allocation ids
  // tell the two apart; one may be on another container, since an init container's ids are used
  // again.
  const std::set<std::string> allocation_ids = allocator_.AllocationIdsOf(resource, ids);
  std::vector<std::string> owners;
  for (const auto& [uid, assignments] : checkpoint) {
    bool holds = false;
    size_t current = 0;
    for (const Assignment& assignment : assignments) {
      holds |= assignment.resource == resource && assignment.ids == ids;
      current += allocation_ids.count(assignment.allocation_id);
    }
    if (holds && current == allocation_ids.size()) owners.push_back(uid);
  }
  if (owners.size() == 1) return owners.front();
  return absl::NotFoundError(absl::StrCat("the kubelet's checkpoint has ", owners.size(),
                                          " pods with exactly these ", ids.size(), " ids of ",
                                          resource, " (the first is ", Excerpt(ids.front()), ")"));
}

std::vector<Assignment> PodResolver::Ours(std::span<const Assignment> assignments) const {
  std::vector<Assignment> ours;
  for (const Assignment& assignment : assignments) {
    if (!assignment.allocation_id.empty() || allocator_.Serves(assignment.resource))
      ours.push_back(assignment);
  }
  return ours;
}

absl::StatusOr<PodRecord> PodResolver::Describe(const std::string& pod_uid,
                                                std::vector<Assignment> ours) {
  ASSIGN_OR_RETURN(const std::vector<ListedPod> pods, ListPods());
  return Describe(pod_uid, std::move(ours), pods);
}

absl::StatusOr<std::vector<ListedPod>> PodResolver::ListPods() const {
  ASSIGN_OR_RETURN(std::vector<ListedPod> pods, ListPodResources(pod_resources_socket_));
  if (pods.empty()) return absl::UnavailableError("the kubelet lists no pods yet");
  return pods;
}

absl::StatusOr<PodRecord> PodResolver::Describe(const std::string& pod_uid,
                                                std::vector<Assignment> ours,
                                                std::span<const ListedPod> pods) const {
  PodRecord record = {.pod = {.uid = pod_uid}, .assignments = std::move(ours)};
  const auto listed = std::ranges::find_if(pods, [&](const ListedPod& pod) {
    return std::ranges::find_first_of(pod.containers, record.assignments, Has) !=
           pod.containers.end();
  });
  // Only its ordinary init containers have devices, so nothing in the list leads to its name.
  if (listed == pods.end()) return record;

  record.pod = {pod_uid, listed->name_space, listed->name};
  for (const ListedPod::Container& container : listed->containers) {
    record.lasting_containers.push_back(container.name);
    const auto recorded = std::ranges::count_if(
        record.assignments,
        [&](const Assignment& assignment) { return Has(container, assignment); });
    if (recorded <
        std::ranges::count_if(
            container.ids, [&](const auto& entry) { return allocator_.Serves(entry.first); })) {
      return absl::UnavailableError(
          absl::StrCat("the kubelet's checkpoint has only a part of pod ", record.pod.Describe()));
    }
  }
  return record;
}

}  // namespace accelslice
