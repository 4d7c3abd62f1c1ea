#include "daemon/kubelet/pod_resources.h"

#include <algorithm>
#include <functional>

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

bool HasFirstId(const v1::PodList::Pod& pod, const Assignment& assignment) {
  for (const auto& container : pod.containers()) {
    for (const auto& holding : container.holdings()) {
      if (!assignment.ids.empty() && holding.resource_name() == assignment.resource &&
          std::ranges::count(holding.ids(), assignment.ids.front()) > 0) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

absl::StatusOr<std::vector<ListedPod>> PodResources::Holders(
    std::span<const Assignment> assignments, Clock::time_point since) {
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(Update(since));
  if (answer_->pods().empty()) return absl::UnavailableError("the kubelet lists no pods yet");
  std::vector<ListedPod> holders;
  for (const v1::PodList::Pod& pod : answer_->pods()) {
    if (std::ranges::any_of(assignments, std::bind_front(HasFirstId, std::cref(pod)))) {
      holders.push_back(FromWire(pod));
    }
  }
  return holders;
}

absl::Status PodResources::Ask() {
  const Clock::time_point since = Clock::now();
  const MutexLock lock(mutex_);
  return Update(since);
}

absl::Status PodResources::Update(Clock::time_point since) {
  if (answer_ != nullptr && asked_ >= since) return absl::OkStatus();

  const Clock::time_point asked = Clock::now();
  // The answer has a small message for each id on the node, which an arena makes cheap.
  const auto arena = std::make_shared<google::protobuf::Arena>();
  auto* reply = google::protobuf::Arena::CreateMessage<v1::PodList>(arena.get());
  const bool reused = channel_ != nullptr;
  absl::Status status = Call(*reply);
  // The kubelet may have restarted since the last call.
  if (reused && absl::IsUnavailable(status)) status = Call(*reply);
  RETURN_IF_ERROR(
      Annotate(status, absl::StrCat("cannot list pods at ", socket_, " (--pod-resources-socket)")));
  asked_ = asked;
  answer_ = {arena, reply};
  return absl::OkStatus();
}

absl::Status PodResources::Call(v1::PodList& reply) {
  if (channel_ == nullptr) channel_ = Dial(socket_);
  grpc::ClientContext context;
  context.set_deadline(CallDeadline());
  absl::Status status = FromGrpc(v1::PodResourcesLister::Stub(channel_).List(&context, {}, &reply));
  if (!status.ok() && !absl::IsResourceExhausted(status)) channel_.reset();
  return status;
}

}  // namespace accelslice
