// The annotations through which Volcano and HAMi talk to a device plugin. Pure. A pod's author can
// write a pod's, so the parsers trust nothing: input beyond 64 KiB, or with a number that is
// negative or does not fit 31 bits, is kInvalidArgument with an excerpt of the part at fault.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "hal/mebibytes.h"

namespace accelslice {

inline constexpr const char* kLockKey = "hami.io/mutex.lock";
inline constexpr const char* kBindPhaseKey = "hami.io/bind-phase";
inline constexpr const char* kBindTimeKey = "hami.io/bind-time";
inline constexpr const char* kChosenNodeKey = "hami.io/vgpu-node";

// One device, as the node's register annotation lists it.
struct Registered {
  std::string id;
  int index = 0;
  int count = 0;
  Mebibytes memory;
  int cores = 0;
  std::string type;
  int numa_node = 0;
  bool healthy = false;
  std::optional<int> network;
};

std::string EncodeRegisterJson(std::span<const Registered> devices);
std::string EncodeRegisterRecords(std::span<const Registered> devices);
std::string EncodeHandshake(absl::Time now);

// One device that the scheduler chose for a container.
struct Choice {
  std::string id;
  std::string type;
  Mebibytes memory;
  int cores = 0;
  bool operator==(const Choice&) const = default;
};

// "id,type,MiB,cores:" for each device and ";" after each container. Containers without a device
// are left out, because the schedulers do not agree on writing them.
absl::StatusOr<std::vector<std::vector<Choice>>> ParseChoices(absl::string_view text);

// One element of the flat JSON list that names each choice's shape, in the same order.
struct ChosenShape {
  std::string id;
  std::string name;  // Empty for a whole device.
  bool operator==(const ChosenShape&) const = default;
};

// Takes "null" as an empty list.
absl::StatusOr<std::vector<ChosenShape>> ParseShapes(absl::string_view text);

struct NodeLock {
  absl::Time time;
  // Both are empty in Volcano's lock, which names no owner.
  std::string name_space;
  std::string pod;
  bool operator==(const NodeLock&) const = default;
};

absl::StatusOr<NodeLock> ParseLock(absl::string_view text);

}  // namespace accelslice
