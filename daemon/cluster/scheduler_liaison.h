// Keeps Volcano or HAMi informed, on a thread of its own: it reports the devices in the node's
// annotations, and closes each binding (see bind_closer.h).
#pragma once

#include <string>
#include <thread>

#include "daemon/cluster/bind_closer.h"
#include "daemon/ledger/ledger.h"
#include "daemon/system/alarm.h"
#include "daemon/system/problems.h"

namespace accelslice {

class SchedulerLiaison {
 public:
  SchedulerLiaison(Scheduler scheduler, Api& api, Ledger& ledger,
                   const std::string& device_plugin_directory, Problems& problems);
  ~SchedulerLiaison() { Stop(); }

  void Start();
  void Stop();

 private:
  void Run();
  absl::Status Report(const Snapshot& snapshot, const Books& books);
  absl::Status CloseBindings(const Books& books);

  const Scheduler scheduler_;
  Api& api_;
  const Ledger& ledger_;
  const std::string device_plugin_directory_;
  Problems& problems_;

  // Only the thread uses these.
  CheckpointFile checkpoint_;
  BindCloser closer_;
  Annotations reported_;
  Clock::time_point next_report_;
  Clock::time_point next_lock_check_;

  Alarm alarm_;
  std::thread thread_;
};

}  // namespace accelslice
