#include "daemon/selftest/backend_trial.h"

#include <algorithm>
#include <map>

#include "daemon/inventory/configured_devices.h"
#include "daemon/ledger/container_access.h"
#include "daemon/ledger/node_state.h"
#include "daemon/selftest/container_needs.h"
#include "hal/status.h"

namespace accelslice::selftest {
namespace {

using absl::StrCat;
using enum Verdict;

// The attribute that tells a trial's slice from a pod's among the stored leftovers.
constexpr char kTrialMark[] = "selftest";
constexpr char kSpecName[] = "selftest";

struct Extremes {
  Slice smallest;
  Slice largest;
};

// Where slices have partitions, the largest is the largest that has one: a request for the full
// size often gets the device as it is, which would test nothing.
absl::StatusOr<Extremes> PlanExtremes(const Snapshot& snapshot, const DeviceId& id) {
  NodeState node(snapshot);
  const DeviceState& state = *node.Find(id);
  const auto plan = [&](int gib, std::optional<int> core_percent) {
    return state.planner->Plan({Mebibytes::FromGib(gib), core_percent}, *state.usage, state.host);
  };
  ASSIGN_OR_RETURN(const Slice smallest, plan(1, 1));
  for (int gib = state.device().nominal_gib; gib > 0; --gib) {
    const absl::StatusOr<Slice> slice = plan(gib, std::nullopt);
    if (slice.ok() && (smallest.partition.empty() || !slice->partition.empty())) {
      return Extremes{smallest, *slice};
    }
  }
  return Extremes{smallest, smallest};
}

std::string Label(absl::string_view extreme, const Slice& slice) {
  return StrCat("the ", extreme, " slice (", Describe(Request{slice.memory, slice.core_percent}),
                ")");
}

std::string WhyWhole(const Device& device) {
  if (!device.unsliceable.empty()) return "it cannot be sliced: " + device.unsliceable;
  return device.form == Form::kWhole ? "its form is whole" : "";
}

}  // namespace

BackendTrial::BackendTrial(const Backend& backend, Bench& bench)
    : backend_(backend),
      bench_(bench),
      inventory_(
          std::span(&backend, 1), bench.root, bench.config, bench.clock,
          [this](std::shared_ptr<const BackendDevices> scanned) { scanned_ = std::move(scanned); },
          [this](std::shared_ptr<SupervisedDriver> driver) {
            return std::make_shared<TimedDriver>(std::move(driver), backend_.library.has_value(),
                                                 bench_.clock, calls_);
          }) {}

std::vector<Device> BackendTrial::Run() {
  if (!ScanFirst()) return scanned_->devices;
  if (bench_.may_write()) ScanUntilProcessesAreKnown();
  ReportFaults();
  if (bench_.may_write()) RemoveEarlierTrials();

  // One name can stand for cards of several sizes, or for a card and its compute partitions.
  std::map<std::pair<std::string, int>, std::vector<DeviceId>> models;
  for (const Device& device : scanned_->devices) {
    if (!IsDisabled(device)) models[{device.model, device.nominal_gib}].push_back(device.id);
  }
  for (const auto& [model, ids] : models) {
    if (!bench_.interrupted()) TryModel(model.first, ids);
  }
  return scanned_->devices;
}

// The first scan starts the driver. The second is like those that the daemon repeats.
bool BackendTrial::ScanFirst() {
  for (const char* check : {"scan", "rescan"}) {
    inventory_.ScanOnce();
    if (!scanned_->notice.empty()) {
      bench_.report({check, "", kWarning, scanned_->notice});
      return false;
    }
    if (calls_.empty() || (scanned_->devices.empty() && scanned_->problems.empty())) return false;
    const DriverCall& call = calls_.back();
    bench_.report(Judge(check, backend_.name, call.status,
                        "found " + Count(scanned_->devices.size(), "device"), call.timing));
    if (!call.status.ok() || bench_.interrupted()) return false;
  }
  return true;
}

// A driver may read only some of the host's processes in each scan. Others never report any.
void BackendTrial::ScanUntilProcessesAreKnown() {
  constexpr int kMostScans = 32;
  const auto in_doubt = [](const Device& device) {
    return !device.consumption_by_process && device.health.healthy() && !IsDisabled(device) &&
           device.partitions.empty() && WhyWhole(device).empty();
  };
  for (int scan = 0; scan < kMostScans && !bench_.interrupted(); ++scan) {
    if (std::ranges::none_of(scanned_->devices, in_doubt)) return;
    inventory_.ScanOnce();
  }
}

void BackendTrial::ReportFaults() {
  for (const Problem& problem : scanned_->problems) {
    bench_.report({"scan", "", kFailure, problem.text});
  }
  for (const Device& device : scanned_->devices) {
    if (IsDisabled(device)) {
      bench_.report({"scan", device.id.str(), kSkipped, "it is disabled by " + DisabledBy(device)});
      continue;
    }
    if (const absl::Status health = CheckHealthy(device.id); !health.ok()) {
      bench_.report(Judge("health", device.id.str(), health, ""));
    }
    if (calls_.back().unconfigured.contains(device.id)) {
      bench_.report({"scan", device.id.str(), kWarning,
                     "the daemon will reconfigure it; it is tested as it is now"});
    }
  }
}

void BackendTrial::RemoveEarlierTrials() {
  // A copy, since each removal changes the list.
  for (const Slice& slice : std::vector(bench_.use.stored.leftovers)) {
    const Snapshot now = snapshot();
    const absl::StatusOr<Snapshot::Found> found = now.Find(slice.device);
    if (slice.attributes.Has(kTrialMark) && found.ok() && CheckNotHeld(now, *found->device).ok()) {
      Remove(slice).IgnoreError();
    }
  }
}

void BackendTrial::TryModel(const std::string& model, const std::vector<DeviceId>& ids) {
  TryWhole(model, ids);

  std::vector<DeviceId> sliceable;
  std::string why_whole;
  for (const Device& device : scanned_->devices) {
    if (std::ranges::count(ids, device.id) == 0 || !device.health.healthy()) continue;
    why_whole = WhyWhole(device);
    if (why_whole.empty()) sliceable.push_back(device.id);
  }
  if (sliceable.empty()) {
    return bench_.report(
        {"slice", model, kSkipped, why_whole.empty() ? "no device is healthy" : why_whole});
  }
  const std::vector<DeviceId> idle = FindIdle(sliceable);
  if (idle.empty()) {
    return bench_.report({"slice", model, bench_.may_write() ? kFailure : kSkipped,
                          "no device is idle; drain the node, or free one device"});
  }

  // Cards of one model can be in different modes. One that takes partitions tests the most.
  const Snapshot now = snapshot();
  const auto partitioning = std::ranges::find_if(idle, [&](const DeviceId& id) {
    const absl::StatusOr<Extremes> plan = PlanExtremes(now, id);
    return plan.ok() && !plan->smallest.partition.empty();
  });
  const DeviceId& id = partitioning == idle.end() ? idle.front() : *partitioning;
  const absl::StatusOr<Extremes> plan = PlanExtremes(now, id);
  if (!plan.ok()) return bench_.report(Judge("slice", id.str(), plan.status(), ""));
  if (plan->smallest == plan->largest) {
    TrySlice(plan->smallest, Label("only", plan->smallest));
  } else if (TrySlice(plan->smallest, Label("smallest", plan->smallest))) {
    TrySlice(plan->largest, Label("largest", plan->largest));
  }
}

void BackendTrial::TryWhole(const std::string& model, const std::vector<DeviceId>& ids) {
  // What was checked, each with the number of devices that have it.
  std::map<std::string, size_t> passed;
  for (const Device& device : scanned_->devices) {
    // A card that is split may have no node of its own.
    if (std::ranges::count(ids, device.id) == 0 || !device.partitions.empty()) continue;
    const absl::StatusOr<std::string> needs = CheckContainer({}, {.whole = {device.id}});
    if (needs.ok()) {
      ++passed[*needs];
    } else {
      bench_.report(Judge("container", device.id.str(), needs.status(), ""));
    }
  }
  for (const auto& [needs, count] : passed) {
    bench_.report(
        {"container", model, kOk, StrCat(Count(count, "whole device"), ", each with ", needs)});
  }
}

std::vector<DeviceId> BackendTrial::FindIdle(const std::vector<DeviceId>& ids) {
  const Snapshot now = snapshot();
  std::vector<DeviceId> idle;
  for (const DeviceId& id : ids) {
    const absl::Status status = CheckIdle(now, *now.Find(id)->device);
    if (status.ok()) {
      idle.push_back(id);
    } else {
      bench_.report({"slice", id.str(), kSkipped, std::string(status.message())});
    }
  }
  return idle;
}

bool BackendTrial::TrySlice(const Slice& slice, const std::string& label) {
  // The scan after the previous slice may have found the device taken.
  if (bench_.interrupted() || FindIdle({slice.device}).empty()) return false;
  if (slice.partition.empty()) {
    TryContainer(slice, label);
    return true;
  }
  if (!bench_.may_write()) {
    bench_.report({"create", slice.device.str(), kSkipped,
                   StrCat("--write would make and remove ", slice.partition, " for ", label)});
    return true;
  }

  Slice marked = slice;
  marked.attributes.Set(kTrialMark, 1);
  const std::vector<Slice> before = bench_.use.stored.leftovers;
  std::vector<Slice> with_slice = before;
  with_slice.push_back(marked);
  if (!SaveLeftovers(std::move(with_slice)).ok()) return false;

  const absl::Status created = Create(marked, label);
  if (absl::IsAlreadyExists(created)) {  // It is somebody else's, and must stay.
    SaveLeftovers(before).IgnoreError();
    return false;
  }
  if (created.ok()) TryContainer(slice, label);
  if (!Remove(marked).ok()) return false;
  const absl::Status health = CheckHealthy(slice.device);
  if (!health.ok()) bench_.report(Judge("health", slice.device.str(), health, ""));
  return created.ok() && health.ok();
}

void BackendTrial::TryContainer(const Slice& slice, const std::string& label) {
  absl::StatusOr<std::string> needs = CheckContainer({.slices = {slice}}, {.slice = 0});
  // No container starts on a device that its partition has made unhealthy.
  if (const absl::Status health = CheckHealthy(slice.device); !health.ok()) needs = health;
  bench_.report(Judge("container", slice.device.str(), Annotate(needs.status(), label),
                      StrCat(label, ", with ", needs.value_or(""))));
}

absl::StatusOr<std::string> BackendTrial::CheckContainer(const Grant& grant,
                                                         ContainerRequest container) {
  container.cdi_names = {kSpecName};
  const Grant holding = {{.containers = {container}}, grant.slices};
  ASSIGN_OR_RETURN(const std::vector<Spec> specs, MakeSpecs(snapshot(), holding));
  const Spec& spec = specs.front();
  ASSIGN_OR_RETURN(std::string needs, CheckContainerNeeds(bench_.root, spec.edits));
  if (bench_.specs == nullptr) return needs;
  // This makes the files that the daemon itself gives a container, such as the limiter's.
  absl::Status written = bench_.specs->Write(spec, [] { return std::string(); });
  written.Update(bench_.specs->Remove(kSpecName));
  RETURN_IF_ERROR(written);
  return needs;
}

absl::Status BackendTrial::Create(const Slice& slice, const std::string& label) {
  calls_.clear();
  absl::Status created = inventory_.CreatePartition(backend_.name, slice);
  ReportChange("create", slice, created, StrCat("made ", slice.partition, " for ", label),
               "has " + slice.partition);
  return created;
}

absl::Status BackendTrial::Remove(const Slice& slice) {
  AwaitDriver(slice.device);
  calls_.clear();
  absl::Status removed = inventory_.DestroyPartition(backend_.name, slice);
  ReportChange("remove", slice, removed, "removed " + slice.partition,
               "is rid of " + slice.partition);
  if (!removed.ok()) {
    bench_.report(
        {"remove", slice.device.str(), kFailure,
         StrCat(slice.partition, " may be left; run `accelslice selftest --write` again, ",
                "or start the daemon, to remove it")});
    return removed;
  }
  std::vector<Slice> rest = bench_.use.stored.leftovers;
  std::erase(rest, slice);
  return SaveLeftovers(std::move(rest));
}

// The inventory makes the change and then scans, or does neither if the driver is not answering.
void BackendTrial::ReportChange(const char* check, const Slice& slice, const absl::Status& outcome,
                                std::string done, std::string seen) {
  const std::string& id = slice.device.str();
  if (calls_.empty()) {
    return bench_.report(Judge(check, id, Annotate(outcome, slice.partition), std::move(done)));
  }
  const DriverCall& change = calls_.front();
  bench_.report(
      Judge(check, id, Annotate(change.status, slice.partition), std::move(done), change.timing));
  if (!change.status.ok()) return;
  bench_.report(Judge("rescan", id, Annotate(outcome, slice.partition), std::move(seen),
                      calls_.back().timing));
}

void BackendTrial::AwaitDriver(const DeviceId& id) {
  const auto answers = [&] {
    const auto device = std::ranges::find(scanned_->devices, id, &Device::id);
    return device == scanned_->devices.end() || device->health.state != Health::State::kUnknown;
  };
  for (auto pause = std::chrono::milliseconds(500); !answers() && pause.count() <= 2000;
       pause *= 2) {
    bench_.clock.SleepFor(pause);
    inventory_.ScanOnce();
  }
}

absl::Status BackendTrial::CheckHealthy(const DeviceId& id) const {
  const auto device = std::ranges::find(scanned_->devices, id, &Device::id);
  if (device == scanned_->devices.end()) return absl::NotFoundError("it is no longer listed");
  if (device->health.healthy()) return absl::OkStatus();
  return absl::FailedPreconditionError(StrCat("the device at ", device->pci_address.ToString(),
                                              " is ", Name(device->health.state), ": ",
                                              device->health.reason));
}

absl::Status BackendTrial::SaveLeftovers(std::vector<Slice> leftovers) {
  Records records = bench_.use.stored;
  records.leftovers = std::move(leftovers);
  absl::Status saved = bench_.store->Save(records);
  if (saved.ok()) {
    bench_.use.stored = std::move(records);
  } else {
    bench_.report(Judge("state", "", saved, ""));
  }
  return saved;
}

}  // namespace accelslice::selftest
