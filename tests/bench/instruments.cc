#include "tests/bench/instruments.h"

#include <link.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <span>

#include "absl/strings/numbers.h"
#include "hal/status.h"
#include "tests/sim/kubelet/scratch_files.h"

namespace accelslice::sim {
namespace {

constexpr int kPatienceMilliseconds = 30'000;

// A Process leads its own group, which its workers inherit.
absl::StatusOr<std::vector<pid_t>> GroupOf(const Process& process) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory("/proc"));
  std::vector<pid_t> group;
  for (const std::string& name : names) {
    if (pid_t pid = 0; absl::SimpleAtoi(name, &pid) && getpgid(pid) == process.pid()) {
      group.push_back(pid);
    }
  }
  return group;
}

// PSS splits a page among its users, so this program would take half of the plugin's libraries on
// itself. The pages that it lets go of here come back when it next touches them.
int DropReadOnlyPages(dl_phdr_info* library, size_t /*size*/, void* /*data*/) {
  for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    const uintptr_t start = library->dlpi_addr + segment.p_vaddr;
    const uintptr_t offset = start % getpagesize();
    madvise(reinterpret_cast<void*>(start - offset), segment.p_memsz + offset, MADV_DONTNEED);
  }
  return 0;
}

}  // namespace

absl::Status Samples::Time(const Action& action) {
  const TimePoint start = SteadyClock::now();
  RETURN_IF_ERROR(action());
  milliseconds_.push_back(
      std::chrono::duration<double, std::milli>(SteadyClock::now() - start).count());
  return absl::OkStatus();
}

// The kubelet renames its checkpoint into place after each list, which gives an event to block on.
absl::Status Samples::TimeUntilListed(Node& node, const Action& action,
                                      const std::function<bool(Limits)>& done) {
  const std::string directory = node.device_plugin_dir();
  const FileDescriptor events(inotify_init1(IN_CLOEXEC));
  if (inotify_add_watch(events.get(), directory.c_str(), IN_MOVED_TO) < 0) {
    return ErrnoError("watch", directory);
  }
  return Time([&] {
    RETURN_IF_ERROR(action());
    while (!done(node.kubelet().plugins().Allocatable())) {
      pollfd waited = {.fd = events.get(), .events = POLLIN};
      if (poll(&waited, 1, kPatienceMilliseconds) != 1) {
        return absl::DeadlineExceededError("the kubelet did not get the expected list");
      }
      std::array<char, 4096> unused;
      if (read(events.get(), unused.data(), unused.size()) < 0) {
        return ErrnoError("watch", directory);
      }
    }
    return absl::OkStatus();
  });
}

double Samples::Percentile(size_t percent) const {
  std::vector<double> sorted = milliseconds_;
  std::ranges::sort(sorted);
  return sorted.at((sorted.size() * percent + 99) / 100 - 1);
}

absl::StatusOr<double> PssMebibytes(const Process& process) {
  constexpr absl::string_view kLabel = "\nPss:";
  ASSIGN_OR_RETURN(const std::vector<pid_t> group, GroupOf(process));
  dl_iterate_phdr(DropReadOnlyPages, nullptr);
  double kibibytes = 0;
  for (const pid_t pid : group) {
    const std::string path = absl::StrCat("/proc/", pid, "/smaps_rollup");
    ASSIGN_OR_RETURN(const std::string text, GetFile(path));
    const size_t found = text.find(kLabel.data());
    if (found == std::string::npos) return absl::NotFoundError(path + " has no Pss line");
    kibibytes += std::stod(text.substr(found + kLabel.size()));
  }
  return kibibytes / 1024;
}

absl::StatusOr<double> CpuSeconds(const Process& process) {
  ASSIGN_OR_RETURN(const std::vector<pid_t> group, GroupOf(process));
  double seconds = 0;
  for (const pid_t pid : group) {
    clockid_t clock = 0;
    timespec used = {};
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0) {
      return absl::NotFoundError(absl::StrCat("cannot read the CPU clock of process ", pid));
    }
    seconds += static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
  }
  return seconds;
}

}  // namespace accelslice::sim
