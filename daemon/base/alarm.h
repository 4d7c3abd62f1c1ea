// What a background thread sleeps on: a deadline, a ring from another thread, or a change in a
// directory. Ring and Stop may be called from any thread, the rest only from the sleeper.
#pragma once

#include <atomic>
#include <span>
#include <string>

#include "daemon/base/clock.h"
#include "daemon/base/mutex.h"
#include "hal/files.h"

namespace accelslice {

class Alarm {
 public:
  Alarm();

  // Also wakes when an entry of `directory` comes or goes. False if it cannot be watched, as when
  // it does not exist yet. Watching it again is harmless.
  bool Watch(const std::string& directory);

  // Ends the current sleep, or else the next one.
  void Ring();
  // Ends every sleep from now on.
  void Stop();

  // Also wakes when one of `descriptors` is readable. False once stopped.
  bool SleepUntil(TimePoint deadline, std::span<const int> descriptors = {});
  // Sleeps through rings and changes. False once stopped.
  bool Pause(Duration duration);

 private:
  FileDescriptor bell_;
  FileDescriptor watches_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace accelslice
