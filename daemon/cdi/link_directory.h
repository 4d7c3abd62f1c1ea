// A directory of symbolic links, for a container to mount.
#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"

namespace accelslice {

// Makes `directory` hold exactly these links, which any user may follow. The directory and the
// links that are right stay in place, since a running container has them mounted.
absl::Status ProvideLinks(const std::string& directory,
                          const std::map<std::string, std::string>& targets_by_name);

}  // namespace accelslice
