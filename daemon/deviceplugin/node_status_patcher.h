// A way to tell the scheduler of the node's allocatable amounts sooner than the kubelet would.
#pragma once

#include <future>
#include <map>
#include <string>

namespace accelslice {

class NodeStatusPatcher {
 public:
  virtual ~NodeStatusPatcher() = default;

  // Takes amounts by resource, and returns at once. The future is ready when the attempt is over,
  // whatever came of it.
  virtual std::shared_future<void> Announce(std::map<std::string, int> amounts) = 0;
};

}  // namespace accelslice
