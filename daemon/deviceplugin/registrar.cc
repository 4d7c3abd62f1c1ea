#include "daemon/deviceplugin/registrar.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "daemon/base/log.h"
#include "daemon/base/unix_socket.h"
#include "daemon/kubelet/channel.h"
#include "hal/status.h"
#include "proto/device_plugin.grpc.pb.h"

namespace accelslice {
namespace {

// How long the kubelet may take to open a stream, and how soon one that it drops is asked for
// again.
constexpr std::chrono::milliseconds kPatience(2000);
constexpr std::chrono::milliseconds kShortestLife(20);
constexpr auto kShortestBackoff = std::chrono::milliseconds(1);
constexpr auto kLongestBackoff = std::chrono::seconds(1);

v1beta1::RegisterRequest RegisterRequest(const std::string& resource, const std::string& socket,
                                         bool prefers_ids) {
  v1beta1::RegisterRequest request;
  request.set_version("v1beta1");
  request.set_endpoint(socket);
  request.set_resource_name(resource);
  request.mutable_options()->set_pre_start_required(true);
  request.mutable_options()->set_get_preferred_allocation_available(prefers_ids);
  return request;
}

}  // namespace

Registrar::Registrar(Loop& loop, std::string device_plugin_directory, PluginServer& server,
                     Problems& problems)
    : directory_(std::move(device_plugin_directory)),
      server_(server),
      clock_(loop.clock()),
      problems_(problems),
      sockets_(loop, directory_, "--device-plugin-dir",
               [&server](FileDescriptor connection, const std::string& resource) {
                 server.Serve(std::move(connection), resource);
               }),
      task_(loop.Add({.name = "registering with the kubelet", .may_block = true},
                     std::bind_front(&Registrar::RunOnce, this))) {}

void Registrar::Add(const std::string& resource, bool prefers_ids) {
  const MutexLock lock(mutex_);
  if (wanted_.try_emplace(resource, prefers_ids).second) task_.Wake();
}

TimePoint Registrar::RunOnce(TimePoint now) {
  // The directory may not exist yet, or may have been replaced.
  const bool watched = task_.WatchDirectory(directory_);
  return std::min(RegisterDue(now), watched ? kNever : now + kLongestBackoff);
}

TimePoint Registrar::RegisterDue(TimePoint now) {
  {
    const MutexLock lock(mutex_);
    for (const auto& [resource, prefers_ids] : wanted_) {
      registrations_.try_emplace(resource, Registration{resource, prefers_ids});
    }
  }
  absl::Status status;
  bool all_streaming = true;
  std::vector<Registration> due;
  for (const auto& [resource, registration] : registrations_) {
    const absl::StatusOr<std::string> socket = sockets_.Ensure(resource);
    status.Update(socket.status());
    const StreamCount streams = server_.Streams(resource);
    all_streaming &= streams.live > 0;
    if (socket.ok() && IsDue(registration, *socket, now)) {
      due.push_back({resource, registration.prefers_ids, *socket, streams.ever_opened});
    }
  }
  const bool settled = all_streaming && due.empty();
  if (!due.empty()) status.Update(Register(std::move(due)));
  for (auto& [resource, registration] : registrations_) {
    if (server_.Streams(resource).live > 0) registration.answer = absl::OkStatus();
    status.Update(registration.answer);
  }
  problems_.Report("registering with the kubelet", status);

  backoff_ = status.ok() ? Duration()
                         : std::clamp<Duration>(2 * backoff_, kShortestBackoff, kLongestBackoff);
  if (!status.ok()) return clock_.Now() + backoff_;
  return settled ? kNever : clock_.Now() + kShortestLife;
}

bool Registrar::IsDue(const Registration& registration, const std::string& socket,
                      TimePoint now) const {
  if (socket != registration.socket) return true;
  const StreamCount streams = server_.Streams(registration.resource);
  if (streams.live > 0) return false;
  const bool dropped = streams.ever_opened > registration.streams_opened;
  if (dropped) return now >= registration.time + kShortestLife;
  // A kubelet that answers too late may still open the stream.
  const bool refused = !registration.answer.ok() && !absl::IsDeadlineExceeded(registration.answer);
  return now >= registration.time + (refused ? backoff_ : kPatience);
}

absl::StatusOr<std::string> Registrar::UnofferedSocket(const std::string& resource) {
  const std::string& offered = registrations_.at(resource).socket;
  if (!offered.empty()) unlink(absl::StrCat(directory_, "/", offered).c_str());
  return sockets_.Ensure(resource);
}

absl::Status Registrar::Register(std::vector<Registration> due) {
  const std::string kubelet = directory_ + "/kubelet.sock";
  struct stat file;
  if (stat(kubelet.c_str(), &file) != 0) return ErrnoError("find", kubelet);
  // A new kubelet's socket appears a moment before it answers, so that is when to hurry.
  const timespec before = std::exchange(kubelet_started_, file.st_ctim);
  if (before.tv_sec != file.st_ctim.tv_sec || before.tv_nsec != file.st_ctim.tv_nsec) backoff_ = {};
  // A starting kubelet deletes our sockets one by one, and then makes its own. Given one that it
  // has deleted, it would dial for ten seconds, and meanwhile reject the pods that it admits again.
  RETURN_IF_ERROR(CheckSocketLives(kubelet));
  for (Registration& each : due) {
    ASSIGN_OR_RETURN(each.socket, UnofferedSocket(each.resource));
  }

  struct Call {
    grpc::ClientContext context;
    v1beta1::Empty reply;
    grpc::Status status;
  };
  v1beta1::Registration::Stub stub(Dial(kubelet));
  grpc::CompletionQueue queue;
  std::vector<Call> calls(due.size());
  for (size_t i = 0; i < due.size(); ++i) {
    calls[i].context.set_deadline(CallDeadline());
    stub.AsyncRegister(&calls[i].context,
                       RegisterRequest(due[i].resource, due[i].socket, due[i].prefers_ids), &queue)
        ->Finish(&calls[i].reply, &calls[i].status, &calls[i]);
  }
  queue.Shutdown();
  Drain(queue);

  for (size_t i = 0; i < due.size(); ++i) {
    if (calls[i].status.ok()) Log(LogLevel::kInfo, "registered ", due[i].resource);
    due[i].time = clock_.Now();
    due[i].answer = Annotate(FromGrpc(calls[i].status), kubelet);
    registrations_[due[i].resource] = due[i];
  }
  return absl::OkStatus();
}

}  // namespace accelslice
