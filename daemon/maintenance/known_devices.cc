#include "daemon/maintenance/known_devices.h"

#include <algorithm>

#include "daemon/base/atomic_file.h"
#include "daemon/base/log.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;
constexpr size_t kMaxBytes = size_t{2} << 20;
constexpr int kMode = 0600;

std::string Encode(const std::vector<Device>& devices) {
  json entries = json::array();
  for (const Device& device : devices) {
    entries.push_back({{"id", device.id.str()},
                       {"backend", device.backend},
                       {"model", device.model},
                       {"resource", device.resource},
                       {"pciAddress", device.pci_address.ToString()},
                       {"memoryMib", device.memory.count()},
                       {"cores", device.cores}});
  }
  return json{{"version", kVersion}, {"devices", entries}}.dump(2) + "\n";
}

absl::StatusOr<std::vector<Device>> Read(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxBytes));
  try {
    const json file = json::parse(text);
    if (file.at("version") != kVersion) return absl::DataLossError("it has another version");
    std::vector<Device> devices;
    for (const json& entry : file.at("devices")) {
      ASSIGN_OR_RETURN(const PciAddress address,
                       PciAddress::Parse(entry.at("pciAddress").get<std::string>()));
      devices.push_back({.id = DeviceId(entry.at("id").get<std::string>()),
                         .backend = entry.at("backend"),
                         .model = entry.at("model"),
                         .resource = entry.at("resource"),
                         .pci_address = address,
                         .memory = Mebibytes(entry.at("memoryMib").get<int>()),
                         .cores = entry.at("cores")});
    }
    return devices;
  } catch (const json::exception& error) {
    return absl::DataLossError(Excerpt(error.what()));
  }
}

}  // namespace

KnownDevices::KnownDevices(Loop& loop, const std::string& state_directory, Ledger& ledger,
                           Problems& problems)
    : path_(state_directory + "/devices.json"),
      ledger_(ledger),
      problems_(problems),
      task_(loop.Add({.name = "saving the list of devices",
                      .may_block = true,
                      .wake_delay = std::chrono::milliseconds(100)},
                     std::bind_front(&KnownDevices::RunOnce, this))) {
  if (absl::StatusOr<std::vector<Device>> saved = Read(path_); saved.ok()) {
    devices_ = *std::move(saved);
  } else if (!absl::IsNotFound(saved.status())) {
    Log(LogLevel::kWarning, "a lost card will not be missed, since ", path_,
        " cannot be read: ", saved.status().message());
  }
  ledger.Subscribe([this] {
    if (ledger_.snapshot()->hardware_version != hardware_version_) task_.Wake();
  });
}

TimePoint KnownDevices::RunOnce(TimePoint now) {
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  hardware_version_ = snapshot->hardware_version;
  std::vector<Device> devices = devices_;
  std::erase_if(devices,
                [&](const Device& device) { return snapshot->backends.contains(device.backend); });
  for (const Device* device : snapshot->KnownDevices()) devices.push_back(*device);
  std::ranges::sort(devices, {}, &Device::id);

  const std::string text = Encode(devices);
  const absl::Status saved = text == Encode(devices_)
                                 ? absl::OkStatus()
                                 : WriteAtomically(path_, text, kMode, Durability::kSynced);
  problems_.Report("saving the list of devices", saved);
  if (!saved.ok()) return now + std::chrono::seconds(5);
  devices_ = std::move(devices);
  return kNever;
}

}  // namespace accelslice
