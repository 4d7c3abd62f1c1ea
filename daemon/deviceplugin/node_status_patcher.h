// What the scheduler believes of the node, and a way to correct that sooner than the kubelet would.
// No call blocks.
#pragma once

#include <functional>
#include <future>
#include <map>
#include <set>
#include <string>

#include "daemon/base/clock.h"
#include "daemon/kubelet/checkpoint.h"

namespace accelslice {

using Amounts = std::map<std::string, int>;  // By resource.

class NodeStatusPatcher {
 public:
  virtual ~NodeStatusPatcher() = default;

  // The future is false if the API server was away, so that another attempt is worth making.
  virtual std::shared_future<bool> Announce(Amounts amounts) = 0;

  // The node's allocatable as the watch shows it. Empty without a watch, or if we may not change
  // it.
  virtual Amounts Allocatable() const = 0;
  // `listener` must be quick. It is called when that changes. Subscribe before threads start.
  virtual void Subscribe(std::function<void()> listener) = 0;

  // When the watch last showed a report of the kubelet's.
  virtual TimePoint LastReport() const = 0;
  // When the API server was last found away.
  virtual TimePoint LastOutage() const = 0;

  // The resources of the pods that are bound to the node, and that the kubelet has yet to admit.
  virtual std::set<std::string> ResourcesOfArrivingPods(const Checkpoint& checkpoint) const = 0;
};

}  // namespace accelslice
