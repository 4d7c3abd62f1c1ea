// A child process whose standard output and standard error are kept. It is killed with this
// object, and also when the thread that started it ends, so a crashed test leaves nothing behind.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/files.h"

namespace accelslice::sim {

class Process {
 public:
  // `command` starts with the program's path.
  static absl::StatusOr<std::unique_ptr<Process>> Start(std::vector<std::string> command);
  // Passes on a sanitizer's report from the process or its children, for CTest to fail the test.
  ~Process();

  pid_t pid() const { return pid_; }
  // As a shell gives it: 128 plus the number of a fatal signal. Empty while the process runs.
  std::optional<int> ExitStatus();
  absl::StatusOr<int> Wait();
  absl::StatusOr<int> Stop(int signal);

  // What it has written so far.
  std::string Output() const;
  std::string Log() const;

 private:
  Process() = default;

  FileDescriptor output_;
  FileDescriptor log_;
  pid_t pid_ = -1;
  std::optional<int> exit_status_;
};

}  // namespace accelslice::sim
