// Reaches the API server through the user's own kubectl, so that every kind of login works and the
// user's rights apply. `flags` are kubectl's, such as --context=NAME.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/base/http_client.h"
#include "hal/files.h"

namespace accelslice {

// A running `kubectl proxy`. It ends with this object, or with the thread that started it, however
// that ends. Its socket has no name, so no other user can reach it and no file is left.
class KubectlProxy {
 public:
  static absl::StatusOr<std::unique_ptr<KubectlProxy>> Start(const std::vector<std::string>& flags);
  ~KubectlProxy();

  HttpTarget target() const;

 private:
  KubectlProxy() = default;

  pid_t pid_ = 0;
  FileDescriptor output_;
  FileDescriptor errors_;
  FileDescriptor socket_;
  std::jthread error_relay_;
};

// The namespace that kubectl would use.
absl::StatusOr<std::string> ContextNamespace(const std::vector<std::string>& flags);

}  // namespace accelslice
