#include "daemon/selftest/container_needs.h"

#include <sys/stat.h>

#include <vector>

#include "absl/strings/str_join.h"
#include "hal/files.h"
#include "hal/status.h"

namespace accelslice::selftest {
namespace {

absl::StatusOr<mode_t> ModeOf(const HostRoot& root, const std::string& path) {
  ASSIGN_OR_RETURN(const std::string resolved, root.Resolve(path));
  struct stat file = {};
  if (stat(root.Path(resolved).c_str(), &file) != 0) return ErrnoError("examine", path);
  return file.st_mode;
}

// The node is not opened: some cards admit only one process.
absl::Status CheckNode(const HostRoot& root, const std::string& path) {
  ASSIGN_OR_RETURN(const mode_t mode, ModeOf(root, path));
  // A copy of a host, such as a report, has plain files for nodes, and no /dev/null.
  if (S_ISCHR(mode) || (S_ISREG(mode) && !root.Exists("/dev/null"))) return absl::OkStatus();
  return absl::FailedPreconditionError(path + " is not a character device");
}

absl::Status CheckProgram(const HostRoot& root, const std::string& path) {
  ASSIGN_OR_RETURN(const mode_t mode, ModeOf(root, path));
  if (S_ISREG(mode) && (mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0) return absl::OkStatus();
  return absl::FailedPreconditionError(path + " is not executable");
}

}  // namespace

absl::StatusOr<std::string> CheckContainerNeeds(const HostRoot& root, const ContainerEdits& edits) {
  std::vector<std::string> faults;
  const auto note = [&](absl::string_view kind, const absl::Status& status) {
    if (!status.ok()) faults.emplace_back(Annotate(status, kind).message());
  };
  for (const DeviceNode& node : edits.nodes) {
    // The runtime makes a node whose number it is given.
    if (!node.number) note("device node", CheckNode(root, node.host_path));
  }
  for (const Mount& mount : edits.mounts) note("mount", ModeOf(root, mount.host_path).status());
  for (const Hook& hook : edits.hooks) note("hook", CheckProgram(root, hook.host_path));
  if (!faults.empty()) return absl::FailedPreconditionError(absl::StrJoin(faults, "; "));
  return absl::StrCat(Count(edits.nodes.size(), "device node"), ", ",
                      Count(edits.mounts.size(), "mount"), " and ",
                      Count(edits.hooks.size(), "hook"));
}

std::string Count(size_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace accelslice::selftest
