#include "daemon/kubectl/node_access.h"

#include "daemon/maintenance/node_annotations.h"
#include "hal/host_root.h"

namespace accelslice {

std::vector<api::Device> DevicesNamed(const std::string& name, const api::Status& status) {
  std::vector<api::Device> devices;
  for (const api::Device& device : status.devices()) {
    if (!name.empty() && Names(CanonicalName(name), device)) devices.push_back(device);
  }
  return devices;
}

absl::StatusOr<std::vector<api::Device>> FindDevices(const std::string& name,
                                                     const api::Status& status) {
  std::vector<api::Device> devices = DevicesNamed(name, status);
  if (!devices.empty()) return devices;
  return absl::NotFoundError(absl::StrCat("no device of this node has the id or PCI address ",
                                          Excerpt(name), "; `devices` lists them"));
}

}  // namespace accelslice
