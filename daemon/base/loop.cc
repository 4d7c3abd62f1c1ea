#include "daemon/base/loop.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <vector>

#include "daemon/base/inotify.h"
#include "daemon/base/progress.h"
#include "hal/status.h"

namespace accelslice {

void Loop::Task::Wake() {
  const TimePoint due = loop_.clock_.Now() + options_.wake_delay;
  const MutexLock lock(loop_.mutex_);
  if (due >= due_) return;
  due_ = due;
  loop_.Interrupt();
}

bool Loop::Task::WatchDirectory(const std::string& directory) {
  const MutexLock lock(loop_.mutex_);
  const int watch =
      inotify_add_watch(loop_.inotify_.get(), directory.c_str(),
                        IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_ONLYDIR);
  if (watch >= 0) watches_.insert(watch);
  return watch >= 0;
}

bool Loop::Task::Continue() {
  const MutexLock lock(loop_.mutex_);
  if (running_since_ != kNever) running_since_ = loop_.clock_.Now();
  return !loop_.stopped_;
}

Loop::Loop(Clock& clock)
    : clock_(clock),
      interrupts_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      inotify_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {}

Loop::Task& Loop::Add(TaskOptions options, RunOnce run_once) {
  const MutexLock lock(mutex_);
  return tasks_.emplace_back(*this, std::move(options), std::move(run_once));
}

void Loop::Run() {
  for (RunDueTasks(); !stopped_; RunDueTasks()) AwaitEvents();
}

void Loop::RunDueTasks() {
  for (Task& task : tasks_) {
    const TimePoint now = clock_.Now();
    {
      const MutexLock lock(mutex_);
      if (stopped_ || task.running_since_ != kNever || now < task.due_) continue;
      task.running_since_ = now;
      task.due_ = kNever;
    }
    if (!task.options_.may_block) {
      RunTask(task);
      continue;
    }
    if (task.thread_.joinable()) task.thread_.join();
    task.thread_ = std::thread([this, &task] {
      RunTask(task);
      Interrupt();
    });
  }
}

void Loop::Join() {
  for (Task& task : tasks_) {
    if (task.thread_.joinable()) task.thread_.join();
  }
}

void Loop::Stop() {
  stopped_ = true;
  Interrupt();
}

absl::Status Loop::CheckProgress() const {
  const MutexLock lock(mutex_);
  for (const Task& task : tasks_) {
    const TaskOptions& options = task.options_;
    RETURN_IF_ERROR(CheckNotStuck(options.name, task.running_since_, clock_.Now(),
                                  options.may_block ? options.longest_blocking_run : kStuckAfter));
  }
  return absl::OkStatus();
}

void Loop::RunTask(Task& task) {
  const TimePoint due = task.run_once_(clock_.Now());
  const MutexLock lock(mutex_);
  task.due_ = std::min(task.due_, due);
  task.running_since_ = kNever;
}

void Loop::AwaitEvents() {
  std::vector<pollfd> sources = {{interrupts_.get(), POLLIN}, {inotify_.get(), POLLIN}};
  TimePoint due = kNever;
  {
    const MutexLock lock(mutex_);
    for (const Task& task : tasks_) {
      sources.push_back({task.options_.descriptor, POLLIN});
      if (task.running_since_ == kNever) due = std::min(due, task.due_);
    }
  }
  poll(sources.data(), sources.size(), PollTimeout(due, clock_.Now()));
  if (sources[1].revents != 0) ReadDirectoryEvents();
  auto source = sources.begin() + 2;
  for (Task& task : tasks_) {
    if ((source++)->revents != 0) task.Wake();
  }
  eventfd_t count = 0;
  eventfd_read(interrupts_.get(), &count);
}

void Loop::ReadDirectoryEvents() {
  const std::set<int> fired = ReadFiredWatches(inotify_);
  const auto has_fired = [&](int watch) {
    return fired.contains(watch) || fired.contains(kLostEvents);
  };
  const MutexLock lock(mutex_);
  for (Task& task : tasks_) {
    if (std::ranges::none_of(task.watches_, has_fired)) continue;
    task.due_ = std::min(task.due_, clock_.Now() + task.options_.wake_delay);
  }
}

void Loop::Interrupt() { eventfd_write(interrupts_.get(), 1); }

}  // namespace accelslice
