#include "daemon/deviceplugin/hami/annotations.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "hal/host_root.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using nlohmann::json;

absl::Status CheckLength(absl::string_view text) {
  if (text.size() <= size_t{64} << 10) return absl::OkStatus();
  return absl::InvalidArgumentError("it is longer than 64 KiB");
}

absl::Status Malformed(absl::string_view part, absl::string_view expected) {
  return absl::InvalidArgumentError(absl::StrCat(Excerpt(part), " is not ", expected));
}

bool ParseCount(absl::string_view text, int& count) {
  return std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &count);
}

absl::StatusOr<Choice> ParseChoice(absl::string_view text) {
  const std::vector<std::string> fields = absl::StrSplit(text, absl::MaxSplits(',', 4));
  int mebibytes = 0;
  int cores = 0;
  if (fields.size() < 4 || fields[0].empty() || !ParseCount(fields[2], mebibytes) ||
      !ParseCount(fields[3], cores)) {
    return Malformed(text, "of the form id,type,MiB,cores");
  }
  return Choice{fields[0], fields[1], Mebibytes(mebibytes), cores};
}

}  // namespace

std::string EncodeRegisterJson(std::span<const Registered> devices) {
  json list = json::array();
  for (const Registered& device : devices) {
    json entry = {{"id", device.id},          {"index", device.index},
                  {"count", device.count},    {"devmem", device.memory.count()},
                  {"devcore", device.cores},  {"type", device.type},
                  {"numa", device.numa_node}, {"health", device.healthy}};
    if (device.network) entry["custominfo"]["NetworkID"] = *device.network;
    list.push_back(std::move(entry));
  }
  return list.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string EncodeRegisterRecords(std::span<const Registered> devices) {
  std::string text;
  for (const Registered& device : devices) {
    absl::StrAppend(&text, device.id, ",", device.count, ",", device.memory.count(), ",",
                    device.cores, ",", device.type, ",", device.numa_node, ",",
                    device.healthy ? "true" : "false", ",", device.index, ",hami-core:");
  }
  return text;
}

std::string EncodeHandshake(absl::Time now) {
  return absl::FormatTime("Reported_%Y.%m.%d %H:%M:%S", now, absl::UTCTimeZone());
}

absl::StatusOr<std::vector<std::vector<Choice>>> ParseChoices(absl::string_view text) {
  RETURN_IF_ERROR(CheckLength(text));
  std::vector<std::vector<Choice>> containers;
  for (const absl::string_view container : absl::StrSplit(text, ';')) {
    std::vector<Choice> choices;
    for (const absl::string_view piece : absl::StrSplit(container, ':', absl::SkipEmpty())) {
      // HAMi has written this for a container without a device.
      if (piece == ",,0,0") continue;
      ASSIGN_OR_RETURN(choices.emplace_back(), ParseChoice(piece));
    }
    if (!choices.empty()) containers.push_back(std::move(choices));
  }
  return containers;
}

absl::StatusOr<std::vector<ChosenShape>> ParseShapes(absl::string_view text) {
  RETURN_IF_ERROR(CheckLength(text));
  const absl::Status malformed = Malformed(text, R"(a list like [{"UUID":"id","temp":"name"}])");
  std::vector<ChosenShape> shapes;
  try {
    const json list = json::parse(text.begin(), text.end());
    if (!list.is_array() && !list.is_null()) return malformed;
    for (const json& entry : list) shapes.push_back({entry.at("UUID"), entry.value("temp", "")});
  } catch (const json::exception&) {
    return malformed;
  }
  return shapes;
}

absl::StatusOr<NodeLock> ParseLock(absl::string_view text) {
  RETURN_IF_ERROR(CheckLength(text));
  const std::vector<std::string> fields = absl::StrSplit(text, absl::MaxSplits(',', 3));
  NodeLock lock;
  if (fields.size() == 3) lock = {.name_space = fields[1], .pod = fields[2]};
  const bool named = !lock.name_space.empty() && !lock.pod.empty();
  if ((fields.size() != 1 && !named) ||
      !absl::ParseTime(absl::RFC3339_full, fields[0], &lock.time, nullptr)) {
    return Malformed(text, "a time, or time,namespace,pod");
  }
  return lock;
}

}  // namespace accelslice
