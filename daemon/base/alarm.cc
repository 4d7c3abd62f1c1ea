#include "daemon/base/alarm.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <vector>

namespace accelslice {
namespace {

void Drain(const FileDescriptor& file) {
  std::array<char, 4096> buffer;
  while (read(file.get(), buffer.data(), buffer.size()) > 0) {
  }
}

}  // namespace

Alarm::Alarm() : bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

bool Alarm::Watch(const std::string& directory) {
  // Instances are a scarce per-user resource, so only an alarm that watches takes one.
  if (!watches_.valid()) watches_ = FileDescriptor(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  return inotify_add_watch(watches_.get(), directory.c_str(),
                           IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_ONLYDIR) >= 0;
}

void Alarm::Ring() { eventfd_write(bell_.get(), 1); }

void Alarm::Stop() {
  stopped_ = true;
  Ring();
}

bool Alarm::SleepUntil(TimePoint deadline, std::span<const int> descriptors) {
  if (stopped_) return false;
  std::vector<pollfd> sources = {{bell_.get(), POLLIN}, {watches_.get(), POLLIN}};
  for (const int descriptor : descriptors) sources.push_back({descriptor, POLLIN});
  poll(sources.data(), sources.size(), PollTimeout(deadline));
  if (sources[0].revents != 0) Drain(bell_);
  if (sources[1].revents != 0) Drain(watches_);
  return !stopped_;
}

bool Alarm::Pause(Duration duration) {
  const TimePoint deadline = SteadyClock::now() + duration;
  while (SleepUntil(deadline) && SteadyClock::now() < deadline) {
  }
  return !stopped_;
}

}  // namespace accelslice
