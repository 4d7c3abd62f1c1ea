// Keeps every resource registered with the kubelet. The kubelet never reopens a stream, so this
// registers again whenever one drops or its socket is deleted, as all are when the kubelet
// restarts. The newest kubelets refuse a socket that they know, and then lose track of its stream.
// So a live stream counts as registered, and no socket is offered twice. Thread-safe.
#pragma once

#include <ctime>
#include <map>
#include <string>
#include <vector>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/deviceplugin/plugin_server.h"
#include "daemon/kubelet/plugin_sockets.h"

namespace accelslice {

class Registrar {
 public:
  Registrar(Loop& loop, std::string device_plugin_directory, PluginServer& server,
            Problems& problems);

  void Add(const std::string& resource, bool prefers_ids);
  // Call when one of the server's streams opens or ends.
  void Wake() { task_.Wake(); }

 private:
  struct Registration {
    std::string resource;
    bool prefers_ids = false;
    // As of the latest call.
    std::string socket;
    int streams_opened = 0;
    TimePoint time;
    absl::Status answer;  // OK also once a stream is live.
  };

  TimePoint RunOnce(TimePoint now);
  // Returns when to run again.
  TimePoint RegisterDue(TimePoint now);
  bool IsDue(const Registration& registration, const std::string& socket, TimePoint now) const;
  absl::StatusOr<std::string> UnofferedSocket(const std::string& resource);
  // Registers them all at once, and records the kubelet's answers. Fails if it cannot be called.
  absl::Status Register(std::vector<Registration> due);

  const std::string directory_;
  PluginServer& server_;
  const Clock& clock_;
  Problems& problems_;
  PluginSockets sockets_;

  Mutex mutex_;
  std::map<std::string, bool> wanted_ ABSL_GUARDED_BY(mutex_);

  // Only the task uses these.
  std::map<std::string, Registration> registrations_;
  Duration backoff_{};
  timespec kubelet_started_{};
  Loop::Task& task_;
};

}  // namespace accelslice
