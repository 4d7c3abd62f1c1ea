// One listening socket for each resource or driver in one of the kubelet's directories, and the
// task that accepts the kubelet's connections on them. Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/base/loop.h"
#include "daemon/base/mutex.h"
#include "hal/files.h"

namespace accelslice {

class PluginSockets {
 public:
  using Accept = std::function<void(FileDescriptor connection, const std::string& resource)>;

  // Removes the sockets that a killed daemon left behind. Errors name `flag`, which sets the
  // directory.
  PluginSockets(Loop& loop, std::string directory, std::string flag, Accept accept);
  // Removes its own.
  ~PluginSockets();

  // The file name of the resource's socket, which is made if it is missing. A name is never used
  // twice, so the kubelet cannot take a new connection for one that it already has.
  absl::StatusOr<std::string> Ensure(const std::string& resource);

 private:
  struct Socket {
    std::string name;
    FileDescriptor listener;
  };

  TimePoint AcceptAll(TimePoint now);
  std::string PathOf(const std::string& name) const { return directory_ + "/" + name; }

  const std::string directory_;
  const std::string flag_;
  const Accept accept_;
  const FileDescriptor epoll_;
  Mutex mutex_;
  std::map<std::string, Socket> sockets_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
