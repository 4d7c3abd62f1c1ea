// Reads what an inotify instance has queued.
#pragma once

#include <sys/inotify.h>
#include <unistd.h>

#include <set>

#include "hal/files.h"

namespace accelslice {

// Stands for the events that the kernel's queue had no room for.
inline constexpr int kLostEvents = -1;

// The watches that have fired. `inotify` must not block.
inline std::set<int> ReadFiredWatches(const FileDescriptor& inotify) {
  std::set<int> fired;
  alignas(inotify_event) char buffer[4096];
  for (ssize_t size; (size = read(inotify.get(), buffer, sizeof buffer)) > 0;) {
    for (const char* next = buffer; next < buffer + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(next);
      fired.insert(event->wd);
      next += sizeof *event + event->len;
    }
  }
  return fired;
}

}  // namespace accelslice
