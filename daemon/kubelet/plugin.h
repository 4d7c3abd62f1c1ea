// The device plugin as a whole: all that talks to the kubelet, wired together and running from
// Start to destruction. Its other methods are thread-safe.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/kubelet/advertiser.h"
#include "daemon/kubelet/allocator.h"
#include "daemon/kubelet/gate.h"
#include "daemon/kubelet/plugin_server.h"
#include "daemon/kubelet/pod_finder.h"
#include "daemon/kubelet/registrar.h"
#include "daemon/kubelet/sweeper.h"

namespace accelslice {

class Plugin {
 public:
  struct Options {
    std::string device_plugin_directory;
    std::string pod_resources_socket;
    std::string cgroup_root;
    HostRoot runtime_root;
    Herald* herald = nullptr;  // Null without API access.
  };

  struct Resource {
    std::string name;
    int allocatable = 0;
    bool connected = false;
    int registrations = 0;
  };

  // Tells the ledger what the kubelet's checkpoint promises.
  Plugin(const Options& options, const LiveConfig& config, Ledger& ledger,
         const FrontEnd& front_end, Problems& problems);
  ~Plugin();

  // Offers the ids that the ledger holds at once, whether or not the hardware has been seen.
  void Start();

  // OK once the hardware of `backends` backends is on offer, and every resource has a live stream.
  absl::Status Ready(size_t backends) const;
  std::vector<Resource> Resources() const;
  std::vector<WaitingPod> Waiting() const { return gate_.Waiting(); }
  const CallStats& calls() const { return server_->calls(); }
  // As in advertiser.h.
  void Readvertise() { advertiser_.Readvertise(); }
  bool Settled() const { return advertiser_.settled(); }

 private:
  void Publish(const std::string& resource, const Offer& offer);

  mutable Mutex mutex_;
  std::map<std::string, int> allocatable_ ABSL_GUARDED_BY(mutex_);

  Alarm streams_changed_;
  Allocator allocator_;
  PodFinder finder_;
  Gate gate_;
  Advertiser advertiser_;
  Sweeper sweeper_;
  const Options options_;
  Problems& problems_;
  std::optional<PluginServer> server_;
  std::optional<Registrar> registrar_;
};

}  // namespace accelslice
