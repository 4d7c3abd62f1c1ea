#include "daemon/cdi/link_directory.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "daemon/base/atomic_file.h"
#include "hal/files.h"
#include "hal/status.h"

namespace accelslice {

namespace fs = std::filesystem;

absl::Status ProvideLinks(const std::string& directory,
                          const std::map<std::string, std::string>& targets_by_name) {
  RETURN_IF_ERROR(MakeDirectories(directory));
  if (chmod(directory.c_str(), 0755) != 0) return ErrnoError("set the mode of", directory);
  ASSIGN_OR_RETURN(const std::vector<std::string> present, ListDirectory(directory));
  for (const std::string& name : present) {
    const fs::path path = fs::path(directory) / name;
    const auto wanted = targets_by_name.find(name);
    std::error_code no_link;
    if (wanted == targets_by_name.end() || fs::read_symlink(path, no_link) != wanted->second) {
      RETURN_IF_ERROR(RemovePath(path));
    }
  }
  for (const auto& [name, target] : targets_by_name) {
    const std::string path = fs::path(directory) / name;
    if (symlink(target.c_str(), path.c_str()) != 0 && errno != EEXIST) {
      return ErrnoError("link", path);
    }
  }
  return absl::OkStatus();
}

}  // namespace accelslice
