// The claims that could not be prepared yet, for status and the log. Thread-safe.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/base/clock.h"
#include "daemon/base/mutex.h"
#include "daemon/kubelet/dra_status.h"

namespace accelslice {

class WaitingClaims {
 public:
  explicit WaitingClaims(const Clock& clock) : clock_(clock) {}

  void NoteRefusal(const ObjectReference& claim, const absl::Status& reason);
  void Forget(const std::string& claim_uid);
  // Without those that the kubelet has stopped asking for.
  std::vector<WaitingClaim> List();

 private:
  struct Entry {
    WaitingClaim waiting;
    TimePoint last_asked;
  };

  const Clock& clock_;
  Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);  // By UID.
};

}  // namespace accelslice
