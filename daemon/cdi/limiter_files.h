// Gives a container the memory limiter and the hook, and reads what the limiter has counted.
//
// A container's directory has hard links to copies that are named by their content. So an upgrade
// never rewrites a library that is mapped, and a copy with no other link has no user left.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/cdi/specs.h"
#include "hal/container_edits.h"
#include "hal/limiter.h"
#include "hal/mebibytes.h"

namespace accelslice {

struct LimiterUse {
  Mebibytes used;
  Mebibytes peak;
  uint32_t refused = 0;
};

// Not thread-safe.
class LimiterCopies {
 public:
  LimiterCopies(limiter::Images images, std::string directory)
      : images_(images), directory_(std::move(directory)) {}

  // Makes what is missing in a spec's `directory`, whose parent becomes private, and returns what a
  // container needs, with paths as they are. The mounts of the caps' counters follow the first, in
  // order. Returns nothing where the file system forbids running programs.
  absl::StatusOr<ContainerEdits> Provide(const std::string& directory,
                                         std::span<const LimiterShare> shares,
                                         FrontEnd front_end = FrontEnd::kDevicePlugin);

  // Likewise, the hook that tells the loader of the libraries in these directories.
  absl::StatusOr<std::vector<Hook>> ProvideLibraryHook(
      const std::string& directory, std::span<const std::string> library_directories);

  // Likewise, the hook that compares the claims' specs in a container.
  absl::StatusOr<std::vector<Hook>> ProvideClaimHook(const std::string& directory,
                                                     const ClaimPart& part);

  absl::Status RemoveUnused() const;

 private:
  // `arguments` start with the hook's name. `consequence` is logged if it cannot run.
  absl::StatusOr<std::vector<Hook>> ProvideHook(const std::string& directory,
                                                std::vector<std::string> arguments,
                                                absl::string_view consequence);
  absl::Status Link(std::string_view image, const std::string& directory, const std::string& name);

  const limiter::Images images_;
  const std::string directory_;
  std::map<std::string, std::string> paths_;  // By name, so that not every pod hashes them.
};

std::string CountersPath(const std::string& directory, size_t index);

// Empty until the limiter has met a runtime in the container. The container writes these figures,
// so they are only bounded by `cap`, and nothing is decided by them. Thread-safe.
std::optional<LimiterUse> ReadLimiterUse(const std::string& directory, Mebibytes cap,
                                         size_t index = 0);

}  // namespace accelslice
