// The device plugins that have registered with one run of a kubelet, and what they list.
// Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/base/mutex.h"
#include "proto/device_plugin.pb.h"

namespace accelslice::sim {

class PluginClient;

struct ListedId {
  bool healthy = false;
  int numa_node = -1;
};

using IdListing = std::map<std::string, ListedId>;

class Plugins {
 public:
  // `on_listing` runs after each ListAndWatch message, with no lock held.
  Plugins(std::string directory, std::function<void()> on_listing)
      : directory_(std::move(directory)), on_listing_(std::move(on_listing)) {}
  ~Plugins() { Forget(); }

  // Connects to the plugin and opens its stream, in place of the resource's earlier one. Like
  // the newest kubelets, it refuses a socket to which it is connected.
  absl::Status Register(const v1beta1::RegisterRequest& registration);
  // From now on, a Register call that succeeds looks to its caller as if it had timed out.
  void LoseReplies();
  // While set, every Register call fails at once.
  void RefuseRegistrations(bool refuse);
  // Breaks every stream. Like the kubelet, this class never reopens one.
  void DropStreams();
  // Breaks every stream and forgets that any plugin has registered.
  void Forget();

  bool Registered(const std::string& resource) const;
  // How many Register calls have succeeded.
  int registrations() const;
  // The socket of each Register call, whatever its result.
  std::vector<std::string> OfferedSockets() const;
  // The last message of the resource's stream; empty once that has ended.
  IdListing Listing(const std::string& resource) const;
  // Whether any message since the last Forget has listed the id as healthy.
  bool EverListedHealthy(const std::string& id) const;
  // The number of healthy ids of each resource with a live stream.
  std::map<std::string, int> Allocatable() const;

  // The calls for one container. Each fails without a live stream. The first and the last do
  // nothing unless the plugin's options ask for them.
  absl::StatusOr<std::vector<std::string>> Prefer(const std::string& resource,
                                                  const std::vector<std::string>& available,
                                                  const std::vector<std::string>& must_include,
                                                  int size) const;
  absl::StatusOr<v1beta1::ContainerAllocateResponse> Allocate(
      const std::string& resource, const std::vector<std::string>& ids) const;
  absl::Status PreStart(const std::string& resource, const std::vector<std::string>& ids) const;

 private:
  struct Endpoint {
    std::shared_ptr<PluginClient> client;
    v1beta1::DevicePluginOptions options;
    std::string connected_socket;  // Empty once the stream has ended.
  };

  absl::Status NoteOffer(const std::string& resource, const std::string& socket);
  void Watch(const std::stop_token& stop, const std::string& resource, PluginClient& client);
  absl::StatusOr<Endpoint> Connected(const std::string& resource) const;

  const std::string directory_;
  const std::function<void()> on_listing_;

  // Held while a stream is replaced, which waits for its thread. That thread takes only `mutex_`.
  Mutex streams_mutex_;
  std::map<std::string, std::jthread> watchers_ ABSL_GUARDED_BY(streams_mutex_);

  mutable Mutex mutex_;
  std::map<std::string, Endpoint> endpoints_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, IdListing> listings_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> ever_healthy_ ABSL_GUARDED_BY(mutex_);
  int registrations_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<std::string> offered_sockets_ ABSL_GUARDED_BY(mutex_);
  bool loses_replies_ ABSL_GUARDED_BY(mutex_) = false;
  bool refuses_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace accelslice::sim
