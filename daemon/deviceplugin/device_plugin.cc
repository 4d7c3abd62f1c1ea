#include "daemon/deviceplugin/device_plugin.h"

namespace accelslice {

DevicePlugin::DevicePlugin(const Options& options, const LiveConfig& config, Ledger& ledger,
                           const SchedulerMode& mode, Problems& problems)
    : allocator_(ledger),
      resolver_(options.device_plugin_directory, options.pod_resources_socket, ledger, allocator_,
                [this] { server_->Resend(); }),
      pre_start_(ledger, mode, allocator_, resolver_, config),
      publisher_(ledger, mode, allocator_, resolver_, options.patcher,
                 std::bind_front(&DevicePlugin::Publish, this)),
      collector_(options.device_plugin_directory, options.cgroup_root, ledger, resolver_,
                 pre_start_, problems),
      options_(options),
      problems_(problems) {
  // The garbage collector reports a checkpoint that cannot be read.
  resolver_.Sync().IgnoreError();
}

void DevicePlugin::Start() {
  server_.emplace(allocator_, pre_start_, options_.runtime_root,
                  [this] { streams_changed_.Ring(); });
  registrar_.emplace(options_.device_plugin_directory, *server_, streams_changed_, problems_);
  publisher_.Start();
  collector_.Start();
}

DevicePlugin::~DevicePlugin() {
  collector_.Stop();
  publisher_.Stop();
}

absl::Status DevicePlugin::Ready(size_t backends) const {
  if (publisher_.backends_offered() < backends) {
    return absl::UnavailableError("the hardware has not been scanned yet");
  }
  for (const Resource& resource : Resources()) {
    if (!resource.connected) {
      return absl::UnavailableError(absl::StrCat("the kubelet has no stream for ", resource.name));
    }
  }
  return absl::OkStatus();
}

std::vector<DevicePlugin::Resource> DevicePlugin::Resources() const {
  const MutexLock lock(mutex_);
  std::vector<Resource> resources;
  resources.reserve(allocatable_.size());
  for (const auto& [name, allocatable] : allocatable_) {
    const StreamCount streams = server_->Streams(name);
    resources.push_back({name, allocatable, streams.live > 0, streams.ever_opened});
  }
  return resources;
}

void DevicePlugin::Publish(const std::string& resource, const DeviceList& list) {
  allocator_.Learn(resource, list);
  server_->Publish(resource, list);
  registrar_->Add(resource, list.names_devices);
  const MutexLock lock(mutex_);
  allocatable_[resource] = list.Allocatable();
}

}  // namespace accelslice
