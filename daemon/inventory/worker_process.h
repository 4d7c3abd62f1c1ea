// A child process that runs `accelslice worker`, and the socket to it. Not thread-safe.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "daemon/base/clock.h"
#include "daemon/base/mutex.h"
#include "hal/backend.h"
#include "hal/files.h"

namespace accelslice {

class WorkerProcess {
 public:
  // Starts this very binary, even if its file has since been replaced, with the backend's library
  // path.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Start(const Backend& backend,
                                                              const HostRoot& root,
                                                              const Settings& settings);
  ~WorkerProcess() { Kill(); }

  int socket() const { return socket_.get(); }
  // Whether the socket became readable, or was closed, within `limit` as AwaitWork counts it.
  bool AwaitAnswer(Duration limit) const;

  // How the process ended, as "crashed (Aborted)". Empty if it is still there, as it can be
  // for good while a system call hangs. May be called again.
  std::optional<std::string> Kill();

 private:
  WorkerProcess(pid_t pid, FileDescriptor socket) : pid_(pid), socket_(std::move(socket)) {}

  const pid_t pid_;
  const FileDescriptor socket_;
  std::optional<std::string> end_;
};

}  // namespace accelslice
