// The kubelet's own record of which container has which ids. It is the only place that ties ids to
// a pod's UID, and it survives kubelet restarts and API outages.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/base/mutex.h"

namespace accelslice {

// One container's ids for one resource.
struct Assignment {
  std::string container;
  std::string resource;
  std::vector<std::string> ids;  // Sorted.
  // The random name that our Allocate put in its reply; empty if another plugin made the reply.
  std::string allocation_id;
  bool has_cdi_name = false;
  // The device nodes in that reply, as the container sees them.
  std::set<std::string> nodes;

  bool operator==(const Assignment&) const = default;
};

// By pod UID. A pod's assignments are in the order of container name and resource.
using Checkpoint = std::map<std::string, std::vector<Assignment>>;

// The annotation that carries the allocation id in a reply that has no CDI name.
std::string AllocationIdAnnotation(absl::string_view resource);

absl::StatusOr<Checkpoint> ParseCheckpoint(const std::string& text);

// Thread-safe. Reads the file at every call, and parses it when its content has changed.
class CheckpointFile {
 public:
  explicit CheckpointFile(const std::string& device_plugin_directory);

  absl::StatusOr<std::shared_ptr<const Checkpoint>> Read();

 private:
  const std::string path_;
  Mutex mutex_;
  std::string text_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const Checkpoint> parsed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
