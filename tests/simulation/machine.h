// The real ledger on a disk, hardware and specs in memory. Each change that the ledger makes to
// them may fail or kill it, before or after the change takes effect.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "daemon/ledger/ledger.h"
#include "daemon/ledger/split_records.h"
#include "tests/simulation/vendor.h"

namespace accelslice::sim {

template <typename... Pieces>
void Require(bool holds, const Pieces&... breach) {
  if (!holds) throw std::runtime_error(absl::StrCat(breach...));
}

// Gives the same numbers with every standard library.
class Dice {
 public:
  explicit Dice(uint32_t seed) : random_(seed) {}
  int Below(size_t limit) { return static_cast<int>(random_() % limit); }
  bool OneIn(size_t odds) { return Below(odds) == 0; }
  auto& Among(auto& range) { return *std::next(range.begin(), Below(range.size())); }
  Request AnyRequest(const Device& device);

 private:
  std::mt19937 random_;
};

// No device may have grants or leftovers of both front ends.
void RequireOneFrontEndEach(const Records& records, const char* where);

// How often each thing happened.
using Tally = std::map<std::string, int64_t>;

inline constexpr int kOperationsPerSeed = 1000;

// Two of them. If they are of one backend, a Machine has only the second.
std::vector<Vendor*> ChooseVendors(uint32_t seed, std::span<const std::unique_ptr<Vendor>> vendors,
                                   Dice& dice);

class Machine : private Store, private Hardware, private Specs {
 public:
  struct WrittenSpec {
    std::shared_ptr<const Grant> grant;
    ContainerEdits edits;
    bool usable = true;
  };

  Machine(const std::vector<Vendor*>& vendors, Dice& dice, Tally& tally);

  // Prepares for calls from several threads. From now on no fault kills the ledger.
  void ShareBetweenThreads() { shared_ = true; }
  // Such a thread holds this while it uses the machine, its dice or its tally, but not while it
  // calls the ledger.
  std::unique_lock<std::mutex> Lock();

  Ledger& ledger() { return *ledger_; }
  bool dead() const { return dead_; }
  const std::map<std::string, WrittenSpec>& specs() const { return specs_; }  // By CDI name.
  // The partitions that an administrator has made.
  const std::vector<Slice>& foreign() const { return foreign_; }
  const std::map<std::string, BackendDevices>& backends() const { return backends_; }
  Device& DeviceOf(const DeviceId& id);
  Device& AnyDevice() { return dice_.Among(dice_.Among(backends_).second.devices); }
  std::string NewName();
  FrontEnd ConfiguredFor(const Device& device) const {
    return backends_.at(device.backend).FrontEndOf(device.id);
  }
  // A new pod's or claim's, of any shape. It mostly keeps to the devices of its own front end.
  AllocationRequest NewRequest();

  // One change in `odds` goes wrong; none if that is 0.
  void SetFaultOdds(int odds) { fault_odds_ = odds; }
  // Starts a ledger from the disk and the specs. It has seen no hardware yet.
  void Restart();
  // Wipes the specs and the partitions, and restarts.
  void Reboot();
  void ScanAll();
  // Mostly for the better.
  void ChangeHealth(Device& device);
  void SetVanished(const Device& device, bool vanished);
  // Gives it to the other front end.
  void Move(const Device& device);

  // An administrator partitions in room that is free, or destroys such a partition.
  void PartitionByHand(const Device& device);
  void DestroyByHand();

 private:
  absl::Status Save(const Records& records) override;
  absl::Status CreatePartition(const std::string& backend, const Slice& slice) override;
  absl::Status DestroyPartition(const std::string& backend, const Slice& slice) override;
  absl::Status Write(const Spec& spec, absl::FunctionRef<std::string()> state) override;
  absl::Status Remove(const std::string& name) override;

  absl::Status Attempt(const char* call, const std::function<void()>& effect);
  void Scan(const std::string& backend);
  Records Load();
  void PlanByHand(const DeviceUsage& usage, const std::string& other_than);
  void RequireStored(const Slice& slice) const;

  Dice& dice_;
  Tally& tally_;
  std::mutex mutex_;
  bool shared_ = false;
  int names_ = 0;
  int fault_odds_ = 0;
  bool dead_ = false;
  std::map<std::string, Vendor*> vendors_;
  std::map<std::string, BackendDevices> backends_;
  std::vector<Slice> foreign_;
  std::map<std::string, WrittenSpec> specs_;
  Records stored_;
  Records loaded_;
  SplitRecords parts_;
  std::unique_ptr<Ledger> ledger_;
};

}  // namespace accelslice::sim
