#include "daemon/selftest/host_copy.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "hal/await_work.h"
#include "hal/files.h"
#include "hal/host_root.h"

namespace accelslice::selftest {
namespace {

namespace fs = std::filesystem;
using Kind = HostCopy::Entry::Kind;

// The files in these directories describe hardware, and are copied.
constexpr const char* kCopiedDirectories[] = {"/sys/", "/etc/vdev/"};
// Directories of these names describe processes, wherever they lie.
constexpr const char* kProcessDirectories[] = {"/proc/", "/clients/"};

bool IsCopied(const std::string& path) {
  return std::ranges::any_of(kCopiedDirectories,
                             [&](const char* directory) { return path.starts_with(directory); });
}

bool DescribesProcesses(const std::string& path) {
  return std::ranges::any_of(kProcessDirectories, [&](const char* directory) {
    return absl::StrContains(path + "/", directory);
  });
}

// A read from a card that hangs can block for good, and is then left on its thread.
absl::StatusOr<std::string> ReadInTime(const std::string& path) {
  constexpr std::chrono::seconds kDeadline{2};
  constexpr size_t kMaxBytes = size_t{1} << 20;
  std::packaged_task<absl::StatusOr<std::string>()> read(
      [path] { return ReadFile(path, kMaxBytes); });
  std::future<absl::StatusOr<std::string>> content = read.get_future();
  std::thread(std::move(read)).detach();
  const auto is_read = [&](std::chrono::nanoseconds step) {
    return content.wait_for(step) == std::future_status::ready;
  };
  if (AwaitWork(getpid(), kDeadline, is_read)) return content.get();
  return absl::DeadlineExceededError("reading it hangs");
}

// Keeps the target's last name, since that is what many sysfs links are read for.
std::string RelativeTarget(const fs::path& link, const fs::path& target) {
  fs::path absolute = (link.parent_path() / target).lexically_normal();
  if (!absolute.has_filename()) absolute = absolute.parent_path();
  return (absolute.parent_path().lexically_relative(link.parent_path()) / absolute.filename())
      .lexically_normal();
}

class Copier {
 public:
  explicit Copier(const std::string& host_root) : host_root_(host_root), root_(host_root) {}

  void Add(const std::string& path) {
    // Resolve asks for each entry on the way, under a path that leads through no link.
    std::vector<std::string> steps;
    const HostRoot tracer(host_root_, [&](absl::string_view step) { steps.emplace_back(step); });
    const absl::StatusOr<std::string> end = tracer.Resolve(path);
    if (DescribesProcesses(path) || std::ranges::any_of(steps, DescribesProcesses)) return;
    const bool is_directory = end.ok() && IsDirectory(*end);
    if (!is_directory && !IsKernelPath(path) && !IsCopied(path)) return;

    for (const std::string& step : steps) AddName(step);
    if (!end.ok()) return;
    if (!is_directory) return AddFile(*end);
    // A driver may have wanted only the names in it.
    if (!IsCopied(*end)) return;
    for (const std::string& name : root_.List(*end).value_or(std::vector<std::string>())) {
      if (const std::string entry = *end + "/" + name; !DescribesProcesses(entry)) AddName(entry);
    }
  }

  HostCopy Finish() && { return std::move(copy_); }

 private:
  bool IsDirectory(const std::string& path) const {
    std::error_code missing;
    return fs::is_directory(root_.Path(path), missing);
  }

  // Adds a directory or a link.
  void AddName(const std::string& path) {
    if (copy_.entries.contains(path)) return;
    std::error_code no_link;
    const fs::path target = fs::read_symlink(root_.Path(path), no_link);
    if (!no_link && target != root_.Path("/proc/1/root" + path)) {  // See HostRoot::Resolve.
      copy_.entries[path] = {Kind::kLink, RelativeTarget(path, target)};
    } else if (IsDirectory(path)) {
      copy_.entries[path] = {Kind::kDirectory};
    }
  }

  void AddFile(const std::string& path) {
    if (copy_.entries.contains(path) || copy_.unreadable.contains(path)) return;
    if (path.starts_with("/dev/")) copy_.entries[path] = {Kind::kFile};
    if (!IsCopied(path)) return;
    if (absl::StatusOr<std::string> content = ReadInTime(root_.Path(path)); content.ok()) {
      copy_.entries[path] = {Kind::kFile, *std::move(content)};
    } else {
      copy_.unreadable[path] = std::string(content.status().message());
    }
  }

  const std::string host_root_;
  const HostRoot root_;
  HostCopy copy_;
};

}  // namespace

HostCopy CopyHost(const std::string& host_root, const std::set<std::string>& paths) {
  Copier copier(host_root);
  for (const std::string& path : paths) copier.Add(path);
  return std::move(copier).Finish();
}

bool IsKernelPath(const std::string& path) {
  return (path + "/").starts_with("/sys/") || (path + "/").starts_with("/dev/");
}

}  // namespace accelslice::selftest
