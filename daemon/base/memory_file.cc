#include "daemon/base/memory_file.h"

#include <sys/mman.h>

#include "absl/strings/str_cat.h"
#include "hal/status.h"

namespace accelslice {

absl::StatusOr<MemoryFile> MemoryFile::Make(const std::string& name, absl::string_view content) {
  const std::string description = name + " in memory";
  FileDescriptor file(memfd_create(name.c_str(), MFD_CLOEXEC));
  if (!file.valid()) return ErrnoError("create", description);
  RETURN_IF_ERROR(WriteAll(file, content, description));
  return MemoryFile(std::move(file));
}

std::string MemoryFile::path() const { return absl::StrCat("/proc/self/fd/", file_.get()); }

}  // namespace accelslice
