#include "daemon/kubectl/annotator.h"

#include <algorithm>
#include <set>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "daemon/maintenance/node_annotations.h"
#include "daemon/status/client.h"
#include "daemon/status/wording.h"
#include "hal/device.h"
#include "hal/host_root.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using absl::StrCat;
using Devices = std::vector<api::Device>;
using NameSet = std::set<std::string>;

constexpr int kMostAttempts = 10;
constexpr auto kPause = std::chrono::milliseconds(200);
constexpr auto kPatience = std::chrono::seconds(10);
constexpr char kNotFollowed[] =
    "the daemon has not followed the node's annotation; it may lack API access, or be too old";

// What a daemon that is away cannot check must at least be one entry of a list.
absl::StatusOr<std::string> EntryFor(const std::string& name) {
  const auto plain = [](char c) { return absl::ascii_isgraph(c) && c != ','; };
  if (!name.empty() && std::ranges::all_of(name, plain)) return CanonicalName(name);
  return absl::InvalidArgumentError(Excerpt(name) + " is not one id or PCI address");
}

// Applies `edit` to the newest annotations, so that nobody else's change is lost.
absl::Status EditAnnotations(
    const NodeAccess& node,
    absl::FunctionRef<absl::StatusOr<AnnotationPatch>(const Annotations&)> edit) {
  for (int attempt = 1;; ++attempt) {
    ASSIGN_OR_RETURN(const NodeObject object, node.api.GetNode());
    ASSIGN_OR_RETURN(const AnnotationPatch patch, edit(object.annotations));
    const absl::Status patched = node.api.PatchNode(patch, object.resource_version);
    if (!absl::IsAborted(patched) || attempt == kMostAttempts) return patched;
    node.clock.SleepFor(kPause);
  }
}

absl::Status EditCordons(const NodeAccess& node,
                         absl::FunctionRef<absl::Status(NamedCordons&)> edit) {
  return EditAnnotations(node, [&](const Annotations& old) -> absl::StatusOr<AnnotationPatch> {
    ASSIGN_OR_RETURN(NamedCordons cordons, ReadCordons(old));
    RETURN_IF_ERROR(edit(cordons));
    return WriteCordons(cordons);
  });
}

absl::Status EditDismissals(const NodeAccess& node, absl::FunctionRef<void(NameSet&)> edit) {
  return EditAnnotations(node, [&](const Annotations& old) -> absl::StatusOr<AnnotationPatch> {
    ASSIGN_OR_RETURN(NameSet names, ReadNames(old, kDismissAnnotation));
    edit(names);
    return WriteNames(kDismissAnnotation, names);
  });
}

// A daemon that has just started may have yet to scan, and so cannot say that a name is wrong.
absl::StatusOr<api::Status> FetchStatusOf(const NodeAccess& node, const std::string& name) {
  ASSIGN_OR_RETURN(api::Status status, node.fetch_status());
  if (status.ready() || !DevicesNamed(name, status).empty()) return status;
  return absl::UnavailableError("the daemon is not ready");
}

// The named devices once `settled` holds for each, or as they were last seen.
absl::StatusOr<Devices> AwaitDevices(const NodeAccess& node, const std::string& name,
                                     absl::FunctionRef<bool(const api::Device&)> settled) {
  const TimePoint deadline = node.clock.Now() + kPatience;
  for (;; node.clock.SleepFor(kPause)) {
    const absl::StatusOr<api::Status> status = FetchStatusOf(node, name);
    const bool late = node.clock.Now() >= deadline;
    if (!status.ok() && late) return status.status();
    if (!status.ok()) continue;
    Devices devices = DevicesNamed(name, *status);
    if (late || std::ranges::all_of(devices, settled)) return devices;
  }
}

absl::Status SayUnconfirmed(const NodeAccess& node, const std::string& done,
                            const absl::Status& cause) {
  node.Say(done,
           ". That counts, but the daemon cannot be reached to confirm it: ", cause.message());
  return absl::OkStatus();
}

// Any failure but that of reaching the daemon, such as a missing right, ends the command.
absl::Status UnlessUnreachable(const absl::StatusOr<api::Status>& status) {
  return absl::IsUnavailable(status.status()) ? absl::OkStatus() : status.status();
}

bool IsCordonedBy(const char* source, const api::Device& device) {
  return std::ranges::count(device.cordoned_by(), source) > 0;
}

// A cordon also holds under the id that the device would have without a serial.
bool Covers(const std::string& entry, const api::Device& device) {
  const absl::StatusOr<PciAddress> address = PciAddress::Parse(device.pci_address());
  return Names(entry, device) ||
         (address.ok() && entry == DeviceId::FromAddress(device.backend(), *address).str());
}

// Other partitions that an entry covered stay cordoned, under their ids.
void LiftCordons(const std::string& name, const api::Status& status, NamedCordons& cordons) {
  const Devices lifted = DevicesNamed(name, status);
  for (const auto& [entry, reason] : NamedCordons(cordons)) {
    bool covers = entry == name;
    for (const api::Device& device : lifted) covers = covers || Covers(entry, device);
    if (!covers) continue;
    cordons.erase(entry);
    for (const api::Device& other : status.devices()) {
      if (entry != name && Covers(entry, other) && !Names(name, other))
        cordons.emplace(other.id(), reason);
    }
  }
}

