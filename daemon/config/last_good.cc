#include "daemon/config/last_good.h"

#include "daemon/base/atomic_file.h"
#include "hal/files.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using nlohmann::json;

// A plain copy, which has the configuration's own `version`.
constexpr char kTextFile[] = "/last-good-config.yaml";
constexpr char kLabelsFile[] = "/node-labels.json";
constexpr int kLabelsVersion = 1;
constexpr size_t kMaxLabelsBytes = size_t{2} << 20;
// `accelslice devices` reads the labels, and need not run as root.
constexpr int kMode = 0644;

std::optional<NodeLabels> ReadLabels(const std::string& path) {
  try {
    const json file = json::parse(ReadFile(path, kMaxLabelsBytes).value_or(""));
    if (file.at("version") != kLabelsVersion) return std::nullopt;
    return file.at("labels").get<NodeLabels>();
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

LastGood ReadLastGood(const std::string& state_directory) {
  LastGood good = {.labels = ReadLabels(state_directory + kLabelsFile)};
  if (auto text = ReadConfigFile(state_directory + kTextFile); text.ok())
    good.text = *std::move(text);
  return good;
}

absl::Status SaveLastGood(const std::string& state_directory, const LastGood& good) {
  const LastGood saved = ReadLastGood(state_directory);
  // The labels go first, since a file that has matchLabels is of no use without them.
  if (good.labels && good.labels != saved.labels) {
    const json file = {{"version", kLabelsVersion}, {"labels", *good.labels}};
    RETURN_IF_ERROR(WriteAtomically(state_directory + kLabelsFile, file.dump(2) + "\n", kMode,
                                    Durability::kSynced));
  }
  if (!good.text || good.text == saved.text) return absl::OkStatus();
  return WriteAtomically(state_directory + kTextFile, *good.text, kMode, Durability::kSynced);
}

}  // namespace accelslice
