#include "daemon/kubelet/usage_meter.h"

#include <algorithm>
#include <set>
#include <vector>

#include "daemon/base/log.h"
#include "daemon/kubelet/claim_users.h"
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

struct Readings {
  std::vector<Consumption> consumers;  // A slice's processes, or its partition.
  Mebibytes cap;                       // Of all the slices that they may use on the device.
};
using Consumers = std::map<SliceUsages::key_type, Readings>;

// A slice that a container may use.
struct Access {
  std::string container;
  SliceUsages::key_type key;
  const Slice* slice = nullptr;
};
using AccessByPod = std::map<std::string, std::vector<Access>>;  // By UID.

AccessByPod FindAccess(const Snapshot& snapshot, const WatchedPods& watched_pods) {
  AccessByPod access;
  std::optional<PodsByUid> pods;
  for (const auto& [uid, grant] : snapshot.records->grants) {
    const AllocationRequest& request = grant->request;
    for (const ContainerRequest& part : request.containers) {
      if (!part.slice) continue;
      std::vector<ClaimUser> users = {{request.owner, part.name}};
      if (request.front_end == FrontEnd::kDra) {
        if (!pods) pods = watched_pods ? watched_pods() : PodsByUid();
        users = UsersOf(*pods, request.owner, part.name);
      }
      for (const auto& [pod, container] : users)
        access[pod.uid].push_back({container, {uid, *part.slice}, &grant->slices[*part.slice]});
    }
  }
  return access;
}

// Of what its pod has, that which a process can use on `device`.
std::vector<Access> AccessOfProcess(const HostRoot& root, int pid, const std::string& pod_uid,
                                    std::vector<Access> access, const DeviceId& device) {
  std::erase_if(access, [&](const Access& each) { return each.slice->device != device; });
  if (access.empty()) return access;
  if (std::ranges::count(access, access.front().key, &Access::key) == std::ssize(access))
    return {access.front()};
  const std::optional<std::string> name = ContainerOfProcess(root, pid, pod_uid);
  std::erase_if(access, [&](const Access& each) { return each.container != name; });
  return access;
}

absl::Status AddProcesses(const HostRoot& root, const AccessByPod& pods, const Device& device,
                          Consumers& consumers) {
  if (!device.consumption_by_process || device.consumption_by_process->empty())
    return absl::OkStatus();
  if (!root.Exists("/proc")) {
    return absl::NotFoundError(
        absl::StrCat("there is no ", root.Path("/proc"), "; mount the host's /proc there"));
  }
  for (const auto& [pid, consumption] : *device.consumption_by_process) {
    const std::optional<std::string> uid = PodOfProcess(root, pid);
    if (!uid || !pods.contains(*uid)) continue;
    const std::vector<Access> access = AccessOfProcess(root, pid, *uid, pods.at(*uid), device.id);
    if (access.empty()) continue;
    Mebibytes cap;
    for (const Access& each : access) cap += each.slice->memory;
    Readings& readings = consumers[access.front().key];
    readings.consumers.push_back(consumption);
    readings.cap = std::max(readings.cap, cap);
  }
  return absl::OkStatus();
}

absl::Status FindConsumers(const HostRoot& root, const Snapshot& snapshot, const AccessByPod& pods,
                           Consumers& consumers) {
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
      if (reading != readings.end()) partitions[{uid, i}] = {{reading->second}, slice.memory};
    }
  }
  absl::Status first_failure;
  for (const Device* device : sliced)
    first_failure.Update(AddProcesses(root, pods, *device, consumers));
  for (auto& [key, reading] : partitions) consumers[key] = std::move(reading);
  return first_failure;
}

std::string DescribeHolder(const AllocationRequest& request, size_t slice) {
  const auto owner = std::find_if(request.containers.rbegin(), request.containers.rend(),
                                  [&](const auto& each) { return each.slice == slice; });
  return absl::StrCat(request.front_end == FrontEnd::kDra ? "request " : "container ", owner->name,
                      " of ", request.OwnerKind(), " ", request.owner.Describe());
}

SliceUsage Sum(const Readings& readings, const Grant& grant, size_t index) {
  const Slice& slice = grant.slices[index];
  SliceUsage usage;
  auto& [memory, utilization] = usage.measured;
  Mebibytes allowed(readings.cap.count() * (100 + kOverheadPercent) / 100);
  for (const Consumption& consumer : readings.consumers) {
    if (consumer.memory_used) {
      memory = memory.value_or(Mebibytes()) + *consumer.memory_used;
      allowed += std::min(*consumer.memory_used, kOverheadOfProcess);
    }
    if (consumer.utilization_percent)
      utilization = std::min(utilization.value_or(0) + *consumer.utilization_percent, 100.0);
  }
  if (memory > allowed && slice.memory_enforcement != Enforcement::kHardware) {
    usage.overrun = absl::StrCat(DescribeHolder(grant.request, index), " uses ", memory->count(),
                                 " MiB of ", slice.device.str(), ", above its cap of ",
                                 readings.cap.count(), " MiB; other pods there may run out");
  }
  return usage;
}

}  // namespace

UsageMeter::UsageMeter(Loop& loop, const Ledger& ledger, WatchedPods watched_pods, HostRoot root,
                       Problems& problems)
    : ledger_(ledger),
      watched_pods_(std::move(watched_pods)),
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
  problems_.Report(
      kTaskName, FindConsumers(root_, *snapshot, FindAccess(*snapshot, watched_pods_), consumers));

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
