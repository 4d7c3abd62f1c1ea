#include "daemon/status/activity.h"

#include "daemon/base/recent_log.h"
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
    out.set_reason(ValidUtf8(waiting.reason.message()));
    out.set_since(Rfc3339(waiting.since));
  }
  for (const auto& [method, totals] : plugin.calls) {
    api::Call& out = *status.add_calls();
    out.set_method(std::string(method));
    Fill(totals, out);
  }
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

}  // namespace accelslice
