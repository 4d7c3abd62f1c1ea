#include "daemon/config/reloader.h"

#include "daemon/base/log.h"
#include "hal/status.h"

namespace accelslice {

ConfigReloader::ConfigReloader(std::string path, std::span<const Backend> backends,
                               LiveConfig& config, Problems& problems,
                               std::function<void()> on_change)
    : path_(std::move(path)),
      backends_(backends),
      config_(config),
      on_change_(std::move(on_change)),
      thread_([this, &problems] {
        while (alarm_.Pause(std::chrono::seconds(1))) {
          problems.Report("keeping the last good configuration", Reload());
        }
      }) {}

ConfigReloader::~ConfigReloader() {
  alarm_.Stop();
  thread_.join();
}

absl::Status ConfigReloader::Reload() {
  ASSIGN_OR_RETURN(const std::string text, ReadConfigFile(path_));
  if (text == config_.Get()->text) return absl::OkStatus();
  // A file that is being written in place can be valid when only half of it is there.
  if (!alarm_.Pause(std::chrono::milliseconds(200)) || ReadConfigFile(path_).value_or("") != text) {
    return absl::OkStatus();
  }
  // More likely a failed write than a wish to undo every setting.
  if (text.empty()) {
    return absl::InvalidArgumentError(path_ + " is empty; for the defaults, write `version: 1`");
  }
  ASSIGN_OR_RETURN(Config config, Annotate(ParseConfig(text, backends_), path_));
  config.text = text;
  config_.Set(std::move(config));
  Log(LogLevel::kInfo, "reloaded ", path_);
  on_change_();
  return absl::OkStatus();
}

}  // namespace accelslice
