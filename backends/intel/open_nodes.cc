#include "backends/intel/open_nodes.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "hal/files.h"

namespace accelslice::intel {
namespace {

constexpr Instant::duration kLongestPause = std::chrono::minutes(1);

// Whether errno says only that the process has ended, or closed the file.
bool Gone() { return errno == ENOENT || errno == ESRCH; }

}  // namespace

std::optional<OpenNodes> OpenNodeFinder::Find(Instant now) {
  // What other processes have open is none of the business of the root's observer.
  const std::string proc = root_.Path("/proc");
  ListProcesses(proc, now);

  std::vector<std::pair<Instant, int>> due;
  for (const auto& [pid, process] : processes_) {
    if (process.due <= now) due.emplace_back(process.due, pid);
  }
  std::ranges::sort(due);
  int links = 0;
  for (const auto& [since, pid] : due) {
    if (links >= links_per_call_) break;
    Process& process = processes_.at(pid);
    links += ReadLinks(absl::StrCat(proc, "/", pid, "/fd"), process);
    process.due = now;
    // Most programs open a GPU soon after they start, or never.
    if (!process.nodes || process.nodes->empty()) {
      process.due += std::min((now - process.first_seen) / 2, kLongestPause);
    }
  }

  if (processes_.empty()) return std::nullopt;
  OpenNodes open;
  for (const auto& [pid, process] : processes_) {
    if (!process.nodes) return std::nullopt;
    for (const auto& [descriptor, node] : *process.nodes) open[node].insert({pid, descriptor});
  }
  return open;
}

void OpenNodeFinder::ListProcesses(const std::string& proc, Instant now) {
  std::map<int, Process> present;
  for (const std::string& name : ListDirectory(proc).value_or(std::vector<std::string>())) {
    int pid = 0;
    if (!absl::SimpleAtoi(name, &pid)) continue;
    present.insert(processes_.extract(pid));
    present.try_emplace(pid, Process{.first_seen = now});
  }
  processes_ = std::move(present);
}

// Reads each link and never follows it: a stat of a file on a dead server would hang.
int OpenNodeFinder::ReadLinks(const std::string& directory, Process& process) const {
  process.nodes.emplace();
  const std::unique_ptr<DIR, int (*)(DIR*)> list(opendir(directory.c_str()), closedir);
  if (!list) {
    if (!Gone()) process.nodes.reset();
    return 1;
  }
  int links = 0;
  while (links < links_per_call_) {
    const dirent* entry = readdir(list.get());
    if (entry == nullptr) break;
    int descriptor = 0;
    if (!absl::SimpleAtoi(entry->d_name, &descriptor)) continue;
    ++links;
    std::array<char, 64> buffer;
    const ssize_t size = readlinkat(dirfd(list.get()), entry->d_name, buffer.data(), buffer.size());
    if (size < 0 && Gone()) continue;
    if (size < 0) {
      process.nodes.reset();
      break;
    }
    const absl::string_view target(buffer.data(), size);
    if (absl::StartsWith(target, "/dev/dri/")) process.nodes->emplace(descriptor, target);
  }
  return std::max(1, links);
}

}  // namespace accelslice::intel
