// Follows the configuration file, on a thread of its own. It goes by the file's content, so an
// edit, a rename and a ConfigMap's symlink swap are all alike. A bad file leaves the last good one
// in force.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <thread>

#include "daemon/base/alarm.h"
#include "daemon/base/problems.h"
#include "daemon/config/live_config.h"

namespace accelslice {

class ConfigReloader {
 public:
  // `on_change` is called after each change to `config`.
  ConfigReloader(std::string path, std::span<const Backend> backends, LiveConfig& config,
                 Problems& problems, std::function<void()> on_change);
  ~ConfigReloader();

 private:
  absl::Status Reload();

  const std::string path_;
  const std::span<const Backend> backends_;
  LiveConfig& config_;
  const std::function<void()> on_change_;
  Alarm alarm_;
  std::thread thread_;
};

}  // namespace accelslice
