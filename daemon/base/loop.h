// The one loop that runs the daemon's periodic work. A task runs when its time comes, when somebody
// wakes it, or when a directory or a descriptor that it watches changes. It never runs twice at
// once, so its own state needs no lock.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <set>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "daemon/base/clock.h"
#include "daemon/base/mutex.h"
#include "hal/files.h"

namespace accelslice {

class Loop {
 public:
  // Every call to a driver or a peer has a deadline, so a task that may block is stuck after this.
  // One on the loop's thread is stuck after kStuckAfter.
  static constexpr std::chrono::seconds kLongestBlockingRun{120};

  // Does the task's work, and returns when to run again even if nothing wakes it.
  using RunOnce = std::function<TimePoint(TimePoint now)>;

  struct TaskOptions {
    std::string name;
    // A task that waits for a driver, a peer or a disk's sync gets a thread for each of its runs.
    bool may_block = false;
    // Lets one run cover a burst of wakes.
    Duration wake_delay{};
    // Wakes the task while it is readable. The task must read it, and must not block.
    int descriptor = -1;
    // For a task that may block, but not for as long as most.
    std::chrono::seconds longest_blocking_run = kLongestBlockingRun;
  };

  // Thread-safe.
  class Task {
   public:
    Task(Loop& loop, TaskOptions options, RunOnce run_once)
        : loop_(loop), options_(std::move(options)), run_once_(std::move(run_once)) {}

    // A wake during a run causes another run.
    void Wake();
    // Wakes the task whenever an entry of `directory` comes or goes. False if it cannot be watched,
    // as when it does not exist yet. Watching it again is harmless.
    bool WatchDirectory(const std::string& directory);
    // A run of many slow steps calls this before each, to show that it is not stuck. False once the
    // loop has been stopped.
    bool Continue();

   private:
    friend class Loop;

    Loop& loop_;
    const TaskOptions options_;
    const RunOnce run_once_;
    std::thread thread_;
    // The loop's mutex guards these.
    TimePoint due_;
    TimePoint running_since_ = kNever;
    std::set<int> watches_;
  };

  explicit Loop(Clock& clock);
  ~Loop() { Join(); }

  Clock& clock() const { return clock_; }

  // Call before Run. The task is due at once, and what it uses must last until Join has returned.
  Task& Add(TaskOptions options, RunOnce run_once);

  // Returns after Stop.
  void Run();
  // One round of Run, without the wait: starts the tasks that are due, in the order of Add.
  void RunDueTasks();
  // Waits for the runs that have a thread.
  void Join();

  // These two are thread-safe.
  void Stop();
  // Fails, with the task's name, while one is stuck.
  absl::Status CheckProgress() const;

 private:
  void RunTask(Task& task);
  void AwaitEvents();
  void ReadDirectoryEvents();
  void Interrupt();

  Clock& clock_;
  const FileDescriptor interrupts_;
  const FileDescriptor inotify_;
  std::atomic<bool> stopped_ = false;
  std::list<Task> tasks_;
  mutable Mutex mutex_;
};

}  // namespace accelslice
