#include "daemon/kubectl/explanation.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "daemon/base/printable.h"
#include "daemon/config/config.h"
#include "daemon/kubectl/listings.h"
#include "daemon/status/table.h"

namespace accelslice {
namespace {

using absl::StrCat;
using Lines = std::vector<std::string>;

constexpr size_t kMostListed = 10;

// Adds some of `more`, so that a large cluster does not bury the answer.
void AddSome(const Lines& more, Lines& lines) {
  const size_t listed = std::min(more.size(), kMostListed);
  lines.insert(lines.end(), more.begin(), more.begin() + listed);
  if (listed < more.size())
    lines.push_back(StrCat("`kubectl accelslice devices` lists ", more.size() - listed, " more."));
}

// Its extended resources. Adds a line for each container that has some.
std::set<std::string> AddRequests(const PodObject& pod, Lines& lines) {
  std::set<std::string> resources;
  for (const PodObject::Container& container : pod.containers) {
    Lines requests;
    for (const auto& [resource, amount] : container.limits) {
      if (amount == 0 || !absl::StrContains(resource, '/')) continue;
      resources.insert(resource);
      requests.push_back(StrCat(resource, ": ", amount));
    }
    for (const PodObject::ClaimUse& use : container.claims)
      requests.push_back("claim " + use.claim);
    if (!requests.empty()) {
      lines.push_back(
          StrCat("Container ", container.name, " asks for ", absl::StrJoin(requests, ", "), "."));
    }
  }
  return resources;
}

bool IsOfferedAs(const std::string& resource, const api::Device& device, const api::Status& node) {
  const std::string& whole = device.resource();
  // Volcano and HAMi have names of their own, in the vendor's domain.
  if (node.scheduler() != "default")
    return resource.starts_with(whole.substr(0, whole.find('/')) + "/");
  return resource == whole || resource == StrCat(whole, kMemorySuffix) ||
         resource == StrCat(whole, kCoreSuffix);
}

// The best that any node has of one resource.
struct BestRoom {
  void Add(const std::string& node, const Room& room) {
    if (room.whole > whole.second.whole) whole = {node, room};
    if (room.largest_gib > slice.second.largest_gib) slice = {node, room};
  }

  std::string Describe() const {
    return StrCat(
        whole.first.empty()
            ? "no device is free whole"
            : StrCat("the most free whole devices are ", whole.second.whole, " on ", whole.first),
        "; ",
        slice.first.empty()
            ? "no device has room for a slice"
            : StrCat("the most room on one device is ", slice.second.largest_gib, " GiB and ",
                     slice.second.largest_core_percent, "% on ", slice.first));
  }

