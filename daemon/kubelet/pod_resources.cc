#include "daemon/kubelet/pod_resources.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "daemon/kubelet/channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/impl/codegen/proto_utils.h"
#include "hal/status.h"
#include "proto/pod_resources.pb.h"

namespace accelslice {
namespace {

constexpr char kMethod[] = "/v1.PodResourcesLister/List";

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

// One List call, which is sent at construction.
class PodResources::Question {
 public:
  explicit Question(const std::shared_ptr<grpc::Channel>& channel) {
    context_.set_deadline(CallDeadline());
    const auto call =
        grpc::TemplatedGenericStub<v1::PodQuery, v1::UnparsedPodList>(channel).PrepareUnaryCall(
            &context_, kMethod, {}, &queue_);
    call->StartCall();
    call->Finish(&reply_, &status_, this);
    queue_.Shutdown();
  }
  ~Question() {
    context_.TryCancel();
    Drain(queue_);
  }

  absl::Status Await() {
    Drain(queue_);
    return FromGrpc(status_);
  }

  Clock::time_point asked() const { return asked_; }
  const v1::UnparsedPodList& reply() const { return reply_; }

 private:
  const Clock::time_point asked_ = Clock::now();
  v1::UnparsedPodList reply_;
  grpc::Status status_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
};

PodResources::PodResources(std::string socket) : socket_(std::move(socket)) {}

PodResources::~PodResources() = default;

void PodResources::AskAhead(Clock::time_point since) {
  const MutexLock lock(mutex_);
  if (Answered(since)) return;
  Send();
  answered_.reset();
}

absl::StatusOr<std::vector<ListedPod>> PodResources::Candidates(
    std::span<const Assignment> assignments, Clock::time_point since) {
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(Update(since));
  const auto& pods = answered_->reply().pods();
  if (pods.empty()) return absl::UnavailableError("the kubelet lists no pods yet");
  std::vector<ListedPod> candidates;
  for (const std::string& bytes : pods) {
    const auto mentioned = [&](const Assignment& assignment) {
      return !assignment.ids.empty() && absl::StrContains(bytes, assignment.ids.front());
    };
    if (std::ranges::none_of(assignments, mentioned)) continue;
    v1::PodList::Pod pod;
    if (!pod.ParseFromString(bytes)) return absl::DataLossError("the kubelet's list is garbled");
    candidates.push_back(FromWire(pod));
  }
  return candidates;
}

absl::Status PodResources::Ask(Clock::time_point since) {
  const MutexLock lock(mutex_);
  return Update(since);
}

bool PodResources::Answered(Clock::time_point since) const {
  return answered_ != nullptr && answered_->asked() >= since;
}

absl::Status PodResources::Update(Clock::time_point since) {
  if (Answered(since)) return absl::OkStatus();
  if (open_ != nullptr && open_->asked() < since) open_.reset();
  absl::Status status = Receive();
  // The kubelet may have restarted since the last call.
  if (absl::IsUnavailable(status)) status = Receive();
  return Annotate(status,
                  absl::StrCat("cannot list pods at ", socket_, " (--pod-resources-socket)"));
}

void PodResources::Send() {
  if (channel_ == nullptr) channel_ = Dial(socket_);
  if (open_ == nullptr) open_ = std::make_unique<Question>(channel_);
}

absl::Status PodResources::Receive() {
  Send();
  std::unique_ptr<Question> question = std::move(open_);
  absl::Status status = question->Await();
  if (status.ok()) {
    answered_ = std::move(question);
  } else if (!absl::IsResourceExhausted(status)) {
    channel_.reset();
  }
  return status;
}

}  // namespace accelslice
