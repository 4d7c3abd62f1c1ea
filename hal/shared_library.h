// A vendor's library, loaded at run time so that one binary serves every node.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "hal/host_root.h"

namespace accelslice {

// Never unloaded: these libraries start threads, and the worker process ends instead.
class SharedLibrary {
 public:
  // Loads the first of the host's `paths` that can be loaded. The error gives the loader's reason
  // for the first that exists, or else names them all.
  static absl::StatusOr<SharedLibrary> Open(const HostRoot& root,
                                            std::span<const std::string> paths);

  // The error names the symbol and the library.
  template <typename Signature>
  absl::StatusOr<Signature*> Function(const char* name) const {
    const absl::StatusOr<void*> address = Symbol(name);
    if (!address.ok()) return address.status();
    return reinterpret_cast<Signature*>(*address);
  }

 private:
  SharedLibrary(void* handle, std::string path) : handle_(handle), path_(std::move(path)) {}
  absl::StatusOr<void*> Symbol(const char* name) const;

  void* handle_;
  std::string path_;  // As on the host.
};

}  // namespace accelslice
