#include "daemon/kubectl/listings.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "daemon/status/render.h"
#include "daemon/status/table.h"
#include "daemon/status/wording.h"
#include "hal/utf8.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using absl::StrCat;

// `rows_of` leaves out the first column, which is the node's.
std::string NodeTable(Row header, const NodeReports& reports,
                      absl::FunctionRef<std::vector<Row>(const api::Status&)> rows_of) {
  std::vector<Row> rows;
  for (const auto& [node, status] : reports) {
    Row unreachable(header.size());
    unreachable.back() = StrCat("unreachable: ", status.status().message());
    for (Row& row : status.ok() ? rows_of(*status) : std::vector<Row>{unreachable}) {
      row.insert(row.begin(), node);
      rows.push_back(std::move(row));
    }
  }
  header.insert(header.begin(), "NODE");
  return Table(header, std::move(rows));
}

// A pod counts once, and so does a claim that no known pod uses.
size_t CountHolders(const api::Device& device) {
  std::set<std::string> uids;
  for (const api::Grant& grant : device.grants())
    uids.insert(grant.pod_uid().empty() ? grant.claim_uid() : grant.pod_uid());
  if (!device.inherited_by().empty()) uids.insert(device.inherited_by());
  return uids.size();
}

bool IsFreeWhole(const api::Device& device) {
  return IsInService(device) && device.form() != "sliced" && CountHolders(device) == 0 &&
         device.reserved_for().empty() && device.foreign_slices().empty();
}

std::string FreeCell(const api::Device& device) {
  if (IsFreeWhole(device)) {
    return device.nominal_memory_gib() > 0 ? StrCat("whole, ", device.nominal_memory_gib(), " GiB")
                                           : "whole";
  }
  if (device.free_memory_gib() <= 0) return "none";
  return StrCat(device.free_memory_gib(), " GiB, ", device.free_core_percent(), "%");
}

}  // namespace

void Room::Add(const api::Device& device) {
  ++devices;
  if (IsFreeWhole(device)) ++whole;
  memory_gib += device.free_memory_gib();
  const std::pair<int, int> slice = {device.free_memory_gib(), device.free_core_percent()};
  if (slice.first > 0 && slice > std::pair(largest_gib, largest_core_percent))
    std::tie(largest_gib, largest_core_percent) = slice;
}

std::string ReasonsOf(const api::Device& device) {
  std::vector<std::string> reasons = {device.health_reason(), device.cordon_reason(),
                                      device.held_back_reason()};
  std::erase(reasons, "");
  return reasons.empty() ? device.barred_reason() : absl::StrJoin(reasons, "; ");
}

bool IsInService(const api::Device& device) {
  return IsHealthy(device) && Restrictions(device).empty();
}

std::string ShareOf(const api::Grant& grant) {
  if (!grant.borrowed_from().empty()) return "that of " + grant.borrowed_from();
  if (grant.whole()) return "whole";
  return StrCat(grant.memory_mib(), " MiB, ",
                grant.core_percent() == 0 ? "shared cores" : StrCat(grant.core_percent(), "%"));
}

std::string DevicesTable(const NodeReports& reports) {
  const auto rows_of = [](const api::Status& status) {
    std::vector<Row> rows;
    for (const api::Device& device : status.devices()) {
      rows.push_back({device.id(), device.model(), HealthCell(device), FreeCell(device),
                      StrCat(CountHolders(device)), ReasonsOf(device)});
    }
    return rows;
  };
  return NodeTable({"DEVICE", "MODEL", "HEALTH", "FREE", "HOLDERS", "REASON"}, reports, rows_of);
}

std::string HoldersTable(const NodeReports& reports) {
  const auto rows_of = [](const api::Status& status) {
    std::vector<Row> rows;
    for (const api::Device& device : status.devices()) {
      for (const api::Grant& grant : device.grants())
        rows.push_back({device.id(), HolderName(grant), grant.container(), ShareOf(grant)});
      if (!device.inherited_by().empty())
        rows.push_back({device.id(), device.inherited_by(), "", "whole, by an earlier plugin"});
    }
    return rows;
  };
  return NodeTable({"DEVICE", "POD", "CONTAINER", "GRANTED"}, reports, rows_of);
}

std::string RoomTable(const NodeReports& reports) {
  const auto rows_of = [](const api::Status& status) {
    std::map<std::pair<std::string, std::string>, Room> rooms;
    for (const api::Device& device : status.devices())
      rooms[{device.resource(), device.model()}].Add(device);
    std::vector<Row> rows;
    for (const auto& [kind, room] : rooms) {
      rows.push_back({kind.first, kind.second, StrCat(room.whole, "/", room.devices),
                      StrCat(room.memory_gib, " GiB"),
                      room.largest_gib == 0
                          ? "none"
                          : StrCat(room.largest_gib, " GiB, ", room.largest_core_percent, "%")});
    }
    return rows;
  };
  return NodeTable({"RESOURCE", "MODEL", "WHOLE", "FOR SLICES", "MOST ON ONE DEVICE"}, reports,
                   rows_of);
}

std::string ReportsJson(const NodeReports& reports) {
  using Json = nlohmann::ordered_json;
  Json all = {{"nodes", Json::array()}};
  for (const auto& [name, status] : reports) {
    Json node = {{"name", name}};
    if (status.ok()) {
      node["status"] = Json::parse(RenderJson(*status));
    } else {
      node["error"] = ValidUtf8(status.status().message());
    }
    all["nodes"].push_back(std::move(node));
  }
  return all.dump(2, ' ', /*ensure_ascii=*/true) + "\n";
}

void KeepHoldersIn(const std::string& name_space, NodeReports& reports) {
  const auto elsewhere = [&](const api::Grant& grant) { return grant.namespace_() != name_space; };
  for (NodeReport& report : reports) {
    if (!report.status.ok()) continue;
    for (api::Device& device : *report.status->mutable_devices()) {
      auto& grants = *device.mutable_grants();
      grants.erase(std::remove_if(grants.begin(), grants.end(), elsewhere), grants.end());
      device.clear_inherited_by();
    }
  }
}

}  // namespace accelslice
