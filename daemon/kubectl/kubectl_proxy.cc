#include "daemon/kubectl/kubectl_proxy.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "daemon/base/unix_socket.h"
#include "hal/status.h"

namespace accelslice {
namespace {

// Unlike a pipe's, our end can be shut down while a child of kubectl still holds the other.
struct Channel {
  FileDescriptor ours;
  FileDescriptor theirs;
};

absl::StatusOr<Channel> OpenChannel() {
  std::array<int, 2> ends;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return ErrnoError("connect to", "kubectl");
  return Channel{FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

// Empty at the end.
std::string ReadSome(const FileDescriptor& file) {
  std::string text(size_t{64} << 10, '\0');
  text.resize(std::max<ssize_t>(TEMP_FAILURE_RETRY(read(file.get(), text.data(), text.size())), 0));
  return text;
}

// It keeps our standard input, since a login may ask questions. Call while there is one thread.
absl::StatusOr<pid_t> StartKubectl(std::vector<std::string> arguments,
                                   const std::vector<std::string>& flags, FileDescriptor output,
                                   FileDescriptor errors) {
  arguments.insert(arguments.begin(), "kubectl");
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return ErrnoError("start", "kubectl");
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() == parent) {
    dup2(output.get(), STDOUT_FILENO);
    if (errors.valid()) dup2(errors.get(), STDERR_FILENO);
    execvp(pointers[0], pointers.data());
    perror("cannot run kubectl from the PATH");
  }
  _exit(EXIT_FAILURE);
}

// Shows a login's prompts and kubectl's complaints. A failed request is left to its caller.
void RelayErrors(const FileDescriptor& errors) {
  for (std::string text; !(text = ReadSome(errors)).empty();) {
    for (size_t start = 0, end; start < text.size(); start = end) {
      end = std::min(text.find('\n', start), text.size() - 1) + 1;
      const std::string line = text.substr(start, end - start);
      if (!absl::StrContains(line, "Error while proxying request")) std::cerr << line;
    }
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<KubectlProxy>> KubectlProxy::Start(
    const std::vector<std::string>& flags) {
  std::error_code error;
  std::string directory = std::filesystem::temp_directory_path(error) / "accelslice-XXXXXX";
  if (error) return absl::NotFoundError("cannot use TMPDIR: " + error.message());
  if (mkdtemp(directory.data()) == nullptr) return ErrnoError("create", directory);
  const absl::Cleanup remove = [&] { std::filesystem::remove_all(directory, error); };
  const std::string path = directory + "/socket";
  RETURN_IF_ERROR(Annotate(UnixAddress(path).status(), "TMPDIR is too long"));

  ASSIGN_OR_RETURN(Channel output, OpenChannel());
  ASSIGN_OR_RETURN(Channel errors, OpenChannel());
  std::unique_ptr<KubectlProxy> proxy(new KubectlProxy);
  proxy->output_ = std::move(output.ours);
  proxy->errors_ = std::move(errors.ours);
  ASSIGN_OR_RETURN(proxy->pid_,
                   StartKubectl({"proxy", "--append-server-path", "--unix-socket=" + path}, flags,
                                std::move(output.theirs), std::move(errors.theirs)));
  proxy->error_relay_ = std::jthread(RelayErrors, std::cref(proxy->errors_));

  // It prints the path once it listens.
  for (std::string printed; !absl::StrContains(printed, path);) {
    const std::string more = ReadSome(proxy->output_);
    if (more.empty()) return absl::UnavailableError("`kubectl proxy` did not start");
    // Anything else is a question, as for a user's name.
    if (!absl::StrContains(more, path)) std::cerr << more;
    printed += more;
  }
  ASSIGN_OR_RETURN(proxy->socket_, FileDescriptor::Open(path, O_PATH));
  return proxy;
}

KubectlProxy::~KubectlProxy() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  shutdown(errors_.get(), SHUT_RD);
}

HttpTarget KubectlProxy::target() const {
  return {.unix_socket = absl::StrCat("/proc/self/fd/", socket_.get())};
}

absl::StatusOr<std::string> ContextNamespace(const std::vector<std::string>& flags) {
  ASSIGN_OR_RETURN(Channel output, OpenChannel());
  ASSIGN_OR_RETURN(const pid_t pid,
                   StartKubectl({"config", "view", "--minify",
                                 "--output=jsonpath={.contexts[0].context.namespace}"},
                                flags, std::move(output.theirs), {}));
  std::string name;
  for (std::string more; !(more = ReadSome(output.ours)).empty();) name += more;
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  if (status != 0) return absl::NotFoundError("cannot learn the namespace from kubectl");
  return name.empty() ? "default" : name;
}

}  // namespace accelslice
