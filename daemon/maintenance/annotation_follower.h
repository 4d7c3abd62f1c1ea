// Cordons and dismisses devices as the node's annotations say. It keeps a copy of them in the state
// directory, so that a cordon holds from the first moment of a start, and while the API server is
// away.
#pragma once

#include <functional>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/kube/api.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

// Those of the copy, for a command that only looks.
NamedCordons ReadSavedCordons(const std::string& state_directory);

class AnnotationFollower {
 public:
  using Dismiss = std::function<absl::Status(const std::string& name)>;

  // It judges no name until `backends` have been scanned.
  AnnotationFollower(Loop& loop, const std::string& state_directory, Ledger& ledger,
                     size_t backends, Dismiss dismiss, Problems& problems);

  // A node without a UID means that the watch has failed, and changes nothing. Thread-safe.
  void Observe(const NodeObject& node);

 private:
  TimePoint RunOnce(TimePoint now);
  absl::Status ApplyCordons(const Annotations& wanted);
  // Each name counts once, so that one that is left there does not hide the card's next loss.
  absl::Status DismissNewNames(const Annotations& wanted);
  absl::Status CheckCordonsAreKnown() const;

  const std::string path_;
  Ledger& ledger_;
  const size_t backends_;
  const Dismiss dismiss_;
  Problems& problems_;

  // Only the task uses these.
  Annotations saved_;
  Annotations applied_;

  Mutex mutex_;
  Annotations latest_ ABSL_GUARDED_BY(mutex_);
  Loop::Task& task_;
};

}  // namespace accelslice
