#include "daemon/maintenance/node_annotations.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "daemon/status/client.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using nlohmann::json;

constexpr size_t kLongestList = size_t{16} << 10;

std::string ValueOf(const Annotations& annotations, const char* key) {
  const auto found = annotations.find(key);
  return found == annotations.end() ? "" : found->second;
}

}  // namespace

std::string CanonicalName(absl::string_view name) {
  const absl::StatusOr<PciAddress> address = PciAddress::Parse(name);
  return address.ok() ? address->ToString() : std::string(name);
}

bool Names(const std::string& name, const api::Device& device) {
  return name == device.id() || name == device.pci_address();
}

absl::StatusOr<std::set<std::string>> ReadNames(const Annotations& annotations, const char* key) {
  const std::string list = ValueOf(annotations, key);
  if (list.size() > kLongestList)
    return absl::InvalidArgumentError(absl::StrCat(key, " is longer than 16 KiB"));
  std::set<std::string> names;
  for (const absl::string_view name :
       absl::StrSplit(list, absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty())) {
    names.insert(CanonicalName(name));
  }
  return names;
}

AnnotationPatch WriteNames(const char* key, const std::set<std::string>& names) {
  if (names.empty()) return {{key, std::nullopt}};
  return {{key, absl::StrJoin(names, ",")}};
}

absl::StatusOr<NamedCordons> ReadCordons(const Annotations& annotations) {
  ASSIGN_OR_RETURN(const std::set<std::string> names, ReadNames(annotations, kCordonAnnotation));
  NamedCordons cordons;
  for (const std::string& name : names) cordons[name];
  const json reasons = json::parse(ValueOf(annotations, kCordonReasonsAnnotation), nullptr,
                                   /*allow_exceptions=*/false);
  for (const auto& [name, reason] : reasons.items()) {
    const auto cordon = cordons.find(CanonicalName(name));
    if (cordon != cordons.end() && reason.is_string() && CheckCordonReason(reason).ok())
      cordon->second = reason;
  }
  return cordons;
}

AnnotationPatch WriteCordons(const NamedCordons& cordons) {
  std::set<std::string> names;
  json reasons;
  for (const auto& [name, reason] : cordons) {
    names.insert(name);
    if (!reason.empty()) reasons[name] = reason;
  }
  AnnotationPatch patch = WriteNames(kCordonAnnotation, names);
  patch[kCordonReasonsAnnotation] = reasons.empty() ? std::nullopt : std::optional(reasons.dump());
  return patch;
}

}  // namespace accelslice
