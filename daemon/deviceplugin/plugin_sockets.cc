#include "daemon/deviceplugin/plugin_sockets.h"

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

PluginSockets::PluginSockets(std::string directory, Accept accept)
    : directory_(std::move(directory)), accept_(std::move(accept)) {
  for (const std::string& name : ListDirectory(directory_).value_or(std::vector<std::string>())) {
    if (absl::StartsWith(name, kPrefix) && absl::EndsWith(name, kSuffix)) {
      unlink(PathOf(name).c_str());
    }
  }
  thread_ = std::thread(&PluginSockets::Run, this);
}

PluginSockets::~PluginSockets() {
  alarm_.Stop();
  thread_.join();
  for (const auto& [resource, socket] : sockets_) unlink(PathOf(socket->name).c_str());
}

absl::StatusOr<std::string> PluginSockets::Ensure(const std::string& resource) {
  const MutexLock lock(mutex_);
  const auto known = sockets_.find(resource);
  if (known != sockets_.end() && access(PathOf(known->second->name).c_str(), F_OK) == 0) {
    return known->second->name;
  }
  std::string name = absl::StrCat(kPrefix, RandomName(4), kSuffix);
  ASSIGN_OR_RETURN(FileDescriptor listener,
                   Annotate(Listen(PathOf(name)), directory_ + " (--device-plugin-dir)"));
  sockets_[resource] = std::make_shared<Socket>(Socket{name, std::move(listener)});
  alarm_.Ring();
  return name;
}

void PluginSockets::Run() {
  while (true) {
    // The copy keeps a replaced socket open for as long as we poll it.
    decltype(sockets_) sockets;
    {
      const MutexLock lock(mutex_);
      sockets = sockets_;
    }
    std::vector<int> listeners;
    listeners.reserve(sockets.size());
    for (const auto& [resource, socket] : sockets) listeners.push_back(socket->listener.get());
    if (!alarm_.SleepUntil(kNever, listeners)) return;

    for (const auto& [resource, socket] : sockets) {
      FileDescriptor connection(
          accept4(socket->listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (connection.valid()) {
        accept_(std::move(connection), resource);
      } else if (errno != EAGAIN) {
        alarm_.Pause(std::chrono::milliseconds(100));  // Out of descriptors: do not spin.
      }
    }
  }
}

}  // namespace accelslice
