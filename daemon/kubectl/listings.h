// The nodes' devices, holders and room, as tables or JSON. Pure. In each table, a node that did not
// answer is a row with the cause.
#pragma once

#include <cstdint>
#include <string>

#include "daemon/kubectl/fleet.h"

namespace accelslice {

// What some devices could still give.
struct Room {
  void Add(const api::Device& device);

  int devices = 0;
  int whole = 0;  // Those that could be given whole. Their memory also counts below.
  int64_t memory_gib = 0;
  // Of the device with the most memory for a slice.
  int largest_gib = 0;
  int largest_core_percent = 0;
};

// Those for its health, its cordon and its being held back.
std::string ReasonsOf(const api::Device& device);
bool IsInService(const api::Device& device);
// What a grant has, such as "16380 MiB, 25%".
std::string ShareOf(const api::Grant& grant);

std::string DevicesTable(const NodeReports& reports);
std::string HoldersTable(const NodeReports& reports);
// A row for each node, resource and model.
std::string RoomTable(const NodeReports& reports);
// {"nodes": [{"name": ..., "status": ...}, {"name": ..., "error": ...}]}, a public contract.
std::string ReportsJson(const NodeReports& reports);

// Drops the holders that are not known to be in that namespace.
void KeepHoldersIn(const std::string& name_space, NodeReports& reports);

}  // namespace accelslice
