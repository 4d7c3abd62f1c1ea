#include "daemon/status/wording.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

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

std::string ClaimName(const auto& user) { return StrCat(user.namespace_(), "/", user.claim()); }

std::vector<Figures> WithoutEmpty(std::vector<Figures> figures) {
  std::erase_if(figures, [](const Figures& each) { return each.text.empty(); });
  return figures;
}

std::string Limit(const std::string& enforcement, absl::string_view without) {
  return StrCat(" (limit: ", enforcement, enforcement == "none" ? without : "", ")");
}

// Those that explain why the daemon is not ready.
std::vector<Trouble> FrontEndTroubles(const api::Status& status) {
  std::vector<Trouble> troubles;
  std::vector<std::string> unconnected;
  for (const api::Resource& resource : status.resources()) {
    if (!resource.connected()) unconnected.push_back(resource.name());
  }
  if (!unconnected.empty())
    troubles.push_back({true, "The kubelet is not connected", absl::StrJoin(unconnected, ", ")});
  if (status.has_dra() && !status.dra().registered())
    troubles.push_back({true, "The kubelet has not registered the DRA driver"});
  if (status.has_dra() && !status.dra().published())
    troubles.push_back({true, "The node's ResourceSlices are not up to date"});
  if (troubles.empty() && !status.ready())
    troubles.push_back({true, "The daemon is not ready", "/readyz gives the reason"});
  return troubles;
}

}  // namespace

bool IsHealthy(const api::Device& device) { return device.health() == "healthy"; }

bool IsSliceable(const api::Device& device) {
  return !device.missing() && device.form() != "whole" && device.unsliceable_reason().empty() &&
         device.nominal_memory_gib() > 0;
}

std::vector<std::string> Restrictions(const api::Device& device) {
  std::vector<std::string> words;
  if (device.missing()) words.emplace_back("missing");
  if (!device.disabled_by().empty()) words.emplace_back("disabled");
  if (device.cordoned()) words.emplace_back("cordoned");
  if (!device.held_back_reason().empty()) words.emplace_back("held back");
  if (!device.moving_to().empty()) words.emplace_back("moving");
  if (words.empty() && !device.barred_reason().empty()) words.emplace_back("barred");
  return words;
}

std::vector<Trouble> Troubles(const api::Status& status) {
  std::vector<Trouble> troubles = FrontEndTroubles(status);
  for (const api::Device& d : status.devices()) {
    if (!IsHealthy(d) && (d.disabled_by().empty() || !d.grants().empty())) {
      troubles.push_back(
          {true, StrCat(d.id(), d.health() == "unknown" ? " has unknown health" : " is unhealthy"),
           d.health_reason() + (d.missing() && d.health() != "unknown"
                                    ? "; dismiss it if it is gone for good"
                                    : ""),
           Holders(d)});
    }
    if (!d.held_back_reason().empty())
      troubles.push_back({true, d.id() + " is held back", d.held_back_reason()});
    if (d.cordoned()) {
      troubles.push_back({false, d.id() + " is cordoned", d.cordon_reason(), Holders(d)});
    }
    if (!d.moving_to().empty()) {
      troubles.push_back({false, StrCat(d.id(), " is moving to ", d.moving_to()),
                          "it takes no new pods until those on it have ended", Holders(d)});
    }
  }
  if (const std::string& reason = status.dra().whole_only_reason(); !reason.empty())
    troubles.push_back({false, "DRA publishes only whole devices", reason});
  for (const std::string& problem : status.problems()) {
    troubles.push_back({true, "Problem", problem});
  }
  for (const std::string& notice : status.notices()) troubles.push_back({false, "Notice", notice});
  std::ranges::move(Waits(status, /*stuck=*/true), std::back_inserter(troubles));
  std::ranges::stable_partition(troubles, &Trouble::fault);
  return troubles;
}

