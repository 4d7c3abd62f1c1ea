// The simulated kernel, which gives writes to sysfs controls their effect. For a card that
// has Model::Controls it calls Model::OnWrite once at the start, and again whenever one is written
// or replaced, but never while the card is off the bus or one of its controls is blocked.
//
// At most one kernel serves a directory. It sleeps between writes, and ends when the node is
// removed. A model's errors go to standard error.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/files.h"
#include "hal/host_root.h"
#include "tests/sim/hardware/simulator.h"

namespace accelslice::sim {

class Kernel {
 public:
  enum class IfTaken { kFail, kWait };

  // Serves `directory` on a thread until destroyed. Fails if another kernel serves it.
  static absl::StatusOr<std::unique_ptr<Kernel>> Start(const std::string& directory);
  // Watches `directory`, and keeps later writes for Run(). Starts no thread, so one may fork.
  static absl::StatusOr<std::unique_ptr<Kernel>> Boot(const std::string& directory,
                                                      IfTaken if_taken);
  ~Kernel();

  bool HasControls() const;
  // Returns when the node has been removed.
  absl::Status Run();

 private:
  explicit Kernel(const std::string& directory) : root_(directory) {}

  bool NodeIsGone() const;
  // The watches whose files were written since the last call.
  absl::StatusOr<std::set<int>> ReadWrites();
  absl::Status Serve(const std::set<int>& written);
  absl::StatusOr<bool> WatchControls(const PlacedCard& card, const std::set<int>& written);

  HostRoot root_;
  std::vector<PlacedCard> cards_;
  FileDescriptor manifest_;  // Locked for as long as this kernel serves the node.
  FileDescriptor events_;
  FileDescriptor stop_;
  std::map<std::string, int> watches_;  // By control.
  std::thread thread_;
};

}  // namespace accelslice::sim
