// The kubelet's side of its gRPC connections, in terms of plain messages.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "proto/device_plugin.pb.h"
#include "proto/pod_resources.pb.h"

namespace accelslice::sim {

// One connection to one resource's socket. Thread-safe.
class PluginClient {
 public:
  explicit PluginClient(const std::string& socket);
  ~PluginClient();

  absl::StatusOr<v1beta1::DevicePluginOptions> GetOptions() const;
  absl::StatusOr<v1beta1::PreferredAllocationResponse> GetPreferredAllocation(
      const v1beta1::PreferredAllocationRequest& choices) const;
  absl::StatusOr<v1beta1::AllocateResponse> Allocate(const v1beta1::AllocateRequest& ids) const;
  absl::Status PreStartContainer(const v1beta1::PreStartContainerRequest& ids) const;

  // Blocks until the stream ends, which a message of over 4 MiB also causes. Call it once.
  void ListAndWatch(const std::function<void(const v1beta1::ListAndWatchResponse&)>& on_listing);
  // Ends ListAndWatch, even one that has yet to begin.
  void DropStream();

 private:
  struct Channel;
  std::unique_ptr<Channel> channel_;
};

// Serves Registration and PodResourcesLister while it lives. Handlers run on its own threads.
class KubeletServer {
 public:
  struct Handlers {
    std::function<absl::Status(const v1beta1::RegisterRequest&)> on_register;
    std::function<absl::StatusOr<v1::ListPodResourcesResponse>()> on_list;
    std::function<v1::AllocatableResourcesResponse()> on_get_allocatable;
  };

  static absl::StatusOr<std::unique_ptr<KubeletServer>> Start(
      const std::string& registration_socket, const std::string& pod_resources_socket,
      Handlers handlers);

  virtual ~KubeletServer() = default;
};

}  // namespace accelslice::sim
