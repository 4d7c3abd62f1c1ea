// A node that serves DRA from simulated hardware, and a scheduler that knows only its pool.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "daemon/config/config.h"
#include "daemon/dra/resource_pool.h"
#include "tests/sim/hardware/kernel.h"
#include "tests/unit/file_tree.h"

namespace accelslice::sim {

inline constexpr DraFeatures kAllGates = {true, true};
inline constexpr int64_t kMib = int64_t{1} << 20;
inline constexpr int64_t kGib = kMib << 10;

inline Quantities Amounts(int64_t gib, int64_t cores) {
  return {{"memory", gib * kGib}, {"cores", cores}};
}

// The real driver, planner and placement, without the ledger's files.
class PoolNode {
 public:
  // The profile's first `devices` devices are given to DRA. `settings` is the backend's entry in
  // the configuration, without its braces.
  PoolNode(const std::string& profile, const std::string& backend, size_t devices = 2,
           const std::string& settings = "");
  // For devices that have no simulator. Their partitions are planned but never made.
  PoolNode(const std::string& backend, std::vector<Device> devices);

  void Configure(const std::string& settings);
  // What an administrator would make for `request` on the first device.
  void AddForeignPartition(const Request& request);
  // From now on partitions are planned but not made, which saves a scan for each.
  void DetachDriver();
  void Cordon(const DeviceId& id);

  const Snapshot& snapshot() const { return snapshot_; }
  const std::vector<Device>& devices() const { return snapshot_.backends.begin()->second->devices; }
  const Planner& planner() const { return *backend_.planner; }
  std::vector<SliceContent> Pool(DraFeatures features = kAllGates) const {
    return MakeResourcePool(snapshot_, features);
  }

  absl::StatusOr<Grant> Prepare(const std::string& claim,
                                const std::vector<AllocationResult>& results);
  void Unprepare(const std::string& claim);

 private:
  void Scan();

  const FileTree hardware_;
  std::unique_ptr<Kernel> kernel_;
  Backend backend_;
  Config config_;
  size_t given_;
  std::unique_ptr<Driver> driver_;
  std::vector<Device> unsimulated_;
  Records records_;
  Snapshot snapshot_;
};

// The rules of Kubernetes' allocator for one device of one request.
class ModelScheduler {
 public:
  explicit ModelScheduler(const std::vector<SliceContent>& pool);

  // Every allocation that the rules allow now. The real scheduler takes the first.
  std::vector<AllocationResult> Feasible(const Quantities& requested) const;
  void Allocate(const AllocationResult& result) { Book(result, 1); }
  void Deallocate(const AllocationResult& result) { Book(result, -1); }
  // Allocates the first, if there is one.
  std::optional<AllocationResult> FirstFit(const Quantities& requested);

  const ResourceDevice& Entry(const std::string& name) const;

 private:
  struct Booked {
    ResourceDevice device;
    int allocations = 0;
    Quantities consumed;
  };

  std::optional<Quantities> Consumption(const Booked& entry, const Quantities& requested) const;
  void Book(const AllocationResult& result, int sign);

  std::vector<Booked> entries_;
  CounterSets free_counters_;
};

// What the API server would refuse in the pool's slices, or the scheduler in the pool.
std::vector<std::string> ApiViolations(const std::vector<SliceContent>& pool);

}  // namespace accelslice::sim
