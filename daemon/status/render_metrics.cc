#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "daemon/status/render.h"
#include "daemon/status/wording.h"
#include "prometheus/text_serializer.h"

namespace accelslice {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;
using Value = std::optional<double>;

constexpr double kMib = 1 << 20;
constexpr double kGib = 1 << 30;

// One metric of each `Subject`. A name that ends in _total is a counter. No value, no series.
template <typename Subject>
struct Metric {
  std::string name;
  const char* help;
  Value (*value)(const Subject&);
};

Value If(bool known, double value) { return known ? Value(value) : std::nullopt; }
Value Known(double value) { return value; }
Value Flag(bool value) { return value ? 1 : 0; }

Value CountStuck(const auto& waiting) {
  return std::ranges::count_if(waiting, [](const auto& each) { return each.stuck(); });
}

std::vector<Metric<api::Status>> DaemonMetrics() {
  return {
      {"ready", "1 if the kubelet is connected for all that the daemon serves.",
       [](auto& s) { return Flag(s.ready()); }},
      {"problems", "Problems that status lists.", [](auto& s) { return Known(s.problems_size()); }},
      {"waiting_pods", "Pods that wait for room on a device.",
       [](auto& s) { return Known(s.waiting_size()); }},
      {"stuck_pods", "Those of the waiting pods that lack something other than room.",
       [](auto& s) { return CountStuck(s.waiting()); }},
      {"waiting_claims", "Claims that could not be prepared yet.",
       [](auto& s) { return Known(s.waiting_claims_size()); }},
      {"stuck_claims", "Those of the waiting claims that lack something other than room.",
       [](auto& s) { return CountStuck(s.waiting_claims()); }},
      {"dra_registered", "1 if the kubelet has accepted the DRA driver.",
       [](auto& s) { return If(s.has_dra(), s.dra().registered() ? 1 : 0); }},
      {"dra_published", "1 if the node's ResourceSlices are up to date.",
       [](auto& s) { return If(s.has_dra(), s.dra().published() ? 1 : 0); }},
      {"dra_whole_only", "1 if DRA publishes only whole devices.",
       [](auto& s) { return If(s.has_dra(), s.dra().whole_only_reason().empty() ? 0 : 1); }},
  };
}

std::vector<Metric<api::Device>> DeviceMetrics() {
  return {
      {"device_healthy", "1 if healthy, 0 if unhealthy or unknown.",
       [](auto& d) { return Flag(IsHealthy(d)); }},
      {"device_missing", "1 if it is no longer on the node, and has not been dismissed.",
       [](auto& d) { return Flag(d.missing()); }},
      {"device_disabled", "1 if the configuration turns it off.",
       [](auto& d) { return Flag(!d.disabled_by().empty()); }},
      {"device_cordoned", "1 if cordoned.", [](auto& d) { return Flag(d.cordoned()); }},
      {"device_held_back", "1 if the daemon keeps new pods off the device.",
       [](auto& d) { return Flag(!d.held_back_reason().empty()); }},
      {"device_dra", "1 if DRA serves it, 0 if the device plugin does.",
       [](auto& d) { return Flag(d.api() == "dra"); }},
      {"device_moving", "1 if it goes to the other API once its holders have ended.",
       [](auto& d) { return Flag(!d.moving_to().empty()); }},
      {"device_memory_bytes", "The device's memory.",
       [](auto& d) { return If(d.memory_mib() > 0, d.memory_mib() * kMib); }},
      {"device_cores", "The device's cores.", [](auto& d) { return If(d.cores() > 0, d.cores()); }},
      {"device_free_memory_bytes", "Memory that further slices could take.",
       [](auto& d) { return If(IsSliceable(d), d.free_memory_gib() * kGib); }},
      {"device_free_cores_ratio", "The share of cores that further slices could take.",
       [](auto& d) { return If(IsSliceable(d), d.free_core_percent() / 100.0); }},
      {"device_memory_used_bytes", "Memory in use.",
       [](auto& d) { return If(d.has_memory_used_mib(), d.memory_used_mib() * kMib); }},
      {"device_utilization_ratio", "How busy the device is.",
       [](auto& d) { return If(d.has_utilization_percent(), d.utilization_percent() / 100); }},
      {"device_temperature_celsius", "The device's temperature.",
       [](auto& d) { return If(d.has_temperature_celsius(), d.temperature_celsius()); }},
      {"device_power_watts", "The device's power draw.",
       [](auto& d) { return If(d.has_power_watts(), d.power_watts()); }},
  };
}

std::vector<Metric<api::Grant>> GrantMetrics() {
  return {
      {"grant_memory_bytes", "Memory granted to a container.",
       [](auto& g) { return If(g.memory_mib() > 0, g.memory_mib() * kMib); }},
      {"grant_cores_ratio", "The share of a device's cores granted to a container.",
       [](auto& g) { return Known(g.core_percent() / 100.0); }},
      {"grant_memory_measured_bytes", "Memory that the driver counts for a container.",
       [](auto& g) { return If(g.has_measured_memory_mib(), g.measured_memory_mib() * kMib); }},
      {"grant_utilization_ratio", "How busy a container keeps the whole device.",
       [](auto& g) { return If(g.has_utilization_percent(), g.utilization_percent() / 100); }},
      {"grant_over_memory", "1 if a container is further above its cap than overhead explains.",
       [](auto& g) { return If(g.has_over_memory(), g.over_memory() ? 1 : 0); }},
      {"grant_memory_used_bytes", "Memory in use on a whole device, or as the limiter counts it.",
       [](auto& g) { return If(g.has_memory_used_mib(), g.memory_used_mib() * kMib); }},
      {"grant_memory_peak_bytes", "The most memory that the limiter has counted for a container.",
       [](auto& g) { return If(g.has_memory_peak_mib(), g.memory_peak_mib() * kMib); }},
      {"grant_refused_allocations_total", "Allocations that the limiter refused.",
       [](auto& g) { return If(g.has_refused_allocations(), g.refused_allocations()); }},
  };
}

std::vector<Metric<api::Resource>> ResourceMetrics() {
  return {
      {"resource_allocatable", "Healthy units that the kubelet was last told of.",
       [](auto& r) { return Known(r.allocatable()); }},
      {"resource_connected", "1 if the kubelet has a live stream.",
       [](auto& r) { return Flag(r.connected()); }},
      {"registrations_total", "Registrations with the kubelet.",
       [](auto& r) { return Known(r.registrations()); }},
  };
}

template <typename Subject>
using Labelled = std::vector<std::pair<Labels, const Subject*>>;

template <typename Subject>
Labelled<Subject> By(const char* label, const std::string& (Subject::*name)() const,
                     const google::protobuf::RepeatedPtrField<Subject>& subjects) {
  Labelled<Subject> labelled;
  for (const Subject& subject : subjects) {
    labelled.emplace_back(Labels{{label, (subject.*name)()}}, &subject);
  }
  return labelled;
}

Labelled<api::Device> DeviceFacts(const api::Status& status) {
  Labelled<api::Device> labelled;
  for (const api::Device& d : status.devices()) {
    labelled.emplace_back(Labels{{"device", d.id()},
                                 {"backend", d.backend()},
                                 {"model", d.model()},
                                 {"resource", d.resource()},
                                 {"pci_address", d.pci_address()},
                                 {"driver_version", d.driver_version()}},
                          &d);
  }
  return labelled;
}

Labels LabelsOf(const api::Grant& g, const api::Device& device) {
  return {{"namespace", g.namespace_()},
          {"pod", g.pod().empty() ? g.pod_uid() : g.pod()},
          {"container", g.container()},
          {"device", device.id()}};
}

Labelled<api::Grant> OwnedGrants(const api::Status& status) {
  Labelled<api::Grant> labelled;
  for (const api::Device& device : status.devices()) {
    for (const api::Grant& g : device.grants()) {
      if (g.borrowed_from().empty()) labelled.emplace_back(LabelsOf(g, device), &g);
    }
  }
  return labelled;
}

// Each container once for each of its claims on a device, whether or not the share counts under it.
Labelled<api::Grant> ClaimUsers(const api::Status& status) {
  std::map<Labels, const api::Grant*> distinct;
  for (const api::Device& device : status.devices()) {
    for (const api::Grant& g : device.grants()) {
      if (g.claim_uid().empty()) continue;
      Labels labels = LabelsOf(g, device);
      labels.push_back({"claim", g.claim()});
      distinct[labels] = &g;
    }
  }
  return {distinct.begin(), distinct.end()};
}

// Subjects with equal labels are summed, as a pod and its replacement of the same name can be.
template <typename Subject>
void Add(const Labelled<Subject>& subjects, const std::vector<Metric<Subject>>& metrics,
         std::vector<MetricFamily>& families) {
  for (const Metric<Subject>& metric : metrics) {
    std::map<Labels, double> series;
    for (const auto& [labels, subject] : subjects) {
      if (const Value value = metric.value(*subject)) series[labels] += *value;
    }
    MetricFamily family{"accelslice_" + metric.name, metric.help,
                        metric.name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge};
    for (const auto& [labels, value] : series) {
      family.metric.push_back({.label = labels, .counter = {value}, .gauge = {value}});
    }
    families.push_back(std::move(family));
  }
}

MetricFamily Durations(const Labelled<api::Call>& calls) {
  MetricFamily family{"accelslice_call_duration_seconds", "How long the kubelet's calls took.",
                      MetricType::Histogram};
  for (const auto& [labels, call] : calls) {
    prometheus::ClientMetric series{.label = labels,
                                    .histogram = {call->count(), call->total_seconds()}};
    for (const api::Call::Bucket& bucket : call->buckets()) {
      series.histogram.bucket.push_back({bucket.count(), bucket.max_seconds()});
    }
    family.metric.push_back(std::move(series));
  }
  return family;
}

}  // namespace

