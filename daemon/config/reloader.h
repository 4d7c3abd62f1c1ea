// Follows the configuration file and the node's labels. It goes by the file's content, so an edit,
// a rename and a ConfigMap's symlink swap are all alike. A bad file leaves the last good one in
// force, also over a restart.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/config/last_good.h"
#include "daemon/config/live_config.h"

namespace accelslice {

struct ConfigSource {
  std::string path;
  std::string state_directory;
  std::string node_name;
  std::span<const Backend> backends;
};

// The file, or else the last good one, or else the file's error. If the result depends on the
// node's labels it is provisional, until a ConfigReloader replaces it.
absl::StatusOr<Config> LoadStartingConfig(const ConfigSource& source);

class ConfigReloader {
 public:
  // How long a start waits for the watch's first news, before it goes by what was saved.
  static constexpr std::chrono::seconds kPatience{2};

  // `config` is from LoadStartingConfig, and `on_change` is called after each change to it. Without
  // `watches_node`, nobody will call ObserveLabels.
  ConfigReloader(Loop& loop, ConfigSource source, bool watches_node, LiveConfig& config,
                 Problems& problems, std::function<void()> on_change);

  // No value means that the watch has failed; the last labels then stay. Thread-safe.
  void ObserveLabels(std::optional<NodeLabels> labels);

 private:
  enum class Watch { kNone, kStarting, kWorking, kFailing };

  struct NodeNews {
    bool operator==(const NodeNews&) const = default;

    Watch watch = Watch::kNone;
    std::optional<NodeLabels> labels;  // The last known.
  };

  TimePoint RunOnce(TimePoint now);
  // Puts `file` in force, or else the last good one. Returns what is wrong with `file`.
  absl::Status ApplyOrFallBack(const absl::StatusOr<std::string>& file);
  absl::Status Apply(const std::string& text, const std::optional<NodeLabels>& labels);
  void ReportProblems(const absl::Status& outcome) const;
  TimePoint Save(TimePoint now);

  const ConfigSource source_;
  LiveConfig& config_;
  Problems& problems_;
  const std::function<void()> on_change_;
  const TimePoint patient_until_;
  Loop::Task& reloading_;
  Loop::Task& saving_;

  // Only RunOnce uses these.
  absl::StatusOr<std::string> last_read_;
  NodeNews node_;
  std::optional<absl::Status> outcome_;  // Of applying those two, which happens only once.
  LastGood good_;

  Mutex mutex_;
  NodeNews latest_ ABSL_GUARDED_BY(mutex_);
  LastGood to_save_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
