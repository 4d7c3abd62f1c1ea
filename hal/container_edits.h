// What a container needs in order to use a device or a slice. Host paths are written as on the
// host; the daemon maps them to where the container runtime finds them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace accelslice {

struct DeviceNode {
  // Of a character device.
  struct Number {
    int major = 0;
    int minor = 0;

    bool operator==(const Number&) const = default;
  };

  std::string container_path;
  std::string host_path;
  // Given for a node that the host need not have, so that the runtime can make it.
  std::optional<Number> number;
  bool operator==(const DeviceNode&) const = default;
};

struct Mount {
  std::string container_path;
  std::string host_path;
  bool read_only = true;
  bool operator==(const Mount&) const = default;
};

// A host program that the runtime runs as it creates the container.
struct Hook {
  std::string stage;  // As OCI names it, such as "createRuntime".
  std::string host_path;
  std::vector<std::string> args;
  bool operator==(const Hook&) const = default;
};

struct ContainerEdits {
  // Each adds an entry with the same path on both sides, unless the container has that path.
  void AddNode(absl::string_view path);
  void AddMount(absl::string_view path);

  bool operator==(const ContainerEdits&) const = default;

  std::map<std::string, std::string> env;
  // Variables that keep a vendor's container runtime from adding devices. Unlike the others, they
  // must outrank the container's own.
  std::map<std::string, std::string> guards;
  std::vector<DeviceNode> nodes;
  std::vector<Mount> mounts;
  // Only CDI can carry these four, so a runtime without it leaves them out.
  std::vector<Hook> hooks;
  std::map<std::string, std::string> files;  // Read-only content, by path in the container.
  // The target of each symbolic link, by its path in the container. Their directories are mounted
  // read-only, and hold nothing else.
  std::map<std::string, std::string> links;
  // Directories in the container whose libraries the dynamic loader must find.
  std::vector<std::string> library_directories;
};

}  // namespace accelslice
