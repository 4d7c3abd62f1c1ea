// The real ledger, with its disk, hardware and specs in memory, where a test can break them.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "daemon/ledger/ledger.h"

namespace accelslice {

inline constexpr const char* kGpu = "amd.com/gpu";
inline constexpr const char* kToy = "example.com/toy";

// The first `cards` devices that the real backend finds in a simulated profile.
BackendDevices SimulatedDevices(const std::string& profile, size_t cards);
// 64 GiB devices "toy-0" and so on, whose slices are quarters that must be partitioned.
BackendDevices ToyDevices(int cards);

ContainerRequest Whole(const DeviceId& id);
ContainerRequest Sliced(int gib, std::optional<int> core_percent = {},
                        const std::string& resource = kGpu);
// Names the containers, and gives each sliced one a CDI name, and a slice unless it names one.
AllocationRequest PodOf(const std::string& name, std::vector<ContainerRequest> containers);
// A pod with one quarter of a toy device.
AllocationRequest ToyPod(const std::string& name);
// As PodOf, with all the slices on `device`, and a CDI name for whole devices too.
AllocationRequest ClaimOf(const std::string& name, const DeviceId& device,
                          std::vector<ContainerRequest> results);
// A claim of one quarter of the first toy device.
AllocationRequest ToyClaim(const std::string& name);

class Rig : public Store, public Hardware, public Specs {
 public:
  explicit Rig(std::vector<BackendDevices> hardware);

  Ledger& ledger() { return *ledger_; }
  // Replaces the ledger by one that knows only what was saved.
  void Restart();
  // Tells the ledger of changes to `backends`.
  void Scan();
  // As a change of the configuration does.
  void Give(const DeviceId& id, FrontEnd front_end);
  std::vector<Slice> SlicesOf(const std::string& pod);

  absl::Status Save(const Records& records) override;
  absl::Status CreatePartition(const std::string& backend, const Slice& slice) override;
  absl::Status DestroyPartition(const std::string& backend, const Slice& slice) override;
  absl::Status Write(const Spec& spec, absl::FunctionRef<std::string()> state) override;
  absl::Status Remove(const std::string& name) override;

  std::vector<BackendDevices> backends;
  std::map<std::string, ContainerEdits> specs;  // By CDI name.
  std::map<std::string, std::string> refusals;  // Of those specs that no container can use.
  absl::Status disk_error;
  absl::Status spec_error;
  // Returned by a CreatePartition, which happens all the same, and by a DestroyPartition, which
  // does not.
  absl::Status driver_error;

 private:
  Device& DeviceOf(const DeviceId& id);

  std::string saved_;
  std::unique_ptr<Ledger> ledger_;
};

}  // namespace accelslice