std::string RenderMetrics(const api::Status& status) {
  const Labels daemon = {
      {"version", status.version()}, {"node", status.node()}, {"scheduler", status.scheduler()}};
  const Labelled<api::Call> calls = By("method", &api::Call::method, status.calls());
  const auto one = [](auto&) { return Known(1); };

  std::vector<MetricFamily> families;
  Add<api::Status>({{daemon, &status}}, {{"info", "Facts about the daemon.", one}}, families);
  Add({{Labels(), &status}}, DaemonMetrics(), families);
  Add(DeviceFacts(status), {{"device_info", "Facts about a device.", one}}, families);
  Add(By("device", &api::Device::id, status.devices()), DeviceMetrics(), families);
  Add(OwnedGrants(status), GrantMetrics(), families);
  Add(ClaimUsers(status), {{"claim_info", "A container that uses a claim.", one}}, families);
  Add(By("reason", &api::Evictions::reason, status.evictions()),
      {{"evictions_total", "Pods that the daemon has evicted.",
        [](auto& e) { return Known(e.count()); }}},
      families);
  Add(By("resource", &api::Resource::name, status.resources()), ResourceMetrics(), families);
  Add(By("backend", &api::Worker::backend, status.workers()),
      {{"worker_restarts_total", "Restarts of the process that runs a vendor's library.",
        [](auto& w) { return Known(w.restarts()); }}},
      families);
  Add(calls,
      {{"call_errors_total", "The kubelet's calls that failed, other than for lack of room.",
        [](auto& c) { return Known(c.errors()); }}},
      families);
  families.push_back(Durations(calls));
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace accelslice