std::vector<Trouble> Waits(const api::Status& status, bool stuck) {
  std::vector<Trouble> waits;
  const auto add = [&](const std::string& name, const auto& waiting) {
    if (waiting.stuck() != stuck) return;
    waits.push_back({stuck, StrCat(name, " has waited since ", waiting.since()), waiting.reason()});
  };
  for (const api::WaitingPod& pod : status.waiting()) add(NameOf(pod), pod);
  for (const api::WaitingClaim& claim : status.waiting_claims()) {
    add(StrCat("claim ", ClaimName(claim), claim.pods().empty() ? "" : " of ",
               absl::StrJoin(claim.pods(), ", ")),
        claim);
  }
  return waits;
}

std::vector<std::string> Summary(const api::Status& status) {
  std::vector<std::string> lines;
  if (status.has_dra()) {
    lines.push_back(StrCat("DRA: ", status.dra().registered() ? "" : "not ", "registered, ",
                           status.dra().published() ? "" : "not ", "published"));
  }
  std::vector<std::string> counts;
  for (const api::Evictions& evictions : status.evictions()) {
    if (evictions.count() > 0) counts.push_back(StrCat(evictions.count(), " ", evictions.reason()));
  }
  if (!counts.empty())
    lines.push_back("Evictions since the daemon started: " + absl::StrJoin(counts, ", "));
  return lines;
}

std::vector<std::string> MergedConfig(const api::Status& status) {
  return absl::StrSplit(status.merged_config(), '\n', absl::SkipEmpty());
}

std::string MergedConfigTitle(const api::Status& status) {
  return StrCat("Configuration on this node, with ", absl::StrJoin(status.matched_nodes(), ", "));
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

std::string HolderName(const api::Grant& grant) {
  if (grant.claim_uid().empty()) return NameOf(grant);
  if (grant.pod().empty()) return StrCat("claim ", ClaimName(grant), " (no pod known)");
  return StrCat(NameOf(grant), " (claim ", grant.claim(), ")");
}

std::string Holders(const api::Device& device) {
  std::set<std::string> names;
  for (const api::Grant& grant : device.grants()) names.insert(HolderName(grant));
  if (!device.inherited_by().empty() && names.empty())
    return StrCat("pod ", device.inherited_by(), ", through another plugin");
  return names.empty() ? "no pods" : absl::StrJoin(names, ", ");
}

std::vector<Figures> FiguresOf(const api::Grant& g) {
  if (!g.borrowed_from().empty()) {
    return {{"booked",
             StrCat(g.claim_uid().empty() ? "borrows from " : "shares with ", g.borrowed_from())}};
  }
  const std::string memory =
      Gib(g.memory_mib()) + " GiB" +
      Limit(g.memory_enforcement(), " until a program uses the device under the limiter");
  const std::string cores =
      g.core_percent() == 0
          ? "shared cores (no mask)"
          : StrCat(g.core_percent(), "%", Limit(g.core_enforcement(), ", so it can use all cores"));
  const std::string measured = JoinKnown({
      {g.has_measured_memory_mib(),
       StrCat("uses ", g.measured_memory_mib(), " MiB", g.over_memory() ? " (above its cap)" : "")},
      {g.has_utilization_percent(), StrFormat("%.0f%% busy", g.utilization_percent())},
      {!g.whole() && g.has_memory_used_mib(),
       StrCat("limiter counts ", g.memory_used_mib(), " MiB")},
      {g.has_memory_peak_mib(), StrCat("peak ", g.memory_peak_mib(), " MiB")},
      {g.refused_allocations() > 0, StrCat(g.refused_allocations(), " allocations refused")},
  });
  return WithoutEmpty({{"booked", g.whole() ? "whole device" : StrCat(memory, ", ", cores)},
                       {"measured", measured}});
}

std::vector<Figures> FiguresOf(const api::Device& d) {
  const std::string free = StrCat(d.free_memory_gib(), " GiB and ", d.free_core_percent(), "%");
  const std::string measured = JoinKnown({
      {d.has_memory_used_mib(), StrCat(d.memory_used_mib(), " MiB used")},
      {d.has_utilization_percent(), StrFormat("%.0f%% busy", d.utilization_percent())},
      {d.has_temperature_celsius(), StrFormat("%.0f C", d.temperature_celsius())},
      {d.has_power_watts(), StrFormat("%.0f W", d.power_watts())},
  });
  return WithoutEmpty({{"free to book", IsSliceable(d) ? free : ""}, {"measured", measured}});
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
