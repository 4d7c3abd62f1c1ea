// Keeps Volcano or HAMi informed: it reports the devices in the node's annotations, and completes
// each binding (see bind_completer.h).
#pragma once

#include <string>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/deviceplugin/hami/bind_completer.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

class NodeAnnotator {
 public:
  NodeAnnotator(Loop& loop, Scheduler scheduler, Api& api, ClusterCache& cache, Ledger& ledger,
                const std::string& device_plugin_directory, Problems& problems);

 private:
  TimePoint RunOnce(TimePoint now);
  absl::Status Report(const Snapshot& snapshot, const HamiPools& pools, TimePoint now);
  absl::Status CompleteBindings(const HamiPools& pools, TimePoint now);

  const Clock& clock_;
  const Scheduler scheduler_;
  Api& api_;
  const Ledger& ledger_;
  const std::string device_plugin_directory_;
  Problems& problems_;

  CheckpointFile checkpoint_;
  BindCompleter completer_;
  Annotations reported_;
  TimePoint next_report_;
  TimePoint next_lock_check_;

  TimePoint paused_until_;
  Loop::Task& task_;
};

}  // namespace accelslice
