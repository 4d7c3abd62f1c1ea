// Keeps Volcano or HAMi informed, on a thread of its own: it reports the devices in the node's
// annotations, and closes each binding (see bind_completer.h).
#pragma once

#include <string>
#include <thread>

#include "daemon/base/alarm.h"
#include "daemon/base/problems.h"
#include "daemon/deviceplugin/hami/bind_completer.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class NodeAnnotator {
 public:
  NodeAnnotator(Scheduler scheduler, Api& api, ClusterCache& cache, Ledger& ledger,
                const std::string& device_plugin_directory, Problems& problems);
  ~NodeAnnotator() { Stop(); }

  void Start();
  void Stop();

 private:
  void Run();
  absl::Status Report(const Snapshot& snapshot, const HamiPools& pools);
  absl::Status CloseBindings(const HamiPools& pools);

  const Scheduler scheduler_;
  Api& api_;
  const Ledger& ledger_;
  const std::string device_plugin_directory_;
  Problems& problems_;

  // Only the thread uses these.
  CheckpointFile checkpoint_;
  BindCompleter completer_;
  Annotations reported_;
  TimePoint next_report_;
  TimePoint next_lock_check_;

  Alarm alarm_;
  std::thread thread_;
};

}  // namespace accelslice
