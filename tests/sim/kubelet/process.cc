#include "tests/sim/kubelet/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "absl/strings/match.h"
#include "hal/status.h"
#include "tests/sim/kubelet/await.h"
#include "tests/sim/kubelet/scratch_files.h"

namespace accelslice::sim {
namespace {

absl::StatusOr<FileDescriptor> NewCapture() {
  FileDescriptor file(memfd_create("capture", MFD_CLOEXEC));
  if (!file.valid() || fcntl(file.get(), F_SETFL, O_APPEND) != 0) {
    return ErrnoError("create", "a file in memory");
  }
  return file;
}

std::string ReadCapture(const FileDescriptor& file) {
  const absl::StatusOr<std::string> text = GetFile(absl::StrCat("/proc/self/fd/", file.get()));
  return text.ok() ? *text : text.status().ToString();
}

// Runs between fork and exec in a threaded program, so it must not allocate or lock.
[[noreturn]] void BecomeChild(char* const* argv, pid_t parent, int output, int log) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setpgid(0, 0);  // Ctrl-C is for the parent, which then stops its children in order.
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(output, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  if (getppid() == parent) execv(argv[0], argv);
  _exit(127);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Process>> Process::Start(std::vector<std::string> command) {
  if (access(command[0].c_str(), X_OK) != 0) return ErrnoError("run", command[0]);
  std::vector<char*> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();

  std::unique_ptr<Process> process(new Process);
  ASSIGN_OR_RETURN(process->output_, NewCapture());
  ASSIGN_OR_RETURN(process->log_, NewCapture());
  const pid_t parent = getpid();
  process->pid_ = fork();
  if (process->pid_ < 0) return ErrnoError("start", command[0]);
  if (process->pid_ == 0) {
    BecomeChild(argv.data(), parent, process->output_.get(), process->log_.get());
  }
  return process;
}

Process::~Process() {
  if (pid_ <= 0) return;
  Stop(SIGKILL).IgnoreError();
  const std::string log = Log();
  if (absl::StrContains(log, "Sanitizer") || absl::StrContains(log, ": runtime error: ")) {
    std::cerr << "Sanitizer report in the log of process " << pid_ << ":\n" << log;
  }
}

std::optional<int> Process::ExitStatus() {
  if (int status = 0; !exit_status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return exit_status_;
}

absl::StatusOr<int> Process::Wait() {
  RETURN_IF_ERROR(Await("a process to end", [&] { return ExitStatus().has_value(); }));
  return *exit_status_;
}

absl::StatusOr<int> Process::Stop(int signal) {
  if (!ExitStatus()) kill(pid_, signal);
  return Wait();
}

std::string Process::Output() const { return ReadCapture(output_); }

std::string Process::Log() const { return ReadCapture(log_); }

}  // namespace accelslice::sim
