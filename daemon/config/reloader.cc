#include "daemon/config/reloader.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "daemon/base/log.h"
#include "hal/status.h"

namespace accelslice {
namespace {

constexpr std::chrono::seconds kPeriod(1);
constexpr std::chrono::milliseconds kSecondRead(200);
constexpr std::chrono::seconds kSaveRetry(5);
constexpr char kWatchFails[] =
    "the daemon cannot watch its node; check the API server, and the rights to list and watch "
    "nodes";

absl::StatusOr<Config> Parse(const ConfigSource& source, const std::string& text,
                             const std::optional<NodeLabels>& labels, const LastGood& good) {
  // More likely a failed write than a wish to undo every setting.
  if (text.empty() && good.text && !good.text->empty()) {
    return absl::InvalidArgumentError(source.path +
                                      " is empty; for the defaults, write `version: 1`");
  }
  ASSIGN_OR_RETURN(
      Config config,
      Annotate(ParseConfig(text, source.backends, {source.node_name, labels}), source.path));
  config.text = text;
  return config;
}

}  // namespace

absl::StatusOr<Config> LoadStartingConfig(const ConfigSource& source) {
  const LastGood good = ReadLastGood(source.state_directory);
  const absl::StatusOr<std::string> file = ReadConfigFile(source.path);
  absl::StatusOr<Config> config =
      file.ok() ? Parse(source, *file, good.labels, good) : file.status();
  if (!config.ok() && good.text) {
    if (auto kept = Parse(source, *good.text, good.labels, good); kept.ok())
      config = std::move(kept);
  }
  if (config.ok()) config->provisional = config->uses_labels;
  return config;
}

ConfigReloader::ConfigReloader(Loop& loop, ConfigSource source, bool watches_node,
                               LiveConfig& config, Problems& problems,
                               std::function<void()> on_change)
    : source_(std::move(source)),
      config_(config),
      problems_(problems),
      on_change_(std::move(on_change)),
      patient_until_(loop.clock().Now() + kPatience),
      reloading_(loop.Add({.name = "reloading the configuration"},
                          std::bind_front(&ConfigReloader::RunOnce, this))),
      saving_(loop.Add({.name = "saving the configuration", .may_block = true},
                       std::bind_front(&ConfigReloader::Save, this))),
      last_read_(ReadConfigFile(source_.path)),
      good_(ReadLastGood(source_.state_directory)),
      latest_{watches_node ? Watch::kStarting : Watch::kNone, good_.labels} {
  if (!config_.Get()->provisional) good_.text = config_.Get()->text;
}

void ConfigReloader::ObserveLabels(std::optional<NodeLabels> labels) {
  const MutexLock lock(mutex_);
  const NodeNews news = labels ? NodeNews{Watch::kWorking, std::move(labels)}
                               : NodeNews{Watch::kFailing, latest_.labels};
  if (std::exchange(latest_, news) != news) reloading_.Wake();
}

TimePoint ConfigReloader::RunOnce(TimePoint now) {
  const absl::StatusOr<std::string> file = ReadConfigFile(source_.path);
  // A file that is being written in place can be valid when only half of it is there.
  if (std::exchange(last_read_, file) != file) {
    outcome_.reset();
    return now + kSecondRead;
  }
  {
    const MutexLock lock(mutex_);
    if (std::exchange(node_, latest_) != latest_) outcome_.reset();
  }
  // The labels may have changed while no daemon ran.
  if (config_.Get()->provisional && node_.watch == Watch::kStarting && now < patient_until_) {
    return patient_until_;
  }
  if (!outcome_) outcome_ = ApplyOrFallBack(file);
  ReportProblems(*outcome_);
  return now + kPeriod;
}

absl::Status ConfigReloader::ApplyOrFallBack(const absl::StatusOr<std::string>& file) {
  absl::Status outcome = file.ok() ? Apply(*file, node_.labels) : file.status();
  if (outcome.ok() || !good_.text) return outcome;
  // New labels can select two entries that contradict each other.
  const LastGood good = good_;
  if (!Apply(*good.text, node_.labels).ok()) Apply(*good.text, good.labels).IgnoreError();
  return outcome;
}

absl::Status ConfigReloader::Apply(const std::string& text,
                                   const std::optional<NodeLabels>& labels) {
  ASSIGN_OR_RETURN(const Config config, Parse(source_, text, labels, good_));
  // A guess could repartition a card, or take a resource from another plugin.
  if (config.uses_labels && !labels && node_.watch != Watch::kNone) {
    return absl::UnavailableError(
        absl::StrCat(source_.path, " has matchLabels, but ", kWatchFails));
  }
  good_ = {text, labels};
  {
    const MutexLock lock(mutex_);
    if (std::exchange(to_save_, good_) != good_) saving_.Wake();
  }
  const std::shared_ptr<const Config> before = config_.Get();
  if (config == *before) return absl::OkStatus();
  config_.Set(config);
  if (config.text != before->text) Log(LogLevel::kInfo, "reloaded ", source_.path);
  if (config.matched_nodes != before->matched_nodes || before->provisional) {
    Log(LogLevel::kInfo, "this node matches ",
        config.matched_nodes.empty() ? "no entry of `nodes`"
                                     : absl::StrJoin(config.matched_nodes, ", "));
  }
  on_change_();
  return absl::OkStatus();
}

void ConfigReloader::ReportProblems(const absl::Status& outcome) const {
  const std::shared_ptr<const Config> config = config_.Get();
  const absl::Status ok;
  problems_.Report("waiting to serve devices", config->provisional ? outcome : ok);
  problems_.Report("keeping the last good configuration", config->provisional ? ok : outcome);

  std::string caveat = config->nodes_caveat;
  if (caveat.empty() && config->uses_labels && node_.watch != Watch::kWorking) {
    caveat =
        absl::StrCat("matchLabels goes by the last known labels, since ",
                     node_.watch == Watch::kNone ? "the daemon has no API access" : kWatchFails);
  }
  problems_.Report("applying `nodes`",
                   caveat.empty() || config->provisional ? ok : absl::UnavailableError(caveat));
}

TimePoint ConfigReloader::Save(TimePoint now) {
  LastGood good;
  {
    const MutexLock lock(mutex_);
    good = to_save_;
  }
  const absl::Status saved = SaveLastGood(source_.state_directory, good);
  problems_.Report("saving the last good configuration", saved);
  return saved.ok() ? kNever : now + kSaveRetry;
}

}  // namespace accelslice
