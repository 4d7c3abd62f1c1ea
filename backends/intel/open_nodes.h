// Finds which processes have which DRM nodes open. The kernel keeps no such list, so this reads the
// links in /proc/PID/fd, a bounded number of them in each call.
#pragma once

#include <chrono>
#include <compare>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "hal/host_root.h"

namespace accelslice::intel {

using Instant = std::chrono::steady_clock::time_point;

struct OpenFile {
  int pid = 0;
  int descriptor = 0;

  auto operator<=>(const OpenFile&) const = default;
};

// By path, such as "/dev/dri/renderD128".
using OpenNodes = std::map<std::string, std::set<OpenFile>>;

class OpenNodeFinder {
 public:
  // A call starts on no further process once it has read `links_per_call` links, and reads no more
  // than that many of any one process.
  explicit OpenNodeFinder(HostRoot root, int links_per_call = 8192)
      : root_(std::move(root)), links_per_call_(links_per_call) {}

  // No value unless every process has been read at least once. One that holds no node is read less
  // often as it ages, so a node that it opens late is found up to a minute later.
  std::optional<OpenNodes> Find(Instant now);

 private:
  struct Process {
    Instant first_seen;
    Instant due = Instant::min();
    // By descriptor. No value until it has been read, or if it may not be.
    std::optional<std::map<int, std::string>> nodes;
  };

  void ListProcesses(const std::string& proc, Instant now);
  // Returns how many links it read.
  int ReadLinks(const std::string& directory, Process& process) const;

  HostRoot root_;
  int links_per_call_;
  std::map<int, Process> processes_;
};

}  // namespace accelslice::intel