// Whether an entry covers devices, but none that is left once `dismissed` is.
bool IsOrphaned(const std::string& entry, const std::string& dismissed, const api::Status& status) {
  bool covers = false;
  for (const api::Device& device : status.devices()) {
    if (!Covers(entry, device)) continue;
    if (!device.missing() || !Names(dismissed, device)) return false;
    covers = true;
  }
  return covers;
}

absl::Status CheckUncordoned(const api::Device& device) {
  if (!device.cordoned()) return absl::OkStatus();
  if (IsCordonedBy(kByCommand, device)) {
    return absl::FailedPreconditionError(
        StrCat(device.id(), " stays cordoned by a command on the node; run `accelslice uncordon ",
               device.id(), "` there"));
  }
  return absl::FailedPreconditionError(
      StrCat(device.id(), " stays cordoned (", device.cordon_reason(), "): either ",
             kCordonAnnotation, " has another name for it, or ", kNotFollowed));
}

}  // namespace

absl::Status CordonDevice(const NodeAccess& node, const std::string& name,
                          const std::string& reason) {
  RETURN_IF_ERROR(CheckCordonReason(reason));
  ASSIGN_OR_RETURN(const std::string entry, EntryFor(name));
  const absl::StatusOr<api::Status> status = FetchStatusOf(node, entry);
  RETURN_IF_ERROR(UnlessUnreachable(status));
  if (status.ok()) RETURN_IF_ERROR(FindDevices(entry, *status).status());

  RETURN_IF_ERROR(EditCordons(node, [&](NamedCordons& cordons) {
    if (std::string& kept = cordons[entry]; !reason.empty()) kept = reason;
    return absl::OkStatus();
  }));
  const auto followed = [](const api::Device& each) { return IsCordonedBy(kByAnnotation, each); };
  const absl::StatusOr<Devices> devices =
      status.ok() ? AwaitDevices(node, entry, followed) : status.status();
  if (!devices.ok())
    return SayUnconfirmed(node, StrCat(entry, " is in ", kCordonAnnotation), devices.status());
  for (const api::Device& device : *devices) {
    if (!followed(device)) return absl::FailedPreconditionError(kNotFollowed);
    node.Say(device.id(), " is cordoned");
  }
  return absl::OkStatus();
}

absl::Status UncordonDevice(const NodeAccess& node, const std::string& name) {
  ASSIGN_OR_RETURN(const std::string entry, EntryFor(name));
  const absl::StatusOr<api::Status> status = FetchStatusOf(node, entry);
  RETURN_IF_ERROR(UnlessUnreachable(status));

  RETURN_IF_ERROR(EditCordons(node, [&](NamedCordons& cordons) {
    if (!cordons.contains(entry)) {
      RETURN_IF_ERROR(Annotate(status.status(), StrCat(entry, " is not in ", kCordonAnnotation,
                                                       ", and its other names are not known")));
      RETURN_IF_ERROR(FindDevices(entry, *status).status());
    }
    LiftCordons(entry, status.value_or(api::Status()), cordons);
    return absl::OkStatus();
  }));
  const std::string done = StrCat(entry, " is no longer in ", kCordonAnnotation);
  const auto followed = [](const api::Device& each) { return !IsCordonedBy(kByAnnotation, each); };
  const absl::StatusOr<Devices> devices =
      status.ok() ? AwaitDevices(node, entry, followed) : status.status();
  if (!devices.ok()) return SayUnconfirmed(node, done, devices.status());
  if (devices->empty()) node.Say(done);
  for (const api::Device& device : *devices) {
    RETURN_IF_ERROR(CheckUncordoned(device));
    node.Say(device.id(), " is not cordoned");
  }
  return absl::OkStatus();
}

absl::Status DismissDevice(const NodeAccess& node, const std::string& name) {
  ASSIGN_OR_RETURN(const std::string entry, EntryFor(name));
  const absl::StatusOr<api::Status> status = FetchStatusOf(node, entry);
  RETURN_IF_ERROR(UnlessUnreachable(status));
  if (status.ok()) {
    ASSIGN_OR_RETURN(const Devices named, FindDevices(entry, *status));
    if (std::ranges::none_of(named, &api::Device::missing))
      return absl::FailedPreconditionError(entry + " is not missing, so it cannot be dismissed");
  }

  bool is_new = false;
  RETURN_IF_ERROR(
      EditDismissals(node, [&](NameSet& names) { is_new = names.insert(entry).second; }));
  const absl::StatusOr<Devices> left =
      status.ok() ? AwaitDevices(node, entry, std::not_fn(&api::Device::missing)) : status.status();
  if (!left.ok()) {
    return SayUnconfirmed(
        node,
        StrCat(entry, " is in ", kDismissAnnotation, ", from which you should remove it later"),
        left.status());
  }

  // The daemon acts on a name only when it appears.
  RETURN_IF_ERROR(EditDismissals(node, [&](NameSet& names) { names.erase(entry); }));
  if (std::ranges::any_of(*left, &api::Device::missing)) {
    return absl::FailedPreconditionError(
        StrCat(entry, " is still listed: ",
               is_new ? StrCat("either a pod holds it, or ", kNotFollowed)
                      : "an earlier dismissal was in the way, and is removed; run this again"));
  }
  RETURN_IF_ERROR(EditCordons(node, [&](NamedCordons& cordons) {
    std::erase_if(cordons,
                  [&](const auto& cordon) { return IsOrphaned(cordon.first, entry, *status); });
    return absl::OkStatus();
  }));
  node.Say(entry, " is dismissed");
  return absl::OkStatus();
}

}  // namespace accelslice
