#include "hal/shared_library.h"

#include <dlfcn.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace accelslice {

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const HostRoot& root,
                                                  std::span<const std::string> paths) {
  absl::Status failure;
  for (const std::string& path : paths) {
    const absl::StatusOr<std::string> file = root.Resolve(path);
    if (!file.ok()) continue;
    if (void* handle = dlopen(root.Path(*file).c_str(), RTLD_LAZY | RTLD_LOCAL)) {
      return SharedLibrary(handle, path);
    }
    failure.Update(
        absl::FailedPreconditionError(absl::StrCat("cannot load ", path, ": ", dlerror())));
  }
  if (!failure.ok()) return failure;
  return absl::NotFoundError(absl::StrCat("the vendor's library is missing (tried ",
                                          absl::StrJoin(paths, ", "), "); install the driver"));
}

absl::StatusOr<void*> SharedLibrary::Symbol(const char* name) const {
  if (void* address = dlsym(handle_, name)) return address;
  return absl::UnimplementedError(absl::StrCat(path_, " has no symbol ", name));
}

}  // namespace accelslice
