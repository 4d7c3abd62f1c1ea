#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "daemon/operator/render.h"
#include "daemon/system/printable.h"

namespace accelslice {
namespace {

using absl::StrCat;
using Row = std::vector<std::string>;

constexpr char kNoDevices[] = "No accelerators were found on this node.\n";

// Aligned columns, with "-" for an empty cell. Nothing at all without rows.
std::string Table(const Row& header, std::vector<Row> rows) {
  if (rows.empty()) return "";
  rows.insert(rows.begin(), header);
  std::vector<size_t> widths(header.size());
  for (Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = row[column].empty() ? "-" : Printable(row[column]);
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (Row& row : rows) {
    for (size_t column = 0; column + 1 < row.size(); ++column) {
      row[column].resize(widths[column], ' ');
    }
    absl::StrAppend(&text, absl::StrJoin(row, "  "), "\n");
  }
  return text;
}

// For sentences, which would make a table too wide.
template <typename Lines>
std::string List(absl::string_view title, const Lines& lines) {
  if (lines.empty()) return "";
  std::string text = StrCat(title, ":\n");
  for (const std::string& line : lines) absl::StrAppend(&text, "  ", Printable(line), "\n");
  return text;
}

std::string Sections(std::vector<std::string> sections) {
  std::erase(sections, "");
  return absl::StrJoin(sections, "\n");
}

std::string Amount(bool known, double value, absl::string_view unit = "") {
  return known ? absl::StrFormat("%.0f%s", value, unit) : "";
}

std::string HealthCell(const api::Device& device) {
  return StrCat(device.health(), device.cordoned() ? ",cordoned" : "");
}

std::string Notes(const api::Status& status) {
  std::vector<std::string> notes;
  for (const api::Device& device : status.devices()) {
    if (!device.health_reason().empty()) {
      notes.push_back(StrCat(device.id(), ": ", device.health(), ": ", device.health_reason()));
    }
    if (!device.unsliceable_reason().empty()) {
      notes.push_back(StrCat(device.id(), ": whole only: ", device.unsliceable_reason()));
    }
    if (!device.foreign_slices().empty()) {
      notes.push_back(StrCat(device.id(), ": slices made by an administrator: ",
                             absl::StrJoin(device.foreign_slices(), ", ")));
    }
  }
  return List("Notes", notes);
}

std::string HardwareTable(const api::Status& status) {
  std::vector<Row> rows;
  for (const api::Device& d : status.devices()) {
    rows.push_back({d.id(), d.model(), d.pci_address(), Amount(d.numa_node() >= 0, d.numa_node()),
                    Amount(d.memory_mib() > 0, d.memory_mib(), " MiB"),
                    Amount(d.cores() > 0, d.cores()), HealthCell(d),
                    Amount(d.has_memory_used_mib(), d.memory_used_mib(), " MiB"),
                    Amount(d.has_utilization_percent(), d.utilization_percent(), "%"),
                    Amount(d.has_temperature_celsius(), d.temperature_celsius(), " C"),
                    Amount(d.has_power_watts(), d.power_watts(), " W")});
  }
  return Table({"DEVICE", "MODEL", "PCI ADDRESS", "NUMA", "MEMORY", "CORES", "HEALTH", "USED",
                "BUSY", "TEMP", "POWER"},
               std::move(rows));
}

std::string UseCell(const api::Device& device) {
  if (std::ranges::any_of(device.grants(), &api::Grant::whole)) return "whole";
  const auto slices =
      device.foreign_slices_size() +
      std::ranges::count(device.grants(), std::string(), &api::Grant::borrowed_from);
  if (slices == 0) return "idle";
  return StrCat(slices, slices == 1 ? " slice" : " slices");
}

std::string UseTable(const api::Status& status) {
  std::vector<Row> rows;
  for (const api::Device& d : status.devices()) {
    const bool sliceable = d.form() != "whole" && d.unsliceable_reason().empty();
    rows.push_back(
        {d.id(), d.model(), d.pci_address(), HealthCell(d), d.form(), UseCell(d),
         sliceable ? StrCat(d.free_memory_gib(), "/", d.nominal_memory_gib(), " GiB") : "",
         Amount(sliceable, d.free_core_percent(), "%")});
  }
  return Table(
      {"DEVICE", "MODEL", "PCI ADDRESS", "HEALTH", "FORM", "USE", "FREE MEMORY", "FREE CORES"},
      std::move(rows));
}

std::string GrantTable(const api::Status& status) {
  std::vector<Row> rows;
  for (const api::Device& device : status.devices()) {
    for (const api::Grant& g : device.grants()) {
      const std::string loan =
          g.borrowed_from().empty() ? "" : StrCat(" (borrows from ", g.borrowed_from(), ")");
      rows.push_back(
          {StrCat(g.namespace_(), "/", g.pod()), g.container() + loan, device.id(),
           g.whole() ? "whole" : StrCat(g.memory_mib(), " MiB (", g.memory_enforcement(), ")"),
           g.whole() ? "whole" : StrCat(g.core_percent(), "% (", g.core_enforcement(), ")")});
    }
  }
  return Table({"POD", "CONTAINER", "DEVICE", "MEMORY (HELD BY)", "CORES (HELD BY)"},
               std::move(rows));
}

std::string ResourceTable(const api::Status& status) {
  std::vector<Row> rows;
  for (const api::Resource& resource : status.resources()) {
    rows.push_back({resource.name(), StrCat(resource.allocatable()),
                    resource.connected() ? "connected" : "not connected"});
  }
  return Table({"RESOURCE", "ALLOCATABLE", "KUBELET"}, std::move(rows));
}

std::string WaitingList(const api::Status& status) {
  std::vector<std::string> lines;
  for (const api::WaitingPod& pod : status.waiting()) {
    lines.push_back(
        StrCat(pod.namespace_(), "/", pod.pod(), " since ", pod.since(), ": ", pod.reason()));
  }
  return List("Waiting pods", lines);
}

}  // namespace

std::string RenderDevices(const api::Status& status) {
  return Sections({status.devices().empty() ? kNoDevices : HardwareTable(status), Notes(status),
                   List("Problems", status.problems())});
}

std::string RenderStatus(const api::Status& status) {
  return Sections({status.devices().empty() ? kNoDevices : UseTable(status), Notes(status),
                   GrantTable(status), ResourceTable(status), WaitingList(status),
                   List("Problems", status.problems())});
}

}  // namespace accelslice
