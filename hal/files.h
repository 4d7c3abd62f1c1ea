// File descriptors and bounded reads. Errors name the path and keep errno as their code: a missing
// file is kNotFound, EPERM is kPermissionDenied and EBUSY is kFailedPrecondition.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace accelslice {

// Owns one descriptor.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int fd) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor();

  // open(2), with O_CLOEXEC added.
  static absl::StatusOr<FileDescriptor> Open(const std::string& path, int flags, int mode = 0);

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  // Gives up ownership.
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// The status for the current errno, as "cannot <action> <path>: <cause>".
absl::Status ErrnoError(absl::string_view action, absl::string_view path);

// The whole file, or kOutOfRange if it is longer than `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes);

// Writes all of `content` to `file`, which is open at `path`.
absl::Status WriteAll(const FileDescriptor& file, absl::string_view content,
                      absl::string_view path);

// Entry names in natural order: "card2" comes before "card10".
absl::StatusOr<std::vector<std::string>> ListDirectory(const std::string& path);

}  // namespace accelslice
