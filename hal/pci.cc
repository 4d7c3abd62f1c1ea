#include "hal/pci.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "hal/status.h"

namespace accelslice {
namespace {

bool ParseField(absl::string_view text, uint32_t max, uint32_t& field) {
  return std::ranges::all_of(text, absl::ascii_isxdigit) && absl::SimpleHexAtoi(text, &field) &&
         field <= max;
}

constexpr int kUnread = -1;

// A server has hundreds of functions, so only the wanted vendor's are read in full.
absl::Status Complete(const HostRoot& root, PciFunction& function) {
  if (function.class_code != kUnread) return absl::OkStatus();
  ASSIGN_OR_RETURN(function.device_id, root.ReadNumber(function.address.SysfsPath("device")));
  ASSIGN_OR_RETURN(function.class_code, root.ReadNumber(function.address.SysfsPath("class")));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PciAddress> PciAddress::Parse(absl::string_view text) {
  const std::pair<absl::string_view, absl::string_view> halves =
      absl::StrSplit(text, absl::MaxSplits('.', 1));
  std::vector<absl::string_view> fields = absl::StrSplit(halves.first, ':');
  if (fields.size() == 2) fields.insert(fields.begin(), "0");
  PciAddress address;
  if (fields.size() == 3 && ParseField(fields[0], UINT32_MAX, address.domain) &&
      ParseField(fields[1], 0xff, address.bus) && ParseField(fields[2], 0x1f, address.device) &&
      ParseField(halves.second, 7, address.function)) {
    return address;
  }
  return absl::InvalidArgumentError(
      absl::StrCat(Excerpt(text), " is not a PCI address like 0000:63:00.0"));
}

std::string PciAddress::ToString() const {
  return absl::StrFormat("%04x:%02x:%02x.%x", domain, bus, device, function);
}

std::string PciAddress::SysfsPath(absl::string_view entry) const {
  return absl::StrCat("/sys/bus/pci/devices/", ToString(), entry.empty() ? "" : "/", entry);
}

std::optional<int> ReadNumaNode(const HostRoot& root, const PciAddress& address) {
  const int64_t node = root.ReadNumber(address.SysfsPath("numa_node")).value_or(-1);
  if (node < 0 || node > INT16_MAX) return std::nullopt;
  return static_cast<int>(node);
}

std::vector<PciFunction> PciBus::Functions(int vendor_id) {
  std::map<PciAddress, PciFunction> present;
  for (const std::string& name :
       root_.List("/sys/bus/pci/devices").value_or(std::vector<std::string>())) {
    const absl::StatusOr<PciAddress> address = PciAddress::Parse(name);
    if (!address.ok()) continue;
    if (auto known = known_.extract(*address)) {
      present.insert(std::move(known));
    } else if (const auto vendor = root_.ReadNumber(address->SysfsPath("vendor")); vendor.ok()) {
      present[*address] = {*address, static_cast<int>(*vendor), kUnread, kUnread};
    }
  }
  known_ = std::move(present);

  std::vector<PciFunction> functions;
  for (auto& [address, function] : known_) {
    if (function.vendor_id == vendor_id && Complete(root_, function).ok())
      functions.push_back(function);
  }
  return functions;
}

}  // namespace accelslice
