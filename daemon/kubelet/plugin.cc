#include "daemon/kubelet/plugin.h"

namespace accelslice {

Plugin::Plugin(const Options& options, const LiveConfig& config, Ledger& ledger,
               const FrontEnd& front_end, Problems& problems)
    : allocator_(ledger),
      finder_(options.device_plugin_directory, options.pod_resources_socket, ledger, allocator_,
              [this] { server_->Resend(); }),
      gate_(ledger, front_end, allocator_, finder_, config),
      advertiser_(ledger, front_end, allocator_, finder_, options.herald,
                  std::bind_front(&Plugin::Publish, this)),
      sweeper_(options.device_plugin_directory, options.cgroup_root, ledger, finder_, gate_,
               problems),
      options_(options),
      problems_(problems) {
  // The sweeper reports a checkpoint that cannot be read.
  finder_.Look().IgnoreError();
}

void Plugin::Start() {
  server_.emplace(allocator_, gate_, options_.runtime_root, [this] { streams_changed_.Ring(); });
  registrar_.emplace(options_.device_plugin_directory, *server_, streams_changed_, problems_);
  advertiser_.Start();
  sweeper_.Start();
}

Plugin::~Plugin() {
  sweeper_.Stop();
  advertiser_.Stop();
}

absl::Status Plugin::Ready(size_t backends) const {
  if (advertiser_.backends_offered() < backends) {
    return absl::UnavailableError("the hardware has not been scanned yet");
  }
  for (const Resource& resource : Resources()) {
    if (!resource.connected) {
      return absl::UnavailableError(absl::StrCat("the kubelet has no stream for ", resource.name));
    }
  }
  return absl::OkStatus();
}

std::vector<Plugin::Resource> Plugin::Resources() const {
  const MutexLock lock(mutex_);
  std::vector<Resource> resources;
  resources.reserve(allocatable_.size());
  for (const auto& [name, allocatable] : allocatable_) {
    const StreamCount streams = server_->Streams(name);
    resources.push_back({name, allocatable, streams.live > 0, streams.ever_opened});
  }
  return resources;
}

void Plugin::Publish(const std::string& resource, const Offer& offer) {
  allocator_.Learn(resource, offer);
  server_->Publish(resource, offer);
  registrar_->Add(resource, offer.names_devices);
  const MutexLock lock(mutex_);
  allocatable_[resource] = offer.Allocatable();
}

}  // namespace accelslice
