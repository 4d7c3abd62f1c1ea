#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "daemon/base/printable.h"
#include "daemon/status/render.h"
#include "daemon/status/table.h"
#include "daemon/status/wording.h"

namespace accelslice {
namespace {

using absl::StrCat;

constexpr double kBarWidth = 20;
constexpr int kChanges = 5;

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

std::string Notes(const api::Status& status) {
  std::vector<std::string> notes;
  for (const api::Device& device : status.devices()) {
    if (!device.health_reason().empty()) {
      notes.push_back(StrCat(device.id(), ": ", device.health(), ": ", device.health_reason()));
    }
    for (const std::string& note : SlicingNotes(device)) {
      notes.push_back(StrCat(device.id(), ": ", note));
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

std::string TroubleList(absl::string_view title, const std::vector<Trouble>& troubles) {
  std::vector<std::string> lines;
  for (const Trouble& trouble : troubles) {
    lines.push_back(StrCat(trouble.what, trouble.why.empty() ? "" : ": ", trouble.why));
    if (!trouble.pods.empty()) lines.push_back("  on it: " + trouble.pods);
  }
  return List(title, lines);
}

// Marks a grant in the bars and in the list below them.
char Letter(size_t grant) { return static_cast<char>('a' + grant % 26); }

std::string Drawn(const Bar& bar) {
  std::string cells;
  double filled = 0;
  for (size_t i = 0; i < bar.shares.size(); ++i) {
    filled += bar.shares[i];
    cells.resize(std::lround(std::clamp(filled, 0.0, 1.0) * kBarWidth), Letter(i));
  }
  cells.resize(std::lround(kBarWidth), '.');
  return StrCat(bar.name, " [", cells, "] ", bar.caption);
}

// A block and not a row, because an id alone can take 51 columns.
std::string DeviceBlock(const api::Device& device) {
  const std::vector<Bar> bars = Bars(device);
  std::vector<std::string> lines = {absl::StrFormat("%-43s %s", Drawn(bars[0]), Drawn(bars[1]))};
  for (const auto& [kind, text] : FiguresOf(device)) lines.push_back(StrCat(kind, ": ", text));
  for (const std::string& note : SlicingNotes(device)) lines.push_back(note);
  for (int i = 0; i < device.grants_size(); ++i) {
    const api::Grant& grant = device.grants(i);
    lines.push_back(absl::StrFormat("%c  %s%s%s", Letter(i), HolderName(grant),
                                    grant.container().empty() ? "" : " ", grant.container()));
    for (const auto& [kind, text] : FiguresOf(grant))
      lines.push_back(StrCat("     ", kind, ": ", text));
  }
  return List(Printable(StrCat(device.id(), "  ", device.model(), "  ", device.pci_address(), "  ",
                               device.api(), "  ", HealthCell(device))),
              lines);
}

std::string ResourceTable(const api::Status& status) {
  std::vector<Row> rows;
  for (const api::Resource& resource : status.resources()) {
    rows.push_back({resource.name(), StrCat(resource.allocatable()),
                    resource.connected() ? "connected" : "not connected"});
  }
  return Table({"RESOURCE", "ALLOCATABLE", "KUBELET"}, std::move(rows));
}

// A notice tells of cards that were found.
std::string NoDevices(const api::Status& status) {
  return StrCat("No accelerators ", status.notices().empty() ? "were found" : "are served",
                " on this node.\n");
}

std::string ChangeList(const api::Status& status) {
  std::vector<std::string> lines;
  for (int i = std::max(0, status.changes_size() - kChanges); i < status.changes_size(); ++i) {
    lines.push_back(StrCat(status.changes(i).time(), " ", status.changes(i).message()));
  }
  return List("Recent changes", lines);
}

}  // namespace

std::string RenderDevices(const api::Status& status) {
  return Sections({status.devices().empty() ? NoDevices(status) : HardwareTable(status),
                   Notes(status), List("Problems", status.problems()),
                   List("Notices", status.notices())});
}

std::string RenderStatus(const api::Status& status) {
  std::vector<std::string> sections = {TroubleList("Needs attention", Troubles(status)),
                                       TroubleList("Waiting for room", Waits(status)),
                                       status.devices().empty() ? NoDevices(status) : ""};
  for (const api::Device& device : status.devices()) sections.push_back(DeviceBlock(device));
  sections.push_back(ResourceTable(status));
  sections.emplace_back();
  for (const std::string& line : Summary(status))
    absl::StrAppend(&sections.back(), Printable(line), "\n");
  sections.push_back(List(Printable(MergedConfigTitle(status)), MergedConfig(status)));
  sections.push_back(ChangeList(status));
  return Sections(std::move(sections));
}

}  // namespace accelslice
