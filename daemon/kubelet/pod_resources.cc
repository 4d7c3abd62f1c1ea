#include "daemon/kubelet/pod_resources.h"

#include <algorithm>

#include "daemon/kubelet/channel.h"
#include "hal/status.h"
#include "proto/pod_resources.grpc.pb.h"

namespace accelslice {
namespace {

ListedPod FromWire(const v1::PodResources& message) {
  ListedPod pod = {message.namespace_(), message.name()};
  for (const v1::ContainerResources& listed : message.containers()) {
    ListedPod::Container& container = pod.containers.emplace_back();
    container.name = listed.name();
    for (const v1::ContainerDevices& devices : listed.devices()) {
      std::vector<std::string>& ids = container.ids[devices.resource_name()];
      ids.insert(ids.end(), devices.device_ids().begin(), devices.device_ids().end());
    }
    for (auto& [resource, ids] : container.ids) std::ranges::sort(ids);
  }
  return pod;
}

}  // namespace

absl::StatusOr<std::vector<ListedPod>> ListPodResources(const std::string& socket) {
  grpc::ClientContext context;
  context.set_deadline(CallDeadline());
  v1::ListPodResourcesResponse response;
  RETURN_IF_ERROR(
      Annotate(FromGrpc(v1::PodResourcesLister::Stub(Dial(socket)).List(&context, {}, &response)),
               absl::StrCat("cannot list pods at ", socket, " (--pod-resources-socket)")));
  std::vector<ListedPod> pods(response.pod_resources_size());
  std::ranges::transform(response.pod_resources(), pods.begin(), FromWire);
  return pods;
}

absl::StatusOr<std::set<std::string>> AllocatableResources(const std::string& socket) {
  grpc::ClientContext context;
  context.set_deadline(CallDeadline());
  v1::AllocatableResourcesResponse response;
  RETURN_IF_ERROR(FromGrpc(
      v1::PodResourcesLister::Stub(Dial(socket)).GetAllocatableResources(&context, {}, &response)));
  std::set<std::string> resources;
  for (const v1::ContainerDevices& devices : response.devices()) {
    resources.insert(devices.resource_name());
  }
  return resources;
}

}  // namespace accelslice
