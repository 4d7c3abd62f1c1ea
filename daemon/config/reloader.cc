#include "daemon/config/reloader.h"

#include <utility>

#include "daemon/base/log.h"
#include "hal/status.h"

namespace accelslice {
namespace {

constexpr std::chrono::seconds kPeriod(1);
constexpr std::chrono::milliseconds kSecondRead(200);

}  // namespace

ConfigReloader::ConfigReloader(Loop& loop, std::string path, std::span<const Backend> backends,
                               LiveConfig& config, Problems& problems,
                               std::function<void()> on_change)
    : path_(std::move(path)),
      backends_(backends),
      config_(config),
      problems_(problems),
      on_change_(std::move(on_change)) {
  loop.Add({.name = "reloading the configuration"},
           std::bind_front(&ConfigReloader::RunOnce, this));
}

TimePoint ConfigReloader::RunOnce(TimePoint now) {
  const absl::StatusOr<std::string> text = ReadConfigFile(path_);
  if (text.ok()) {
    // A file that is being written in place can be valid when only half of it is there.
    if (std::exchange(last_read_, *text) != *text) {
      outcome_.reset();
      return now + kSecondRead;
    }
    if (!outcome_) outcome_ = Apply(*text);
  }
  problems_.Report("keeping the last good configuration", text.ok() ? *outcome_ : text.status());
  return now + kPeriod;
}

absl::Status ConfigReloader::Apply(const std::string& text) {
  if (text == config_.Get()->text) return absl::OkStatus();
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
