// Writes falling amounts into the node's status. The kubelet would take up to ten seconds to do so,
// and the scheduler would meanwhile send pods that fail admission.
#pragma once

#include <future>
#include <map>
#include <string>
#include <vector>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/deviceplugin/node_status_patcher.h"
#include "daemon/kube/api.h"

namespace accelslice {

class AllocatablePatcher : public NodeStatusPatcher {
 public:
  AllocatablePatcher(Loop& loop, Api& api, Problems& problems);

  std::shared_future<void> Announce(std::map<std::string, int> amounts) override;

 private:
  TimePoint RunOnce();

  Api& api_;
  Problems& problems_;
  Mutex mutex_;
  std::map<std::string, int> amounts_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::promise<void>> waiters_ ABSL_GUARDED_BY(mutex_);
  Loop::Task& task_;
};

}  // namespace accelslice
