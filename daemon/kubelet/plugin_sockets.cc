#include "daemon/kubelet/plugin_sockets.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "daemon/base/random_name.h"
#include "daemon/base/unix_socket.h"
#include "hal/status.h"

namespace accelslice {
namespace {

constexpr absl::string_view kPrefix = "accelslice-";
constexpr absl::string_view kSuffix = ".sock";

absl::StatusOr<FileDescriptor> Listen(const std::string& path) {
  ASSIGN_OR_RETURN(const sockaddr_un address, UnixAddress(path));
  FileDescriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!listener.valid() ||
      bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return ErrnoError("listen", "there");
  }
  return listener;
}

}  // namespace

PluginSockets::PluginSockets(Loop& loop, std::string directory, std::string flag, Accept accept)
    : directory_(std::move(directory)),
      flag_(std::move(flag)),
      accept_(std::move(accept)),
      epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  for (const std::string& name : ListDirectory(directory_).value_or(std::vector<std::string>())) {
    if (absl::StartsWith(name, kPrefix) && absl::EndsWith(name, kSuffix)) {
      unlink(PathOf(name).c_str());
    }
  }
  loop.Add({.name = "accepting the kubelet's connections", .descriptor = epoll_.get()},
           std::bind_front(&PluginSockets::AcceptAll, this));
}

PluginSockets::~PluginSockets() {
  for (const auto& [resource, socket] : sockets_) unlink(PathOf(socket.name).c_str());
}

absl::StatusOr<std::string> PluginSockets::Ensure(const std::string& resource) {
  const MutexLock lock(mutex_);
  const auto known = sockets_.find(resource);
  if (known != sockets_.end() && access(PathOf(known->second.name).c_str(), F_OK) == 0) {
    return known->second.name;
  }
  std::string name = absl::StrCat(kPrefix, RandomName(4), kSuffix);
  ASSIGN_OR_RETURN(FileDescriptor listener,
                   Annotate(Listen(PathOf(name)), absl::StrCat(directory_, " (", flag_, ")")));
  // Edge-triggered, so that a connection that cannot be accepted does not make the loop spin.
  epoll_event event = {.events = EPOLLIN | EPOLLET};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, listener.get(), &event) != 0) {
    return ErrnoError("watch", PathOf(name));
  }
  sockets_[resource] = {name, std::move(listener)};
  return name;
}

TimePoint PluginSockets::AcceptAll(TimePoint now) {
  // Takes one event; any others wake the task again.
  epoll_event event;
  epoll_wait(epoll_.get(), &event, 1, 0);

  TimePoint next = kNever;
  const MutexLock lock(mutex_);
  for (const auto& [resource, socket] : sockets_) {
    int connection = 0;
    while ((connection = accept4(socket.listener.get(), nullptr, nullptr,
                                 SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0) {
      accept_(FileDescriptor(connection), resource);
    }
    if (errno != EAGAIN) next = now + std::chrono::milliseconds(100);  // Out of descriptors.
  }
  return next;
}

}  // namespace accelslice
