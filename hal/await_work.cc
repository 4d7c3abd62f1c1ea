#include "hal/await_work.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "hal/files.h"

namespace accelslice {
namespace {

using std::chrono::nanoseconds;

// A step counts for no more than its length, however late we wake from it.
constexpr int kSteps = 20;
constexpr int kMostSlowdown = 10;

// Zero if the process is gone.
nanoseconds CpuTime(pid_t process) {
  timespec used = {};
  if (clockid_t clock = 0; clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &used);
  return std::chrono::seconds(used.tv_sec) + nanoseconds(used.tv_nsec);
}

// Whether one of its threads, other than the caller, runs or is ready to.
bool WantsCpu(pid_t process) {
  const std::string tasks = absl::StrCat("/proc/", process, "/task/");
  const std::string caller = absl::StrCat(gettid());
  return std::ranges::any_of(
      ListDirectory(tasks).value_or(std::vector<std::string>()), [&](const std::string& thread) {
        // "TID (NAME) STATE ...", where the name may hold anything.
        const std::string stat = ReadFile(tasks + thread + "/stat", 4096).value_or("");
        return thread != caller && absl::string_view(stat).substr(stat.rfind(')') + 1, 2) == " R";
      });
}

}  // namespace

bool AwaitWork(pid_t process, nanoseconds limit, absl::FunctionRef<bool(nanoseconds)> wait) {
  const nanoseconds step = limit / kSteps + nanoseconds(1);
  // Most work is done within the first step, and pays for no measuring.
  if (wait(step)) return true;
  for (nanoseconds counted = step; counted < limit;) {
    const nanoseconds before = CpuTime(process);
    if (wait(step)) return true;
    counted += WantsCpu(process) ? std::clamp(CpuTime(process) - before, step / kMostSlowdown, step)
                                 : step;
  }
  // It may have been done while we measured.
  return wait({});
}

}  // namespace accelslice
