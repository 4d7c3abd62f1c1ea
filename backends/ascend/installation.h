// Where the host has Huawei's driver, and what a container needs of it.
#pragma once

#include <string>
#include <vector>

#include "backends/ascend/models.h"
#include "hal/container_edits.h"
#include "hal/host_root.h"

namespace accelslice::ascend {

class Installation {
 public:
  // The driver is at `library_path` or, if that is empty, where its installer says that it is.
  Installation(HostRoot root, const std::string& library_path);

  // Where libdcmi.so may be, and the directories of its dependencies.
  const std::vector<std::string>& libraries() const { return libraries_; }
  std::vector<std::string> SearchPath() const;

  // No library is among them by name: the kubelet keeps these paths through a driver upgrade.
  std::vector<Mount> DriverFiles() const;
  // The nodes that go with every chip of the family.
  std::vector<std::string> SharedNodes(Family family) const;

 private:
  void AddIfPresent(const std::string& container_path, const std::string& host_path,
                    std::vector<Mount>& mounts) const;
  std::vector<std::string> NamesIn(const std::string& directory) const;

  HostRoot root_;
  std::string recorded_;  // By the installer.
  std::string directory_;
  std::vector<std::string> libraries_;
};

}  // namespace accelslice::ascend
