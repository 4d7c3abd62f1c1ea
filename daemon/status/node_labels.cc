#include "daemon/status/node_labels.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "daemon/base/atomic_file.h"
#include "daemon/inventory/configured_devices.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using absl::StrCat;

constexpr std::chrono::seconds kPeriod(5);

// As a label's name or value must be: at most 63 of [A-Za-z0-9._-], alphanumeric at both ends.
std::string LabelText(absl::string_view text) {
  constexpr size_t kLongest = 63;
  std::string label;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || (!label.empty() && (c == '.' || c == '_'))) {
      label += c;
    } else if (!label.empty() && label.back() != '-') {
      label += '-';
    }
  }
  label.resize(std::min(label.size(), kLongest));
  while (!label.empty() && !absl::ascii_isalnum(label.back())) label.pop_back();
  return label;
}

void AddLabels(const std::string& resource, const std::vector<const Device*>& devices,
               const std::set<FrontEnd>& front_ends, Labels& labels) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(resource, '/');
  // Node Feature Discovery accepts this domain's subdomains with no configuration.
  const auto key = [&](const std::string& fact) {
    return StrCat(parts.first, ".feature.node.kubernetes.io/",
                  LabelText(StrCat(parts.second, ".", fact)));
  };
  const auto set = [&](const std::string& fact, const std::string& value) {
    if (std::string text = LabelText(value); !text.empty()) labels[key(fact)] = std::move(text);
  };
  const auto common = [&](std::string Device::* field) -> std::string {
    const std::string& first = devices.front()->*field;
    const auto same = [&](const Device* device) { return device->*field == first; };
    return std::ranges::all_of(devices, same) ? first : "mixed";
  };
  const std::string vendor_resource = VendorResourceOf(*devices.front());
  set("vendor", vendor_resource.substr(0, vendor_resource.find('/')));
  set("count", StrCat(devices.size()));
  set("model", common(&Device::model));
  set("driver", common(&Device::driver_version));
  set("api", front_ends.size() > 1 ? "mixed" : std::string(Name(*front_ends.begin())));
  const int least_gib = std::ranges::min(devices, {}, &Device::nominal_gib)->nominal_gib;
  if (least_gib > 0) set("memory-gib", StrCat(least_gib));

  std::map<std::string, int> counts;
  for (const Device* device : devices) ++counts[key("has-" + LabelText(device->model))];
  for (const auto& [name, count] : counts) labels[name] = StrCat(count);
}

}  // namespace

Labels LabelsOf(const Snapshot& snapshot) {
  std::map<std::string, std::vector<const Device*>> by_resource;
  std::map<std::string, std::set<FrontEnd>> front_ends;
  for (const auto& [backend, scanned] : snapshot.backends) {
    for (const Device& device : scanned->devices) {
      if (IsDisabled(device)) continue;
      by_resource[device.resource].push_back(&device);
      front_ends[device.resource].insert(scanned->FrontEndOf(device.id));
    }
  }
  Labels labels;
  for (const auto& [resource, devices] : by_resource)
    AddLabels(resource, devices, front_ends[resource], labels);
  return labels;
}

absl::Status WriteFeatureFile(const std::string& directory, const Labels& labels) {
  if (access(directory.c_str(), F_OK) != 0 && errno == ENOENT) return absl::OkStatus();
  std::string content;
  for (const auto& [name, value] : labels) absl::StrAppend(&content, name, "=", value, "\n");
  const std::string path = directory + "/accelslice";
  if (const auto old = ReadFile(path, content.size()); old.ok() && *old == content) {
    return absl::OkStatus();
  }
  // Node Feature Discovery reads every file in the directory but those with a leading dot.
  const std::string draft = directory + "/.accelslice";
  RETURN_IF_ERROR(WriteAtomically(draft, content, 0644, Durability::kUntilReboot));
  return rename(draft.c_str(), path.c_str()) == 0 ? absl::OkStatus() : ErrnoError("replace", path);
}

void AddLabelTask(Loop& loop, std::string directory, std::function<std::optional<Labels>()> source,
                  Problems& problems) {
  constexpr const char* kName = "writing node labels";
  loop.Add({.name = kName}, [directory = std::move(directory), source = std::move(source),
                             &problems](TimePoint now) {
    if (const std::optional<Labels> labels = source())
      problems.Report(kName, WriteFeatureFile(directory, *labels));
    return now + kPeriod;
  });
}

}  // namespace accelslice
