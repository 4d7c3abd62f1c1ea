#include "daemon/kubelet/pod_resources.h"

#include <algorithm>

#include "daemon/kubelet/channel.h"
#include "hal/status.h"
#include "proto/pod_resources.grpc.pb.h"

namespace accelslice {
namespace {

ListedPod FromWire(const v1::PodList::Pod& message) {
  ListedPod pod = {message.pod_namespace(), message.name()};
  for (const auto& listed : message.containers()) {
    ListedPod::Container& container = pod.containers.emplace_back();
    container.name = listed.name();
    for (const auto& holding : listed.holdings()) {
      std::vector<std::string>& ids = container.ids[holding.resource_name()];
      ids.insert(ids.end(), holding.ids().begin(), holding.ids().end());
    }
    for (auto& [resource, ids] : container.ids) std::ranges::sort(ids);
  }
  return pod;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const std::vector<ListedPod>>> PodResources::List(
    Clock::time_point since) {
  const MutexLock lock(mutex_);
  if (answer_ != nullptr && asked_ >= since) return answer_;

  const Clock::time_point asked = Clock::now();
  v1::PodList reply;
  const bool reused = channel_ != nullptr;
  absl::Status status = Ask(reply);
  // The kubelet may have restarted since the last call.
  if (reused && absl::IsUnavailable(status)) status = Ask(reply);
  RETURN_IF_ERROR(
      Annotate(status, absl::StrCat("cannot list pods at ", socket_, " (--pod-resources-socket)")));

  auto pods = std::make_shared<std::vector<ListedPod>>();
  pods->reserve(reply.pods_size());
  for (const auto& pod : reply.pods()) pods->push_back(FromWire(pod));
  asked_ = asked;
  return answer_ = std::move(pods);
}

absl::Status PodResources::Ask(v1::PodList& reply) {
  if (channel_ == nullptr) channel_ = Dial(socket_);
  grpc::ClientContext context;
  context.set_deadline(CallDeadline());
  absl::Status status = FromGrpc(v1::PodResourcesLister::Stub(channel_).List(&context, {}, &reply));
  if (!status.ok() && !absl::IsResourceExhausted(status)) channel_.reset();
  return status;
}

}  // namespace accelslice
