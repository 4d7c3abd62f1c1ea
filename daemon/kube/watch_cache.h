// A copy of the objects of one kind, kept current by list-and-watch. Thread-safe, but for RunOnce,
// which one thread calls.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "daemon/base/log.h"
#include "daemon/base/mutex.h"
#include "daemon/kube/api.h"
#include "daemon/kube/transport.h"

namespace accelslice {

template <typename Object>
class WatchCache {
 public:
  using Objects = std::map<std::string, Object>;  // By UID.

  static constexpr std::chrono::seconds kLongestPause{30};
  // For credentials that may not watch, in case their rights are widened. The pause only grows to
  // this, since an API server that is starting refuses everyone until it has read the roles.
  static constexpr std::chrono::seconds kLongestPauseWhenForbidden{600};

  // `kind` names the objects in the log.
  WatchCache(std::string kind, ListWatch<Object>& source)
      : kind_(std::move(kind)), source_(source) {}

  // `listener` is called when a watch opens or fails, and after each of its events.
  void Subscribe(std::function<void()> listener) {
    const MutexLock lock(listeners_mutex_);
    listeners_.push_back(std::move(listener));
  }

  // Calls RunOnce from now on, on a thread, since a watch blocks. Calling it again is harmless.
  void Start() {
    std::call_once(started_, [this] {
      thread_ = std::jthread([this](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        while (!stop.stop_requested()) {
          std::condition_variable_any().wait_for(lock, stop, RunOnce(stop), [] { return false; });
        }
      });
    });
  }

  void Stop() { thread_ = {}; }

  // Lists if it must, watches until the watch ends, and returns how long to pause before the next.
  Duration RunOnce(const std::stop_token& stop = {}) {
    const absl::Status ended = ListAndWatch(stop);
    const bool forbidden = absl::IsPermissionDenied(ended);
    // A server that ends every watch at once must not be called in a tight loop.
    backoff_ = std::clamp<Duration>(2 * backoff_, std::chrono::seconds(1),
                                    forbidden ? kLongestPauseWhenForbidden : kLongestPause);
    if (ended.ok()) return Jittered(backoff_);
    {
      const MutexLock lock(mutex_);
      current_ = false;
      // An API server that is starting refuses even those whom it has served before.
      const bool away = absl::IsUnavailable(ended) || (forbidden && backoff_ <= kLongestPause);
      if (has_opened_ && away) last_outage_ = SteadyClock::now();
    }
    Notify();
    // After 410 Gone, or a gap in the events, only a new list is sure to be right.
    if (absl::IsFailedPrecondition(ended) || absl::IsDataLoss(ended) || absl::IsOutOfRange(ended)) {
      resource_version_.clear();
    }
    Log(forbidden && !forbidden_ ? LogLevel::kInfo : LogLevel::kDebug, "reading ", kind_,
        " without a watch: ", ended.message());
    forbidden_ |= forbidden;
    return Jittered(backoff_);
  }

  // Those of the objects whose UID `wanted` accepts. None after a watch has failed, until another
  // opens.
  Objects Select(const std::function<bool(const std::string& uid)>& wanted) const {
    const MutexLock lock(mutex_);
    Objects selected;
    for (const auto& entry : objects_) {
      if (current_ && wanted(entry.first)) selected.insert(entry);
    }
    return selected;
  }

  // False until a watch has opened, and after one has failed.
  bool current() const {
    const MutexLock lock(mutex_);
    return current_;
  }

  // When a watch that used to work last found the API server away.
  TimePoint last_outage() const {
    const MutexLock lock(mutex_);
    return last_outage_;
  }

 private:
  using Type = typename WatchEvent<Object>::Type;

  absl::Status ListAndWatch(const std::stop_token& stop) {
    if (resource_version_.empty()) {
      absl::StatusOr<ObjectList<Object>> list = source_.List();
      if (!list.ok()) return list.status();
      resource_version_ = list->resource_version;
      const MutexLock lock(mutex_);
      objects_ = std::move(list->items);
    }
    return source_.Watch(
        std::string(resource_version_),
        [this](WatchEvent<Object> event) {
          Apply(std::move(event));
          Notify();
        },
        stop);
  }

  void Notify() {
    const MutexLock lock(listeners_mutex_);
    for (const auto& listener : listeners_) listener();
  }

  void Apply(WatchEvent<Object> event) {
    const MutexLock lock(mutex_);
    current_ = has_opened_ = true;
    if (event.type == Type::kOpened) return;
    backoff_ = {};
    resource_version_ = event.object.resource_version;
    if (event.type == Type::kDeleted) objects_.erase(event.uid);
    if (event.type == Type::kChanged) objects_[event.uid] = std::move(event.object);
  }

  const std::string kind_;
  ListWatch<Object>& source_;
  Mutex listeners_mutex_;
  std::vector<std::function<void()>> listeners_ ABSL_GUARDED_BY(listeners_mutex_);
  // Only RunOnce uses these.
  std::string resource_version_;
  Duration backoff_{};
  bool forbidden_ = false;

  mutable Mutex mutex_;
  Objects objects_ ABSL_GUARDED_BY(mutex_);
  bool current_ ABSL_GUARDED_BY(mutex_) = false;
  bool has_opened_ ABSL_GUARDED_BY(mutex_) = false;
  TimePoint last_outage_ ABSL_GUARDED_BY(mutex_) = TimePoint::min();
  std::once_flag started_;
  std::jthread thread_;
};

}  // namespace accelslice
