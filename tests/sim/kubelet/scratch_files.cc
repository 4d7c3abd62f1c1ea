#include "tests/sim/kubelet/scratch_files.h"

#include <fcntl.h>

#include <cstdio>
#include <filesystem>
#include <system_error>

#include "hal/files.h"
#include "hal/status.h"

namespace accelslice::sim {

absl::Status PutFile(const std::string& path, absl::string_view content) {
  RETURN_IF_ERROR(MakeDirectories(std::filesystem::path(path).parent_path()));
  const std::string draft = path + ".draft";
  ASSIGN_OR_RETURN(FileDescriptor file,
                   FileDescriptor::Open(draft, O_WRONLY | O_CREAT | O_TRUNC, 0644));
  RETURN_IF_ERROR(WriteAll(file, content, draft));
  if (std::rename(draft.c_str(), path.c_str()) != 0) return ErrnoError("replace", path);
  return absl::OkStatus();
}

absl::StatusOr<std::string> GetFile(const std::string& path) {
  constexpr size_t kMaxBytes = 64 << 20;
  return ReadFile(path, kMaxBytes);
}

absl::Status MakeDirectories(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return absl::ErrnoToStatus(error.value(), "cannot make " + path);
}

absl::Status RemoveTree(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  return absl::ErrnoToStatus(error.value(), "cannot remove " + path);
}

}  // namespace accelslice::sim
