#include "backends/intel/drm_clients.h"

#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "hal/files.h"
#include "hal/mebibytes.h"

namespace accelslice::intel {
namespace {

constexpr size_t kMaxFdinfoBytes = size_t{64} << 10;

using Fields = std::map<absl::string_view, absl::string_view>;

Fields ParseFields(absl::string_view text) {
  Fields fields;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::pair<absl::string_view, absl::string_view> field =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    fields[field.first] = absl::StripAsciiWhitespace(field.second);
  }
  return fields;
}

std::optional<uint64_t> ParseCount(absl::string_view text) {
  uint64_t count = 0;
  return absl::SimpleAtoi(text, &count) ? std::optional(count) : std::nullopt;
}

std::optional<uint64_t> ParseBytes(absl::string_view text) {
  int shift = 0;
  if (absl::ConsumeSuffix(&text, "KiB")) {
    shift = 10;
  } else if (absl::ConsumeSuffix(&text, "MiB")) {
    shift = 20;
  }
  const std::optional<uint64_t> count = ParseCount(text);
  if (!count || std::cmp_greater(*count, kMaxDeviceBytes >> shift)) return std::nullopt;
  return *count << shift;
}

// The device's own regions are "local0" and so on under i915, and "vram0" and so on under xe.
std::optional<uint64_t> ResidentBytes(const Fields& fields) {
  std::optional<uint64_t> sum;
  for (const auto& [key, value] : fields) {
    if (!absl::StartsWith(key, "drm-resident-local") && !absl::StartsWith(key, "drm-resident-vram"))
      continue;
    const std::optional<uint64_t> bytes = ParseBytes(value);
    if (!bytes) return std::nullopt;
    sum = sum.value_or(0) + *bytes;
  }
  return sum;
}

std::map<std::string, Engines> ParseEngines(const Fields& fields) {
  std::map<std::string, Engines> engines;
  for (const auto& [key, value] : fields) {
    absl::string_view name = key;
    if (absl::ConsumePrefix(&name, "drm-engine-capacity-")) {
      engines[std::string(name)].count = ParseCount(value).value_or(0);
    } else if (absl::ConsumePrefix(&name, "drm-engine-")) {
      engines[std::string(name)].busy = ParseCount(absl::StripSuffix(value, "ns"));
    } else if (absl::ConsumePrefix(&name, "drm-cycles-")) {
      engines[std::string(name)].busy = ParseCount(value);
    } else if (absl::ConsumePrefix(&name, "drm-total-cycles-")) {
      engines[std::string(name)].cycles = ParseCount(value).value_or(0);
    }
  }
  return engines;
}

// The function's "drm/cardN", or "drm/" if it has none.
std::string CardDirectory(const HostRoot& root, const PciAddress& function) {
  const auto cards = root.List(function.SysfsPath("drm"), "card");
  return function.SysfsPath("drm/" + (cards.ok() && !cards->empty() ? cards->front() : ""));
}

// By the number of their class.
std::map<std::string, Engines> ListEngines(const HostRoot& root, const std::string& card) {
  std::map<std::string, Engines> engines;
  for (const std::string& name : root.List(card + "/engine").value_or(std::vector<std::string>())) {
    if (const auto number = root.Read(absl::StrCat(card, "/engine/", name, "/class"));
        number.ok()) {
      ++engines.try_emplace(*number, Engines{.count = 0}).first->second.count;
    }
  }
  return engines;
}

}  // namespace

std::optional<DrmClients> ReadFdinfoClients(const HostRoot& root, const PciAddress& function,
                                            const std::set<OpenFile>& files) {
  const std::string proc = root.Path("/proc");
  DrmClients clients;
  for (const auto& [pid, descriptor] : files) {
    const absl::StatusOr<std::string> text =
        ReadFile(absl::StrCat(proc, "/", pid, "/fdinfo/", descriptor), kMaxFdinfoBytes);
    if (absl::IsNotFound(text.status())) continue;
    if (!text.ok()) return std::nullopt;
    Fields fields = ParseFields(*text);
    const std::optional<uint64_t> id = ParseCount(fields["drm-client-id"]);
    if (!id) return std::nullopt;
    // A container can have another device's node under this one's name.
    if (fields["drm-pdev"] != function.ToString()) continue;
    clients.try_emplace(*id, DrmClient{pid, ResidentBytes(fields), ParseEngines(fields)});
  }
  return clients;
}

bool ListsClientsInSysfs(const HostRoot& root, const PciAddress& function) {
  return root.Exists(CardDirectory(root, function) + "/clients");
}

std::optional<DrmClients> ReadSysfsClients(const HostRoot& root, const PciAddress& function) {
  const std::string card = CardDirectory(root, function);
  const auto names = root.List(card + "/clients");
  if (!names.ok()) return std::nullopt;

  DrmClients clients;
  std::map<std::string, Engines> engines;
  for (const std::string& name : *names) {
    const auto read = [&](absl::string_view file) {
      return root.Read(absl::StrCat(card, "/clients/", name, "/", file)).value_or("");
    };
    const std::optional<uint64_t> id = ParseCount(name);
    int pid = 0;
    // The process id of a client that has been closed is in angle brackets.
    if (!id || !absl::SimpleAtoi(read("pid"), &pid)) continue;
    if (clients.empty()) engines = ListEngines(root, card);
    DrmClient& client = clients[*id] = {.pid = pid, .engines = engines};
    for (auto& [number, group] : client.engines) group.busy = ParseCount(read("busy/" + number));
    // Older releases do not tell which of the buffers are resident.
    for (const char* file : {"prelim_resident_created_bytes", "created_bytes"}) {
      if (client.bytes) break;
      client.bytes = ParseBytes(read(absl::StrCat("total_device_memory_buffer_objects/", file)));
    }
  }
  return clients;
}

}  // namespace accelslice::intel
