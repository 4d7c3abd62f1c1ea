#include "daemon/deviceplugin/stock/evictor.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "daemon/base/log.h"
#include "daemon/ledger/placement.h"
#include "hal/status.h"

namespace accelslice {

Evictor::Evictor(Api& api, ClusterCache& cache, const Ledger& ledger, DevicePlugin& plugin,
                 UnplaceableRequests& unplaceable, Problems& problems, const LiveConfig& config)
    : api_(api),
      cache_(cache),
      ledger_(ledger),
      plugin_(plugin),
      unplaceable_(unplaceable),
      problems_(problems),
      config_(config),
      thread_([this] {
        while (alarm_.Pause(std::chrono::seconds(2)))
          problems_.Report("evicting stuck pods", Review());
      }) {}

Evictor::~Evictor() {
  alarm_.Stop();
  thread_.join();
}

absl::Status Evictor::Review() {
  const std::shared_ptr<const Config> config = config_.Get();
  if (!config->evict_stuck_pods) return absl::OkStatus();
  cache_.WatchPods();
  const std::vector<WaitingPod> pods = plugin_.Waiting();
  std::erase_if(verdicts_, [&](const auto& entry) {
    return std::ranges::none_of(
        pods, [&](const WaitingPod& waiting) { return waiting.pod.uid == entry.first; });
  });
  // Asked first: a replacement must find the node's lowered amounts, or it comes straight back.
  const bool scheduler_knows = plugin_.Settled();

  absl::Status first_failure;
  for (const WaitingPod& waiting : pods) {
    const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
    if (!waiting.request || absl::Now() < waiting.since + absl::FromChrono(config->evict_after) ||
        snapshot->GrantOf(waiting.pod.uid)) {
      continue;
    }
    // A pod that no device could ever hold is left, with its event, for its author to correct.
    const absl::Status cause = Place(*snapshot, *waiting.request).status();
    if (!absl::IsResourceExhausted(cause)) continue;

    const auto verdict = verdicts_.find(waiting.pod.uid);
    absl::Status status;
    if (verdict == verdicts_.end()) {
      status = Judge(waiting);
    } else if (verdict->second == Verdict::kDoomed && scheduler_knows) {
      status = Evict(waiting, cause);
    }
    if (!absl::IsNotFound(status)) first_failure.Update(Annotate(status, waiting.pod.Describe()));
  }
  return first_failure;
}

absl::Status Evictor::Judge(const WaitingPod& waiting) {
  ASSIGN_OR_RETURN(const PodObject object, cache_.FindPod(waiting.pod));
  const bool doomed = object.has_controller && object.pending && !object.deleting;
  verdicts_[waiting.pod.uid] = doomed ? Verdict::kDoomed : Verdict::kSpared;
  if (doomed) {
    unplaceable_.Add(*waiting.request);
    plugin_.Republish();
  }
  return absl::OkStatus();
}

absl::Status Evictor::Evict(const WaitingPod& waiting, const absl::Status& cause) {
  ASSIGN_OR_RETURN(const PodObject object, cache_.FindPod(waiting.pod));
  RETURN_IF_ERROR(api_.Evict(object));
  verdicts_[waiting.pod.uid] = Verdict::kEvicted;
  const std::string message = absl::StrCat(
      "evicted after finding no room on this node for ",
      absl::FormatDuration(absl::FromChrono(config_.Get()->evict_after)), ": ", cause.message());
  Log(LogLevel::kWarning, "pod ", object.pod.Describe(), " ", message);
  return api_.RecordWarning(object.pod, "NoRoomOnDevices", message);
}

}  // namespace accelslice
