#include "daemon/selftest/path_log.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "absl/strings/str_split.h"
#include "hal/status.h"

namespace accelslice::selftest {
namespace {

constexpr char kVariable[] = "ACCELSLICE_PATH_LOG";

// A worker inherits no descriptor, but can open its parent's.
std::string PathOf(const FileDescriptor& file) {
  return absl::StrCat("/proc/", getpid(), "/fd/", file.get());
}

}  // namespace

absl::StatusOr<PathLog> PathLog::Start() {
  FileDescriptor file(memfd_create("paths", MFD_CLOEXEC));
  if (!file.valid()) return ErrnoError("create", "a file in memory");
  RETURN_IF_ERROR(FileDescriptor::Open(PathOf(file), O_WRONLY).status());
  if (setenv(kVariable, PathOf(file).c_str(), /*replace=*/1) != 0) {
    return ErrnoError("set", kVariable);
  }
  return PathLog(std::move(file));
}

HostRoot::Observer PathLog::Observer() {
  const char* log = std::getenv(kVariable);
  if (log == nullptr) return nullptr;
  absl::StatusOr<FileDescriptor> opened = FileDescriptor::Open(log, O_WRONLY | O_APPEND);
  if (!opened.ok()) return nullptr;
  return [file = std::make_shared<FileDescriptor>(*std::move(opened))](absl::string_view path) {
    const int error = errno;  // The caller may be about to report it.
    // One write, so that the paths of several threads and processes do not mix.
    WriteAll(*file, std::string(path) + '\0', kVariable).IgnoreError();
    errno = error;
  };
}

absl::StatusOr<std::set<std::string>> PathLog::Read() const {
  constexpr size_t kMaxBytes = size_t{1} << 30;
  ASSIGN_OR_RETURN(const std::string log, ReadFile(PathOf(file_), kMaxBytes));
  const std::set<std::string> paths = absl::StrSplit(log, '\0', absl::SkipEmpty());
  return paths;
}

}  // namespace accelslice::selftest
