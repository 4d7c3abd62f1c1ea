#include "tests/integration/pool_rig.h"

#include <algorithm>
#include <set>

#include "backends/backends.h"
#include "daemon/inventory/configured_devices.h"
#include "daemon/ledger/placement.h"
#include "hal/status.h"
#include "tests/integration/assertions.h"
#include "tests/sim/hardware/simulator.h"

namespace accelslice::sim {
namespace {

Backend BackendNamed(const std::string& name) {
  const auto all = AllBackends();
  return *std::ranges::find(all, name, &Backend::name);
}

bool IsDnsLabel(const std::string& name) {
  return !name.empty() && name.size() <= 63 && name.front() != '-' && name.back() != '-' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
}

bool IsValid(const DeviceCapacity& capacity) {
  const auto& [default_amount, min, step] = *capacity.request_policy;
  return min >= 0 && min <= capacity.value && default_amount >= min &&
         (step == 0 || (min + step <= capacity.value && (default_amount - min) % step == 0));
}

}  // namespace

PoolNode::PoolNode(const std::string& profile, const std::string& backend, size_t devices,
                   const std::string& settings)
    : backend_(BackendNamed(backend)), given_(devices) {
  Must(Create(profile, hardware_.Path()));
  kernel_ = Must(Kernel::Start(hardware_.Path()));
  Configure(settings);
}

PoolNode::PoolNode(const std::string& backend, std::vector<Device> devices)
    : backend_(BackendNamed(backend)), given_(devices.size()), unsimulated_(std::move(devices)) {
  Scan();
}

void PoolNode::Configure(const std::string& settings) {
  const std::string entry =
      absl::StrCat("{enabled: true", settings.empty() ? "" : ", ", settings, "}");
  config_ = Must(ParseConfig(
      absl::StrCat("version: 1\nbackends: {", backend_.name, ": ", entry, "}"), AllBackends()));
  driver_.reset();
  driver_ = backend_.make_driver(hardware_.root(), config_.ForBackend(backend_.name).settings);
  Scan();
}

void PoolNode::Scan() {
  auto scanned = std::make_shared<BackendDevices>(BackendDevices{backend_.name, &planner()});
  scanned->devices = driver_ != nullptr ? Must(driver_->Scan()).devices : unsimulated_;
  ApplyDeviceSettings(config_, backend_, *scanned);
  for (size_t i = 0; i < given_; ++i) scanned->given_to_dra.insert(scanned->devices.at(i).id);
  snapshot_.backends[backend_.name] = std::move(scanned);
}

void PoolNode::AddForeignPartition(const Request& request) {
  const Device& device = devices().front();
  const Slice slice = Must(planner().Plan(request, {&device}, {}));
  if (!slice.partition.empty()) Must(driver_->CreatePartition(device, slice));
  Scan();
  for (const auto& [path, vdcu] : Must(planner().SliceEdits(devices().front(), slice)).files) {
    hardware_.Write("/etc/vdev/vdev0.conf", vdcu);
  }
  Scan();
}

void PoolNode::DetachDriver() {
  unsimulated_ = Must(driver_->Scan()).devices;
  driver_.reset();
}

void PoolNode::Cordon(const DeviceId& id) {
  records_.cordons[id] = "by the test";
  snapshot_.records = std::make_shared<Records>(records_);
}

absl::StatusOr<Grant> PoolNode::Prepare(const std::string& claim,
                                        const std::vector<AllocationResult>& results) {
  ASSIGN_OR_RETURN(const AllocationRequest request, ReadAllocation(snapshot_, {{claim}, results}));
  ASSIGN_OR_RETURN(const Grant grant, Place(snapshot_, request));
  records_.grants[claim] = std::make_shared<Grant>(grant);
  snapshot_.records = std::make_shared<Records>(records_);
  if (driver_ == nullptr) return grant;
  for (const Slice& slice : grant.slices) {
    const Device& device = *Must(snapshot_.Find(slice.device)).device;
    if (!slice.partition.empty() && !device.partitions.contains(slice.partition)) {
      RETURN_IF_ERROR(driver_->CreatePartition(device, slice));
      Scan();
    }
    RETURN_IF_ERROR(
        planner().SliceEdits(*Must(snapshot_.Find(slice.device)).device, slice).status());
  }
  return grant;
}

void PoolNode::Unprepare(const std::string& claim) {
  const std::shared_ptr<const Grant> grant = records_.grants.extract(claim).mapped();
  snapshot_.records = std::make_shared<Records>(records_);
  for (const Slice& slice : grant->slices) {
    if (driver_ == nullptr || slice.partition.empty()) continue;
    NodeState node_state(snapshot_);
    const DeviceUsage& usage = *node_state.Find(slice.device)->usage;
    if (std::ranges::count(usage.ForeignPartitions(), slice.partition) == 0) continue;
    Must(driver_->DestroyPartition(*usage.device, slice));
    Scan();
  }
}

ModelScheduler::ModelScheduler(const std::vector<SliceContent>& pool) {
  for (const SliceContent& slice : pool) {
    for (const ResourceDevice& device : slice.devices) entries_.push_back({device});
    free_counters_.insert(slice.shared_counters.begin(), slice.shared_counters.end());
  }
}

std::optional<Quantities> ModelScheduler::Consumption(const Booked& entry,
                                                      const Quantities& requested) const {
  if (entry.allocations > 0 && !entry.device.allow_multiple_allocations) return std::nullopt;
  for (const auto& [name, amount] : requested) {
    if (!entry.device.capacity.contains(name)) return std::nullopt;
  }
  Quantities consumption;
  for (const auto& [name, capacity] : entry.device.capacity) {
    const std::optional<CapacityRequestPolicy>& policy = capacity.request_policy;
    int64_t amount = policy ? policy->default_amount : capacity.value;
    if (requested.contains(name)) {
      amount = std::max(requested.at(name), policy ? policy->min : 0);
      if (policy && policy->step > 0)
        amount += (policy->step - (amount - policy->min) % policy->step) % policy->step;
    }
    const int64_t before = entry.consumed.contains(name) ? entry.consumed.at(name) : 0;
    if (before + amount > capacity.value) return std::nullopt;
    if (entry.device.allow_multiple_allocations) consumption[name] = amount;
  }
  if (entry.allocations > 0) return consumption;
  for (const auto& [set, counters] : entry.device.consumes_counters) {
    for (const auto& [name, amount] : counters) {
      if (amount > free_counters_.at(set).at(name)) return std::nullopt;
    }
  }
  return consumption;
}

std::vector<AllocationResult> ModelScheduler::Feasible(const Quantities& requested) const {
  std::vector<AllocationResult> results;
  for (const Booked& entry : entries_) {
    if (const std::optional<Quantities> consumed = Consumption(entry, requested)) {
      results.push_back({.request = "main",
                         .device = entry.device.name,
                         .requested = requested,
                         .consumed = *consumed});
    }
  }
  return results;
}

std::optional<AllocationResult> ModelScheduler::FirstFit(const Quantities& requested) {
  const std::vector<AllocationResult> feasible = Feasible(requested);
  if (feasible.empty()) return std::nullopt;
  Allocate(feasible.front());
  return feasible.front();
}

const ResourceDevice& ModelScheduler::Entry(const std::string& name) const {
  return std::ranges::find_if(entries_, [&](const Booked& it) { return it.device.name == name; })
      ->device;
}

// An entry takes its counters once, however many shares it has.
void ModelScheduler::Book(const AllocationResult& result, int sign) {
  Booked& entry = *std::ranges::find_if(
      entries_, [&](const Booked& it) { return it.device.name == result.device; });
  for (const auto& [name, amount] : result.consumed) entry.consumed[name] += sign * amount;
  const bool was_free = entry.allocations == 0;
  entry.allocations += sign;
  if (!was_free && entry.allocations > 0) return;
  for (const auto& [set, counters] : entry.device.consumes_counters) {
    for (const auto& [name, amount] : counters) free_counters_.at(set).at(name) -= sign * amount;
  }
}

std::vector<std::string> ApiViolations(const std::vector<SliceContent>& pool) {
  std::vector<std::string> violations;
  const auto require = [&](bool holds, const std::string& subject, const char* rule) {
    if (!holds) violations.push_back(absl::StrCat(subject, ": ", rule));
  };
  CounterSets sets;
  for (const SliceContent& slice : pool) {
    require(slice.devices.empty() != slice.shared_counters.empty(), "a slice",
            "devices or counters");
    require(slice.devices.size() <= 64 && slice.shared_counters.size() <= 8, "a slice", "size");
    for (const auto& [name, counters] : slice.shared_counters) {
      require(IsDnsLabel(name) && sets.emplace(name, counters).second, name, "a unique label");
      require(!counters.empty() && counters.size() <= 32, name, "1 to 32 counters");
      for (const auto& [counter, value] : counters)
        require(IsDnsLabel(counter) && value >= 0, counter, "a counter");
    }
  }
  std::set<std::string> names;
  for (const SliceContent& slice : pool) {
    for (const ResourceDevice& device : slice.devices) {
      const std::string& name = device.name;
      require(IsDnsLabel(name) && names.insert(name).second, name, "a unique label");
      require(device.attributes.size() + device.capacity.size() <= 32, name, "32 attributes");
      for (const auto& [key, value] : device.attributes) {
        const std::string* text = std::get_if<std::string>(&value);
        require(text == nullptr || text->size() <= 64, name, "strings of 64 bytes");
      }
      for (const auto& [key, capacity] : device.capacity) {
        require(
            !capacity.request_policy || (device.allow_multiple_allocations && IsValid(capacity)),
            name, "a valid policy");
      }
      for (const auto& [set, counters] : device.consumes_counters) {
        require(!counters.empty(), name, "some counters");
        for (const auto& [counter, amount] : counters)
          require(sets[set].contains(counter), name, "known counters");
      }
    }
  }
  return violations;
}

}  // namespace accelslice::sim
