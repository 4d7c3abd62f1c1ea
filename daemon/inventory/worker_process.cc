#include "daemon/inventory/worker_process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "daemon/inventory/worker_link.h"
#include "hal/await_work.h"

namespace accelslice {
namespace {

std::vector<std::string> Environment(const Backend& backend, const HostRoot& root,
                                     const Settings& settings) {
  constexpr absl::string_view kLibraryPath = "LD_LIBRARY_PATH=";
  std::vector<std::string> directories;
  for (const std::string& path : backend.library->search_path(root, settings))
    directories.push_back(root.Path(root.Resolve(path).value_or(path)));
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (absl::StartsWith(*variable, kLibraryPath)) {
      directories.emplace_back(*variable + kLibraryPath.size());
    } else {
      variables.emplace_back(*variable);
    }
  }
  variables.push_back(absl::StrCat(kLibraryPath, absl::StrJoin(directories, ":")));
  return variables;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Start(const Backend& backend,
                                                                    const HostRoot& root,
                                                                    const Settings& settings) {
  std::array<int, 2> ends;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return ErrnoError("connect to", "a worker");
  }
  FileDescriptor ours(ends[0]);
  const FileDescriptor theirs(ends[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), kWorkerSocket);
  // What a library prints must not end up in a command's JSON.
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, kWorkerSocket + 1);
  std::vector<std::string> arguments = {"accelslice", "worker", backend.name,
                                        "--host-root=" + root.Path("/")};
  std::vector<std::string> environment = Environment(backend, root, settings);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, "/proc/self/exe", &actions, nullptr,
                                Pointers(arguments).data(), Pointers(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start a worker");
  return std::unique_ptr<WorkerProcess>(new WorkerProcess(pid, std::move(ours)));
}

bool WorkerProcess::AwaitAnswer(Duration limit) const {
  return AwaitWork(pid_, limit, [this](Duration step) {
    pollfd source = {socket_.get(), POLLIN};
    return poll(&source, 1, PollTimeout(SteadyClock::now() + step)) > 0;
  });
}

std::optional<std::string> WorkerProcess::Kill() {
  if (!end_) kill(pid_, SIGKILL);
  for (auto pause = std::chrono::milliseconds(1); !end_ && pause.count() < 500; pause *= 2) {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) == 0) {
      std::this_thread::sleep_for(pause);
    } else if (WIFSIGNALED(status)) {
      end_ = absl::StrCat("crashed (", strsignal(WTERMSIG(status)), ")");
    } else {
      end_ = absl::StrCat("exited with status ", WEXITSTATUS(status));
    }
  }
  return end_;
}

}  // namespace accelslice
