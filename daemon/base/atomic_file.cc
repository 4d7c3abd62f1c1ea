#include "daemon/base/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "hal/files.h"
#include "hal/status.h"

namespace accelslice {
namespace {

absl::Status Sync(const FileDescriptor& file, const std::string& path) {
  return fsync(file.get()) == 0 ? absl::OkStatus() : ErrnoError("sync", path);
}

absl::Status WriteDraft(const std::string& path, absl::string_view content, int mode,
                        Durability durability) {
  ASSIGN_OR_RETURN(const FileDescriptor file,
                   FileDescriptor::Open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode));
  RETURN_IF_ERROR(WriteAll(file, content, path));
  return durability == Durability::kSynced ? Sync(file, path) : absl::OkStatus();
}

}  // namespace

absl::Status WriteAtomically(const std::string& path, absl::string_view content, int mode,
                             Durability durability,
                             const std::function<void(const std::string&)>& before_rename) {
  const std::string draft = path + ".tmp";
  absl::Status status = WriteDraft(draft, content, mode, durability);
  if (status.ok() && before_rename) before_rename(draft);
  if (status.ok() && rename(draft.c_str(), path.c_str()) != 0) status = ErrnoError("replace", path);
  if (!status.ok()) unlink(draft.c_str());
  if (!status.ok() || durability != Durability::kSynced) return status;

  const std::string parent = std::filesystem::path(path).parent_path();
  ASSIGN_OR_RETURN(const FileDescriptor directory, FileDescriptor::Open(parent, O_DIRECTORY));
  return Sync(directory, parent);
}

absl::Status MakeDirectories(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot create ", path));
}

absl::Status RemovePath(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error == std::errc::not_a_directory) return absl::OkStatus();
  return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot remove ", path));
}

}  // namespace accelslice
