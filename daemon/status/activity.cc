#include "daemon/status/activity.h"

#include <algorithm>

#include "daemon/base/recent_log.h"
#include "daemon/kubelet/claim_users.h"
#include "daemon/ledger/refusal.h"
#include "hal/utf8.h"

namespace accelslice {
namespace {

std::string Rfc3339(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

void Fill(const CallStats::Totals& totals, api::Call& out) {
  out.set_errors(totals.errors);
  out.set_total_seconds(totals.seconds);
  for (size_t i = 0; i < totals.buckets.size(); ++i) {
    out.set_count(out.count() + totals.buckets[i]);
    if (i == CallStats::kBoundsSeconds.size()) break;
    api::Call::Bucket& bucket = *out.add_buckets();
    bucket.set_max_seconds(CallStats::kBoundsSeconds[i]);
    bucket.set_count(out.count());
  }
}

void AddCalls(const std::map<absl::string_view, CallStats::Totals>& calls, api::Status& status) {
  for (const auto& [method, totals] : calls) {
    api::Call& out = *status.add_calls();
    out.set_method(std::string(method));
    Fill(totals, out);
  }
}

// What a pod and a claim that wait have in common.
void SetWait(const auto& waiting, auto& out) {
  out.set_reason(ValidUtf8(waiting.reason.message()));
  out.set_since(Rfc3339(waiting.since));
  out.set_stuck(RefusalOf(waiting.reason) != Refusal::kNoRoom);
}

}  // namespace

void ReportActivity(const PluginStatus& plugin, const std::map<std::string, int>& worker_restarts,
                    api::Status& status) {
  for (const ResourceStatus& resource : plugin.resources) {
    api::Resource& out = *status.add_resources();
    out.set_name(resource.name);
    out.set_allocatable(resource.allocatable);
    out.set_connected(resource.connected);
    out.set_registrations(resource.registrations);
  }
  for (const WaitingPod& waiting : plugin.waiting) {
    api::WaitingPod& out = *status.add_waiting();
    out.set_namespace_(waiting.pod.name_space);
    out.set_pod(waiting.pod.name);
    out.set_pod_uid(waiting.pod.uid);
    SetWait(waiting, out);
  }
  AddCalls(plugin.calls, status);
  for (const auto& [backend, restarts] : worker_restarts) {
    api::Worker& out = *status.add_workers();
    out.set_backend(backend);
    out.set_restarts(restarts);
  }
  for (const LogEntry& entry : RecentLog()) {
    api::Change& out = *status.add_changes();
    out.set_time(Rfc3339(entry.time));
    out.set_level(entry.level);
    out.set_message(ValidUtf8(entry.message));
  }
}

void ReportDra(const DraStatus& dra, const PodsByUid& pods, api::Status& status) {
  AddCalls(dra.calls, status);
  if (!dra.active) return;
  status.mutable_dra()->set_registered(dra.registered);
  status.mutable_dra()->set_published(dra.published);
  status.mutable_dra()->set_whole_only_reason(ValidUtf8(dra.whole_only_reason));
  for (const WaitingClaim& waiting : dra.waiting) {
    api::WaitingClaim& out = *status.add_waiting_claims();
    out.set_namespace_(waiting.claim.name_space);
    out.set_claim(waiting.claim.name);
    out.set_claim_uid(waiting.claim.uid);
    for (const ClaimUser& user : UsersOf(pods, waiting.claim)) {
      if (std::ranges::count(out.pods(), user.pod.name) == 0) out.add_pods(user.pod.name);
    }
    SetWait(waiting, out);
  }
}

void ReportEvictions(const std::string& reason, int count, api::Status& status) {
  api::Evictions& out = *status.add_evictions();
  out.set_reason(reason);
  out.set_count(count);
}

void ReportConfig(const Config& config, api::Status& status) {
  status.set_config(ValidUtf8(config.text));
  status.set_merged_config(ValidUtf8(config.merged_text));
  for (const std::string& entry : config.matched_nodes) status.add_matched_nodes(entry);
}

}  // namespace accelslice
