// Tells each pod once which devices it has, and how much of them. Pure but for its memory.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "daemon/kube/api.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

class GrantEvents {
 public:
  // The pods of the grants in `at_start` have been told by an earlier daemon.
  explicit GrantEvents(const Snapshot& at_start);

  // The events that are due since the last call.
  std::vector<Event> Update(const Snapshot& snapshot, const PodsByUid& pods);

 private:
  std::set<std::string> earlier_owners_;
  // By the UIDs of an owner and a pod, the last message.
  std::map<std::pair<std::string, std::string>, std::string> told_;
};

}  // namespace accelslice
