// The configuration in force, which a reload replaces. Thread-safe.
#pragma once

#include <memory>
#include <utility>

#include "daemon/base/mutex.h"
#include "daemon/config/config.h"

namespace accelslice {

class LiveConfig {
 public:
  explicit LiveConfig(Config config) { Set(std::move(config)); }

  std::shared_ptr<const Config> Get() const {
    const MutexLock lock(mutex_);
    return config_;
  }

  void Set(Config config) {
    const MutexLock lock(mutex_);
    config_ = std::make_shared<Config>(std::move(config));
  }

 private:
  mutable Mutex mutex_;
  std::shared_ptr<const Config> config_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
