#include "daemon/deviceplugin/device_plugin.h"

namespace accelslice {

DevicePlugin::DevicePlugin(Loop& loop, const Options& options, const LiveConfig& config,
                           Ledger& ledger, const SchedulerMode& mode, UnreadSpecs& unread,
                           Problems& problems)
    : waiting_(loop.clock()),
      allocator_(ledger, config, loop.clock()),
      resolver_(options.device_plugin_directory, options.pod_resources_socket, ledger, allocator_,
                waiting_, [this] { server_.Resend(); }),
      queue_(loop, ledger, mode, resolver_, waiting_, options.watched_pods),
      pre_start_(ledger, mode, allocator_, resolver_, queue_, waiting_, unread, config,
                 loop.clock()),
      publisher_(loop, ledger, mode, allocator_, resolver_, waiting_, options.patcher,
                 std::bind_front(&DevicePlugin::Publish, this)),
      collector_(loop, options.device_plugin_directory, options.cgroup_root, ledger, resolver_,
                 pre_start_, waiting_, problems),
      registrar_(loop, options.device_plugin_directory, server_, problems),
      server_(allocator_, pre_start_, options.runtime_root, [this] { registrar_.Wake(); }) {
  // The garbage collector reports a checkpoint that cannot be read.
  resolver_.Sync().IgnoreError();
}

absl::Status DevicePlugin::Ready(size_t backends) const {
  if (publisher_.backends_listed() < backends) {
    return absl::UnavailableError("the hardware has not been scanned yet");
  }
  for (const ResourceStatus& resource : Resources()) {
    if (!resource.connected) {
      return absl::UnavailableError(absl::StrCat("the kubelet has no stream for ", resource.name));
    }
  }
  return absl::OkStatus();
}

PluginStatus DevicePlugin::Status() const {
  return {Resources(), waiting_.List(), server_.calls().ByMethod()};
}

std::vector<ResourceStatus> DevicePlugin::Resources() const {
  const MutexLock lock(mutex_);
  std::vector<ResourceStatus> resources;
  resources.reserve(allocatable_.size());
  for (const auto& [name, allocatable] : allocatable_) {
    const StreamCount streams = server_.Streams(name);
    resources.push_back({name, allocatable, streams.live > 0, streams.ever_opened});
  }
  return resources;
}

void DevicePlugin::Publish(const std::string& resource, const DeviceList& list) {
  allocator_.Learn(resource, list);
  server_.Publish(resource, list);
  registrar_.Add(resource, list.names_devices);
  const MutexLock lock(mutex_);
  allocatable_[resource] = list.Allocatable();
}

}  // namespace accelslice