  std::pair<std::string, Room> whole;
  std::pair<std::string, Room> slice;
};

void AddRoom(const std::set<std::string>& resources, bool has_claims, const NodeReports& reports,
             Lines& lines) {
  std::set<std::string> unknown = resources;
  std::map<std::string, BestRoom> best;
  Lines out_of_service;
  Lines unreachable;
  for (const auto& [node, status] : reports) {
    if (!status.ok()) {
      unreachable.push_back(StrCat(node, " is unreachable: ", status.status().message()));
      continue;
    }
    std::map<std::string, Room> rooms;
    for (const api::Device& device : status->devices()) {
      const bool by_dra = device.api() == "dra";
      bool wanted = has_claims && by_dra;
      for (const std::string& resource : resources) {
        if (!IsOfferedAs(resource, device, *status)) continue;
        wanted = true;
        unknown.erase(resource);
      }
      if (!wanted) continue;
      rooms[StrCat(device.resource(), by_dra ? " through DRA" : "")].Add(device);
      if (IsInService(device)) continue;
      const std::string reasons = ReasonsOf(device);
      out_of_service.push_back(StrCat(device.id(), " on ", node, " is ", HealthCell(device),
                                      reasons.empty() ? "" : ": ", reasons));
    }
    for (const auto& [kind, room] : rooms) best[kind].Add(node, room);
  }
  for (const auto& [kind, room] : best) lines.push_back(StrCat(kind, ": ", room.Describe(), "."));
  for (const std::string& resource : unknown)
    lines.push_back(StrCat("No daemon that answered offers ", resource, "."));
  if (has_claims && best.empty())
    lines.emplace_back("No daemon that answered serves a device through DRA.");
  AddSome(out_of_service, lines);
  AddSome(unreachable, lines);
}

Lines ExplainUnscheduled(const PodProgress& pod, const absl::StatusOr<NodeReports>& reports) {
  Lines lines = {"is not scheduled.",
                 pod.scheduler_message.empty()
                     ? StrCat("Its scheduler, ", pod.scheduler, ", has said nothing of it.")
                     : "The scheduler says: " + pod.scheduler_message};
  if (!pod.nominated_node.empty())
    lines.push_back(StrCat("The scheduler is making room on ", pod.nominated_node, "."));
  const std::set<std::string> resources = AddRequests(pod.object, lines);
  if (resources.empty() && !pod.has_claims) {
    lines.emplace_back("It asks for no device.");
  } else if (reports.ok()) {
    AddRoom(resources, pod.has_claims, *reports, lines);
  } else {
    lines.push_back(StrCat("The room on the nodes is not known: ", reports.status().message()));
  }
  return lines;
}

// The kubelet and the daemon know a static pod by another UID.
bool HasUid(const PodObject& pod, const std::string& uid) {
  return !uid.empty() && (uid == pod.pod.uid || uid == pod.static_uid);
}

// Empty unless the daemon keeps the pod waiting.
Lines ExplainRefusals(const PodObject& pod, const api::Status& status) {
  Lines lines;
  const auto add = [&](const std::string& what, const auto& waiting) {
    lines.push_back(StrCat(lines.empty() ? "" : "It also ", "waits on ", pod.node, " for ", what,
                           ", since ", waiting.since(), "."));
    lines.push_back("The daemon says: " + waiting.reason());
  };
  for (const api::WaitingPod& waiting : status.waiting()) {
    if (HasUid(pod, waiting.pod_uid())) add(waiting.stuck() ? "a device" : "room", waiting);
  }
  for (const api::WaitingClaim& waiting : status.waiting_claims()) {
    if (pod.Uses({waiting.claim_uid(), waiting.namespace_(), waiting.claim()}))
      add("claim " + waiting.claim(), waiting);
  }
  return lines;
}

void AddGrants(const PodObject& pod, const api::Status& status, Lines& lines) {
  for (const api::Device& device : status.devices()) {
    const std::string name = StrCat(device.id(), " (", HealthCell(device), ")");
    if (HasUid(pod, device.inherited_by()))
      lines.push_back(StrCat("It has ", name, " whole, from an earlier plugin."));
    for (const api::Grant& grant : device.grants()) {
      if (HasUid(pod, grant.pod_uid()))
        lines.push_back(
            StrCat("Container ", grant.container(), " has ", name, ": ", ShareOf(grant)));
    }
  }
}

Lines ExplainBound(const PodProgress& pod, const absl::StatusOr<api::Status>& status) {
  const std::string& node = pod.object.node;
  Lines lines = status.ok() ? ExplainRefusals(pod.object, *status) : Lines();
  if (!lines.empty()) return lines;
  if (!pod.object.pending && pod.waiting_containers.empty()) {
    lines.push_back(StrCat("does not wait: it is ", pod.phase, " on ", node, "."));
  } else {
    lines.push_back(
        StrCat("waits on ", node, status.ok() ? ", and the daemon has refused it nothing." : "."));
  }
  for (const std::string& container : pod.waiting_containers)
    lines.push_back("The kubelet says: " + container);
  if (status.ok()) {
    AddGrants(pod.object, *status, lines);
  } else {
    lines.push_back(StrCat("The daemon could not be asked: ", status.status().message()));
  }
  return lines;
}

Lines Explain(const PodProgress& pod, const absl::StatusOr<NodeReports>& reports) {
  if (pod.refused) {
    return {StrCat("failed at admission on ", pod.object.node, ", and will not be tried again."),
            "The kubelet says: " + pod.cause};
  }
  if (pod.object.finished)
    return {
        StrCat("does not wait: it has ", pod.phase, ".", pod.cause.empty() ? "" : " ", pod.cause)};
  if (pod.object.deleting) return {"does not wait: it is being deleted."};
  if (pod.object.node.empty()) return ExplainUnscheduled(pod, reports);
  return ExplainBound(pod, reports.ok() ? reports->at(0).status : reports.status());
}

}  // namespace

std::string ExplainPod(const PodProgress& pod, const absl::StatusOr<NodeReports>& reports) {
  Lines lines = Explain(pod, reports);
  lines.front() = StrCat(pod.object.pod.Describe(), " ", lines.front());
  for (std::string& line : lines) line = Printable(line);
  return absl::StrJoin(lines, "\n") + "\n";
}

}  // namespace accelslice
