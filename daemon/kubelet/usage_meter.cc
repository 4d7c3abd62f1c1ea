#include "daemon/kubelet/usage_meter.h"

#include <algorithm>
#include <set>
#include <span>
#include <vector>

#include "daemon/base/log.h"
#include "daemon/kubelet/host_processes.h"

namespace accelslice {
namespace {

constexpr char kTaskName[] = "measuring the use of slices";
// Lets one run cover the scans of all backends.
constexpr auto kWakeDelay = std::chrono::milliseconds(100);

// A driver counts what the limiter does not. Each process has its context, kernel code and scratch
// memory. In proportion to the cap, allocations are rounded up by a tenth, and a queue may keep an
// eighth as scratch between kernels.
constexpr Mebibytes kOverheadOfProcess = Mebibytes::FromGib(1);
constexpr int kOverheadPercent = 25;

// The readings of each slice's processes, or the one of its partition.
using Consumers = std::map<SliceUsages::key_type, std::vector<Consumption>>;

// The slice that a process of the grant's pod uses on `device`.
std::optional<size_t> SliceOfProcess(const HostRoot& root, int pid, const Grant& grant,
                                     const DeviceId& device) {
  const std::vector<Slice>& slices = grant.slices;
  const auto count = std::ranges::count(slices, device, &Slice::device);
  if (count == 0) return std::nullopt;
  if (count == 1) return std::ranges::find(slices, device, &Slice::device) - slices.begin();

  const std::optional<std::string> name = ContainerOfProcess(root, pid, grant.request.owner.uid);
  for (const ContainerRequest& container : grant.request.containers) {
    if (container.name == name && container.slice && slices[*container.slice].device == device)
      return container.slice;
  }
  return std::nullopt;
}

absl::Status AddProcesses(const HostRoot& root, const Snapshot& snapshot, const Device& device,
                          Consumers& consumers) {
  if (!device.consumption_by_process || device.consumption_by_process->empty())
    return absl::OkStatus();
  if (!root.Exists("/proc")) {
    return absl::NotFoundError(
        absl::StrCat("there is no ", root.Path("/proc"), "; mount the host's /proc there"));
  }
  for (const auto& [pid, consumption] : *device.consumption_by_process) {
    const std::optional<std::string> uid = PodOfProcess(root, pid);
    const Grant* grant = uid ? snapshot.GrantOf(*uid) : nullptr;
    if (grant == nullptr) continue;
    if (const std::optional<size_t> slice = SliceOfProcess(root, pid, *grant, device.id))
      consumers[{*uid, *slice}].push_back(consumption);
  }
  return absl::OkStatus();
}

absl::Status FindConsumers(const HostRoot& root, const Snapshot& snapshot, Consumers& consumers) {
  std::set<const Device*> sliced;
  Consumers partitions;
  for (const auto& [uid, grant] : snapshot.records->grants) {
    for (size_t i = 0; i < grant->slices.size(); ++i) {
      const Slice& slice = grant->slices[i];
      const absl::StatusOr<Snapshot::Found> found = snapshot.Find(slice.device);
      // What is known of such a device may date from an earlier scan.
      if (!found.ok() || found->device->health.state == Health::State::kUnknown ||
          !snapshot.CheckNotVanished(slice.device).ok()) {
        continue;
      }
      sliced.insert(found->device);
      const auto& readings = found->device->consumption_by_partition;
      const auto reading = readings.find(found->planner->MeasuredPartition(slice));
      if (reading != readings.end()) partitions[{uid, i}] = {reading->second};
    }
  }
  absl::Status first_failure;
  for (const Device* device : sliced)
    first_failure.Update(AddProcesses(root, snapshot, *device, consumers));
  for (auto& [key, reading] : partitions) consumers[key] = std::move(reading);
  return first_failure;
}

SliceUsage Sum(std::span<const Consumption> consumers, const Grant& grant, size_t index) {
  const Slice& slice = grant.slices[index];
  SliceUsage usage;
  auto& [memory, utilization] = usage.measured;
  Mebibytes allowed(slice.memory.count() * (100 + kOverheadPercent) / 100);
  for (const Consumption& consumer : consumers) {
    if (consumer.memory_used) {
      memory = memory.value_or(Mebibytes()) + *consumer.memory_used;
      allowed += std::min(*consumer.memory_used, kOverheadOfProcess);
    }
    if (consumer.utilization_percent)
      utilization = std::min(utilization.value_or(0) + *consumer.utilization_percent, 100.0);
  }
  if (memory > allowed && slice.memory_enforcement != Enforcement::kHardware) {
    const auto& containers = grant.request.containers;
    const auto owner = std::find_if(containers.rbegin(), containers.rend(),
                                    [&](const auto& each) { return each.slice == index; });
    usage.overrun = absl::StrCat("container ", owner->name, " of pod ",
                                 grant.request.owner.Describe(), " uses ", memory->count(),
                                 " MiB of ", slice.device.str(), ", above its cap of ",
                                 slice.memory.count(), " MiB; other pods there may run out");
  }
  return usage;
}

}  // namespace

UsageMeter::UsageMeter(Loop& loop, const Ledger& ledger, HostRoot root, Problems& problems)
    : ledger_(ledger),
      root_(std::move(root)),
      problems_(problems),
      task_(loop.Add({.name = kTaskName, .may_block = true, .wake_delay = kWakeDelay},
                     std::bind_front(&UsageMeter::RunOnce, this))) {}

void UsageMeter::Wake() { task_.Wake(); }

SliceUsages UsageMeter::usages() const {
  const MutexLock lock(mutex_);
  return usages_;
}

TimePoint UsageMeter::RunOnce(TimePoint /*now*/) {
  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  Consumers consumers;
  problems_.Report(kTaskName, FindConsumers(root_, *snapshot, consumers));

  SliceUsages before = usages();
  SliceUsages measured;
  for (const auto& [key, readings] : consumers) {
    const SliceUsage& usage = measured[key] =
        Sum(readings, *snapshot->GrantOf(key.first), key.second);
    if (!usage.overrun.empty() && before[key].overrun.empty())
      Log(LogLevel::kWarning, usage.overrun);
  }
  const MutexLock lock(mutex_);
  usages_ = std::move(measured);
  return kNever;
}

}  // namespace accelslice
