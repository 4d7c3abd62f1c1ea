#include "daemon/status/wording.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace accelslice {
namespace {

using absl::StrCat;
using absl::StrFormat;

std::string Gib(double mib) { return StrFormat("%.3g", mib / 1024); }

std::string JoinKnown(const std::vector<std::pair<bool, std::string>>& figures) {
  std::vector<std::string> known;
  for (const auto& [is_known, text] : figures) {
    if (is_known) known.push_back(text);
  }
  return absl::StrJoin(known, ", ");
}

std::string NameOf(const auto& container) {
  if (!container.pod().empty()) return StrCat(container.namespace_(), "/", container.pod());
  return container.pod_uid().empty() ? "an unnamed pod" : container.pod_uid();
}

std::string PodsOn(const api::Device& device) {
  std::set<std::string> pods;
  for (const api::Grant& grant : device.grants()) pods.insert(PodName(grant));
  return pods.empty() ? "no pods" : absl::StrJoin(pods, ", ");
}

}  // namespace

bool IsHealthy(const api::Device& device) { return device.health() == "healthy"; }

bool IsSliceable(const api::Device& device) {
  return device.form() != "whole" && device.unsliceable_reason().empty() &&
         device.nominal_memory_gib() > 0;
}

std::vector<std::string> Restrictions(const api::Device& device) {
  std::vector<std::string> words;
  if (!device.disabled_by().empty()) words.emplace_back("disabled");
  if (device.cordoned()) words.emplace_back("cordoned");
  if (!device.held_back_reason().empty()) words.emplace_back("held back");
  return words;
}

std::vector<Trouble> Troubles(const api::Status& status) {
  std::vector<Trouble> troubles;
  std::vector<std::string> unconnected;
  for (const api::Resource& resource : status.resources()) {
    if (!resource.connected()) unconnected.push_back(resource.name());
  }
  if (!unconnected.empty()) {
    troubles.push_back({true, "The kubelet is not connected", absl::StrJoin(unconnected, ", ")});
  } else if (!status.ready()) {
    troubles.push_back({true, "The daemon is not ready", "/readyz gives the reason"});
  }
  for (const api::Device& d : status.devices()) {
    if (!IsHealthy(d) && (d.disabled_by().empty() || !d.grants().empty())) {
      troubles.push_back(
          {true, StrCat(d.id(), d.health() == "unknown" ? " has unknown health" : " is unhealthy"),
           d.health_reason(), PodsOn(d)});
    }
    if (!d.held_back_reason().empty())
      troubles.push_back({true, d.id() + " is held back", d.held_back_reason()});
    if (d.cordoned()) {
      troubles.push_back({false, d.id() + " is cordoned", d.cordon_reason(), PodsOn(d)});
    }
  }
  for (const std::string& problem : status.problems()) {
    troubles.push_back({true, "Problem", problem});
  }
  for (const std::string& notice : status.notices()) troubles.push_back({false, "Notice", notice});
  for (const api::WaitingPod& pod : status.waiting()) {
    troubles.push_back(
        {false, StrCat(NameOf(pod), " has waited since ", pod.since()), pod.reason()});
  }
  std::ranges::stable_partition(troubles, &Trouble::fault);
  return troubles;
}

std::vector<Bar> Bars(const api::Device& device) {
  Bar memory{"memory"};
  Bar cores{"cores"};
  double mib = 0;
  int percent = 0;
  for (const api::Grant& grant : device.grants()) {
    const int owned = grant.borrowed_from().empty() ? 1 : 0;
    const double share =
        grant.whole() ? 1 : grant.memory_mib() / std::max<double>(device.memory_mib(), 1);
    memory.shares.push_back(owned * std::min(share, 1.0));
    cores.shares.push_back(owned * grant.core_percent() / 100.0);
    mib += owned * grant.memory_mib();
    percent += owned * grant.core_percent();
  }
  memory.caption = device.memory_mib() > 0 ? StrCat(Gib(mib), "/", Gib(device.memory_mib()), " GiB")
                                           : "size unknown";
  cores.caption = StrCat(percent, "%");
  return {memory, cores};
}

std::string PodName(const api::Grant& grant) { return NameOf(grant); }

std::string Figures(const api::Grant& g) {
  if (!g.borrowed_from().empty()) return "borrows from " + g.borrowed_from();
  return JoinKnown({
      {g.whole(), "whole device"},
      {!g.whole(), StrCat(Gib(g.memory_mib()), " GiB (limit: ", g.memory_enforcement(), ")")},
      {!g.whole() && g.core_percent() == 0, "shared cores (no mask)"},
      {!g.whole() && g.core_percent() > 0,
       StrCat(g.core_percent(), "% (limit: ", g.core_enforcement(), ")")},
      {g.has_measured_memory_mib(),
       StrCat("uses ", g.measured_memory_mib(), " MiB", g.over_memory() ? " (above its cap)" : "")},
      {g.has_utilization_percent(), StrFormat("%.0f%% busy", g.utilization_percent())},
      {!g.whole() && g.has_memory_used_mib(),
       StrCat("limiter counts ", g.memory_used_mib(), " MiB")},
      {g.has_memory_peak_mib(), StrCat("peak ", g.memory_peak_mib(), " MiB")},
      {g.refused_allocations() > 0, StrCat(g.refused_allocations(), " allocations refused")},
  });
}

std::string Figures(const api::Device& d) {
  return JoinKnown({
      {IsSliceable(d), StrCat(d.free_memory_gib(), " GiB and ", d.free_core_percent(), "% free")},
      {d.has_memory_used_mib(), StrCat(d.memory_used_mib(), " MiB used")},
      {d.has_utilization_percent(), StrFormat("%.0f%% busy", d.utilization_percent())},
      {d.has_temperature_celsius(), StrFormat("%.0f C", d.temperature_celsius())},
      {d.has_power_watts(), StrFormat("%.0f W", d.power_watts())},
  });
}

std::vector<std::string> SlicingNotes(const api::Device& device) {
  std::vector<std::string> notes;
  if (!device.disabled_by().empty()) {
    notes.push_back("disabled by " + device.disabled_by());
  } else if (!device.unsliceable_reason().empty()) {
    notes.push_back("whole only: " + device.unsliceable_reason());
  } else if (device.form() == "whole" || device.form() == "sliced") {
    notes.push_back(device.form() + " only");
  }
  if (!device.foreign_slices().empty()) {
    notes.push_back("slices made by an administrator: " +
                    absl::StrJoin(device.foreign_slices(), ", "));
  }
  if (!device.reserved_for().empty())
    notes.push_back("room is reserved for " + absl::StrJoin(device.reserved_for(), ", "));
  return notes;
}

}  // namespace accelslice
