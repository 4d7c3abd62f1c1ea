// The CDI files, one for each container, that tell the runtime what its names stand for. Each also
// carries its pod's grant, so that the grants of running containers outlive a damaged state file.
// A slice whose memory nothing else holds gets the limiter. Not thread-safe, but for UseOf.
#pragma once

#include <set>
#include <string>

#include "daemon/cdi/limiter_files.h"
#include "daemon/ledger/ports.h"
#include "hal/host_root.h"

namespace accelslice {

// A CDI device's qualified name is this, '=' and its own name.
inline constexpr absl::string_view kCdiKind = "accelslice.io/slice";

class SpecDirectory : public Specs {
 public:
  // `runtime_root` is the host's root as the container runtime sees it. The files that containers
  // are given lie under `state_directory`, which the runtime must see at the same path.
  SpecDirectory(std::string directory, std::string state_directory, HostRoot runtime_root,
                limiter::Images limiter);

  absl::StatusOr<bool> Write(const Grant& grant, const ContainerRequest& container,
                             const ContainerEdits& edits) override;
  absl::Status Remove(const ContainerRequest& container) override;

  // Adds the grants that the files carry and `records` lacks, and removes the files that later
  // grants have replaced. Reads every file that it can, and returns the first failure.
  absl::Status Recover(Records& records) const;

  std::optional<LimiterUse> UseOf(const ContainerRequest& container, const Slice& slice) const;

 private:
  std::string PathOf(const ContainerRequest& container) const;
  std::set<std::string> PathsOf(const Records& records) const;
  std::string FilesOf(const ContainerRequest& container) const;
  // Makes the container's own files. Unlike a backend's, the edits' paths are not under the host
  // root.
  absl::StatusOr<ContainerEdits> ProvideFiles(const Grant& grant, const ContainerRequest& container,
                                              const ContainerEdits& edits);

  std::string directory_;
  std::string state_directory_;
  HostRoot runtime_root_;
  LimiterCopies limiter_;
};

}  // namespace accelslice
