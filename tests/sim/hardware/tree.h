// Writes a simulated host root while a daemon may be reading it: each entry appears, changes and
// vanishes in one rename. Paths are written as on the host, and missing parents are made.
//
// As with a stream, the first error is kept and later changes do nothing, so a model reads as a
// list of files and its caller checks status() once. One Tree at a time may write to a directory.
#pragma once

#include <initializer_list>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "hal/host_root.h"

namespace accelslice::sim {

// Holds what the simulator remembers between commands. No backend looks here.
inline constexpr char kStateDirectory[] = "/.sim";

class Tree {
 public:
  explicit Tree(const std::string& directory) : root_(directory) {}

  const HostRoot& root() const { return root_; }
  const absl::Status& status() const { return status_; }
  // Keeps `status` if it is the first error. Returns whether all is still well.
  bool Check(const absl::Status& status);

  void MakeDirectory(const std::string& path);
  // Stores `text` and a newline. Readers that Block() holds on the file go on.
  void Write(const std::string& path, const std::string& text);
  // Writes each (name, text) under `directory`.
  void WriteFiles(const std::string& directory,
                  std::initializer_list<std::pair<std::string, std::string>> files);
  // A relative symbolic link, as in sysfs. `path` must not itself lead through a link.
  void Link(const std::string& path, const std::string& target);
  // A character device that no driver serves, or a plain file where mknod is not permitted.
  // Returns its "major:minor", which is this path's alone and survives removal.
  std::string MakeDevice(const std::string& path);
  // Makes readers of the file wait until it is written or removed.
  void Block(const std::string& path);
  // Removes a file, link or whole directory, if it is there.
  void Remove(const std::string& path);

  // The owner's number in a node-wide `pool`. A new owner gets the lowest free one, from 0.
  int Number(const std::string& pool, const std::string& owner);
  void FreeNumber(const std::string& pool, const std::string& owner);

 private:
  // By number.
  std::vector<std::string> ReadOwners(const std::string& pool);
  bool Check(const std::error_code& error, const std::string& action, const std::string& path);
  // Where the next entry is prepared, out of readers' sight.
  std::string Stage();
  void Publish(const std::string& staged, const std::string& path);

  HostRoot root_;
  absl::Status status_;
};

}  // namespace accelslice::sim
