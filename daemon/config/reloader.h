// Follows the configuration file. It goes by the file's content, so an edit, a rename and a
// ConfigMap's symlink swap are all alike. A bad file leaves the last good one in force.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/config/live_config.h"

namespace accelslice {

class ConfigReloader {
 public:
  // `on_change` is called after each change to `config`.
  ConfigReloader(Loop& loop, std::string path, std::span<const Backend> backends,
                 LiveConfig& config, Problems& problems, std::function<void()> on_change);

 private:
  TimePoint RunOnce(TimePoint now);
  absl::Status Apply(const std::string& text);

  const std::string path_;
  const std::span<const Backend> backends_;
  LiveConfig& config_;
  Problems& problems_;
  const std::function<void()> on_change_;
  std::optional<std::string> last_read_;
  std::optional<absl::Status> outcome_;  // Of applying `last_read_`, which is parsed only once.
};

}  // namespace accelslice
