#include "daemon/deviceplugin/waiting_pods.h"

#include "absl/time/clock.h"
#include "daemon/base/log.h"
#include "daemon/ledger/refusal.h"

namespace accelslice {

bool CanNeverStart(const WaitingPod& waiting) {
  return RefusalOf(waiting.reason) == Refusal::kNeverFits ||
         (!waiting.request && absl::IsInvalidArgument(waiting.reason));
}

void WaitingPods::NoteRefusal(const ObjectReference& pod, std::optional<AllocationRequest> request,
                              const absl::Status& reason) {
  const Entry first = {.pod = {.pod = pod, .since = absl::Now(), .steady_since = clock_.Now()}};
  {
    const MutexLock lock(mutex_);
    WaitingPod& waiting = entries_.try_emplace(pod.uid, first).first->second.pod;
    waiting.request = std::move(request);
    if (std::exchange(waiting.reason, reason) == reason) return;
  }
  Log(LogLevel::kWarning, "pod ", pod.Describe(), " waits: ", reason.message());
  listener_();
}

absl::Status WaitingPods::NoteStart(const std::string& pod_uid) {
  const MutexLock lock(mutex_);
  const auto entry = entries_.find(pod_uid);
  if (entry == entries_.end()) return absl::OkStatus();
  if (entry->second.evicting) return absl::AbortedError("the pod is being evicted");
  entries_.erase(entry);
  return absl::OkStatus();
}

void WaitingPods::Nominate(const std::string& pod_uid, std::set<DeviceId> devices) {
  const MutexLock lock(mutex_);
  const auto entry = entries_.find(pod_uid);
  if (entry != entries_.end()) entry->second.pod.nominated = std::move(devices);
}

void WaitingPods::MarkLeaving(const std::string& pod_uid) {
  {
    const MutexLock lock(mutex_);
    const auto entry = entries_.find(pod_uid);
    if (entry != entries_.end()) entry->second.pod.leaving = true;
  }
  listener_();
}

bool WaitingPods::BeginEviction(const std::string& pod_uid) {
  const MutexLock lock(mutex_);
  const auto entry = entries_.find(pod_uid);
  if (entry == entries_.end()) return false;
  entry->second.evicting = true;
  return true;
}

void WaitingPods::CancelEviction(const std::string& pod_uid) {
  const MutexLock lock(mutex_);
  const auto entry = entries_.find(pod_uid);
  if (entry != entries_.end()) entry->second.evicting = false;
}

std::vector<WaitingPod> WaitingPods::List() const {
  const MutexLock lock(mutex_);
  std::vector<WaitingPod> pods;
  pods.reserve(entries_.size());
  for (const auto& [uid, entry] : entries_) pods.push_back(entry.pod);
  return pods;
}

std::set<std::string> WaitingPods::Select(
    const std::function<bool(const WaitingPod&)>& matches) const {
  const MutexLock lock(mutex_);
  std::set<std::string> uids;
  for (const auto& [uid, entry] : entries_) {
    if (matches(entry.pod)) uids.insert(uid);
  }
  return uids;
}

void WaitingPods::ForgetAllBut(const Checkpoint& checkpoint) {
  const MutexLock lock(mutex_);
  std::erase_if(entries_, [&](const auto& entry) { return !checkpoint.contains(entry.first); });
}

}  // namespace accelslice
