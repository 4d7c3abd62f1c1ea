#include "tests/sim/hardware/kernel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <utility>

#include "hal/status.h"

namespace accelslice::sim {
namespace {

void Report(const absl::Status& status) {
  if (!status.ok()) std::cerr << "simulated kernel: " << status.message() << '\n';
}

}  // namespace

absl::StatusOr<std::unique_ptr<Kernel>> Kernel::Start(const std::string& directory) {
  ASSIGN_OR_RETURN(std::unique_ptr<Kernel> kernel, Boot(directory, IfTaken::kFail));
  kernel->thread_ = std::thread([self = kernel.get()] { Report(self->Run()); });
  return kernel;
}

absl::StatusOr<std::unique_ptr<Kernel>> Kernel::Boot(const std::string& directory,
                                                     IfTaken if_taken) {
  if (directory.empty()) return absl::InvalidArgumentError("the directory's name is empty");
  std::unique_ptr<Kernel> kernel(new Kernel(std::filesystem::absolute(directory).string()));
  const HostRoot& root = kernel->root_;
  ASSIGN_OR_RETURN(kernel->cards_, ListCards(root));
  ASSIGN_OR_RETURN(kernel->manifest_, FileDescriptor::Open(root.Path(kManifest), O_RDONLY));
  if (flock(kernel->manifest_.get(), LOCK_EX | (if_taken == IfTaken::kFail ? LOCK_NB : 0)) != 0) {
    return ErrnoError("become the only kernel of", directory);
  }
  kernel->events_ = FileDescriptor(inotify_init1(IN_CLOEXEC));
  if (!kernel->events_.valid()) return ErrnoError("watch", directory);
  kernel->stop_ = FileDescriptor(eventfd(0, EFD_CLOEXEC));
  if (!kernel->stop_.valid()) return ErrnoError("make an eventfd for", directory);
  // Whatever a Tree writes is moved out of the state directory, which so tells of new controls.
  for (const char* path : {"/", kStateDirectory}) {
    if (inotify_add_watch(kernel->events_.get(), root.Path(path).c_str(),
                          IN_MOVED_FROM | IN_DELETE | IN_MOVE_SELF) < 0 &&
        errno != ENOENT) {
      return ErrnoError("watch", root.Path(path));
    }
  }
  if (!kernel->NodeIsGone()) RETURN_IF_ERROR(kernel->Serve({}));
  return kernel;
}

Kernel::~Kernel() {
  if (!thread_.joinable()) return;
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

bool Kernel::HasControls() const {
  return std::ranges::any_of(
      cards_, [](const PlacedCard& card) { return !card.model->Controls(card.slot).empty(); });
}

absl::Status Kernel::Run() {
  while (!NodeIsGone()) {
    std::array<pollfd, 2> ready = {{{stop_.get(), POLLIN, 0}, {events_.get(), POLLIN, 0}}};
    if (poll(ready.data(), ready.size(), -1) < 0) {
      if (errno == EINTR) continue;
      return ErrnoError("watch", root_.Path(""));
    }
    if (ready[0].revents != 0) break;
    ASSIGN_OR_RETURN(const std::set<int> written, ReadWrites());
    if (!NodeIsGone()) Report(Serve(written));
  }
  return absl::OkStatus();
}

bool Kernel::NodeIsGone() const {
  struct stat ours = {};
  struct stat present = {};
  return fstat(manifest_.get(), &ours) != 0 || stat(root_.Path(kManifest).c_str(), &present) != 0 ||
         ours.st_ino != present.st_ino;
}

absl::StatusOr<std::set<int>> Kernel::ReadWrites() {
  std::vector<char> buffer(size_t{1} << 16);
  const ssize_t length = read(events_.get(), buffer.data(), buffer.size());
  if (length <= 0) return ErrnoError("watch", root_.Path(""));
  std::set<int> written;
  inotify_event event = {};
  for (size_t offset = 0; std::cmp_less(offset, length); offset += sizeof event + event.len) {
    std::memcpy(&event, &buffer[offset], sizeof event);
    if ((event.mask & IN_CLOSE_WRITE) != 0) written.insert(event.wd);
    if ((event.mask & IN_Q_OVERFLOW) != 0) watches_.clear();
  }
  return written;
}

absl::Status Kernel::Serve(const std::set<int>& written) {
  ASSIGN_OR_RETURN(const FileDescriptor lock, LockNode(root_.Path("/")));
  absl::Status status;
  for (const PlacedCard& card : cards_) {
    if (!root_.Exists(card.slot.address.SysfsPath())) continue;
    ASSIGN_OR_RETURN(const bool due, WatchControls(card, written));
    if (!due) continue;
    Tree tree(root_.Path(""));
    card.model->OnWrite(tree, card.slot);
    status.Update(tree.status());
  }
  return status;
}

// Returns whether OnWrite is due. A file that is new to us may have been written unwatched.
absl::StatusOr<bool> Kernel::WatchControls(const PlacedCard& card, const std::set<int>& written) {
  bool changed = false;
  bool readable = true;
  for (const std::string& control : card.model->Controls(card.slot)) {
    const std::string path = root_.Path(control);
    const int watch =
        inotify_add_watch(events_.get(), path.c_str(), IN_CLOSE_WRITE | IN_DELETE_SELF);
    if (watch < 0 && errno == ENOENT) continue;
    if (watch < 0) return ErrnoError("watch", path);
    changed |= std::exchange(watches_[control], watch) != watch || written.contains(watch);
    // A blocked file has no size, and nor has one whose writer has only just truncated it.
    struct stat file = {};
    readable &= stat(path.c_str(), &file) == 0 && file.st_size > 0;
  }
  return changed && readable;
}

}  // namespace accelslice::sim
