// The CDI files, one for each spec, and the files that they mount. Not thread-safe, but for
// ReadUse.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "daemon/cdi/limiter_files.h"
#include "daemon/cdi/specs.h"
#include "daemon/cdi/unread_specs.h"
#include "hal/host_root.h"

namespace accelslice {

class SpecDirectory : public Specs {
 public:
  // `runtime_root` is the host's root as the container runtime sees it. The files that containers
  // are given lie under `state_directory`, which the runtime must see at the same path.
  SpecDirectory(std::string directory, std::string state_directory, HostRoot runtime_root,
                limiter::Images limiter, UnreadSpecs& unread);

  absl::Status Write(const Spec& spec, absl::FunctionRef<std::string()> state) override;
  absl::Status Remove(const std::string& name) override;

  // Removes the drafts that a killed daemon left behind.
  absl::Status RemoveDrafts() const;
  // The names of the specs that are there. No name has a dot, so each is safe in a path.
  std::set<std::string> List(FrontEnd front_end = FrontEnd::kDevicePlugin) const;
  // The text that a spec was given to carry.
  absl::StatusOr<std::string> ReadState(const std::string& name,
                                        FrontEnd front_end = FrontEnd::kDevicePlugin) const;
  std::string PathOf(const std::string& name, FrontEnd front_end = FrontEnd::kDevicePlugin) const;

  // What the limiter has counted of a slice, in all the containers that use it.
  std::optional<LimiterUse> ReadUse(const CountersId& counters, Mebibytes cap) const;

 private:
  std::vector<std::string> ListFiles(FrontEnd front_end, absl::string_view suffix) const;
  std::string FilesOf(const std::string& name) const;
  // Makes the container's own files. Unlike a backend's, the edits' paths are not under the host
  // root.
  absl::StatusOr<ContainerEdits> ProvideFiles(const Spec& spec);
  absl::StatusOr<ContainerEdits> ProvideLimiter(const Spec& spec);

  const std::string directory_;
  const std::string state_directory_;
  const HostRoot runtime_root_;
  LimiterCopies limiter_;
  UnreadSpecs& unread_;
};

}  // namespace accelslice
