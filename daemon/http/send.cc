#include "daemon/http/send.h"

#include <dlfcn.h>

#include <mutex>

#include "daemon/base/memory_file.h"
#include "hal/status.h"

// The module travels inside the program, so that the two match even after an upgrade in place.
extern "C" const char http_image[], http_image_end[];

namespace accelslice {
namespace {

using Sender = decltype(&AccelsliceSendHttp);

absl::StatusOr<Sender> LoadModule() {
  const absl::string_view image(http_image, http_image_end - http_image);
  ASSIGN_OR_RETURN(const MemoryFile file, MemoryFile::Make("accelslice-http", image));
  void* module = dlopen(file.path().c_str(), RTLD_NOW);
  if (module == nullptr) {
    return absl::FailedPreconditionError(absl::StrCat("cannot load the HTTP client: ", dlerror()));
  }
  return reinterpret_cast<Sender>(dlsym(module, "AccelsliceSendHttp"));
}

// A load that failed, say for want of descriptors, is tried again.
absl::StatusOr<Sender> LoadedModule() {
  static std::mutex mutex;
  static Sender sender = nullptr;
  const std::lock_guard lock(mutex);
  if (sender == nullptr) {
    ASSIGN_OR_RETURN(sender, LoadModule());
  }
  return sender;
}

}  // namespace

absl::StatusOr<HttpReply> SendHttp(const HttpCall& call) {
  ASSIGN_OR_RETURN(const Sender send, LoadedModule());
  HttpReply reply;
  send(call, reply);
  if (reply.code == 0) return absl::UnavailableError(reply.body);
  return reply;
}

}  // namespace accelslice
