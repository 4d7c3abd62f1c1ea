// The device plugin's parts on the ledger's rig, without their gRPC server. The test plays the
// kubelet one step at a time, and moves the clock. A pod's UID is its name.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "daemon/base/problems.h"
#include "daemon/deviceplugin/device_list_publisher.h"
#include "daemon/deviceplugin/pre_start_handler.h"
#include "daemon/deviceplugin/stock/stock_mode.h"
#include "tests/sim/kubelet/checkpoint.h"
#include "tests/sim/kubelet/pod_cgroups.h"
#include "tests/sim/kubelet/rpc.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/pause_point.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {

inline constexpr const char* kGpuMemory = "amd.com/gpu-memory-gib";
inline constexpr const char* kGpuCores = "amd.com/gpu-core-percent";

// A pod whose one container asks for this much memory.
inline sim::Pod SlicedPod(const std::string& name, int gib) {
  return {name, {sim::App("main", {{kGpuMemory, gib}})}};
}
inline sim::Pod WholePod(const std::string& name) {
  return {name, {sim::App("main", {{kGpu, 1}})}};
}

class PluginRig : public ::testing::Test {
 protected:
  static constexpr const char* kCheckpoint = "/plugins/kubelet_internal_checkpoint";

  PluginRig();

  // The daemon finds this many 64 GiB cards, and lists them.
  void FindCards(size_t cards);
  // Runs the tasks that come due in this time.
  void RunFor(Duration duration);
  int Allocatable(const std::string& resource) { return lists_[resource].Allocatable(); }
  std::vector<std::string> HealthyIds(const std::string& resource);
  Ledger& ledger() { return rig_.ledger(); }
  bool HasGrant(const std::string& pod) { return ledger().snapshot()->GrantOf(pod) != nullptr; }

  // Allocates free ids to the pod and starts its sandbox, but writes no checkpoint.
  void Allocate(const sim::Pod& pod);
  void WriteCheckpoint();
  // Both of the above.
  void Admit(const sim::Pod& pod);
  // Records a pod that another plugin gave this card, under its PCI address.
  void Inherit(const std::string& pod, const Device& card);
  // Calls PreStartContainer for each of the pod's containers and resources, up to the first error.
  absl::Status Start(const std::string& pod);
  absl::Status AdmitAndStart(const sim::Pod& pod);
  void StopProcesses(const std::string& pod);
  void DropFromCheckpoint(const std::string& pod);

  // Called when the plugin repeats a list, which makes a real kubelet write its checkpoint.
  std::function<void()> on_resend_ = [] {};
  PausePoint listing_pods_;
  std::atomic<int> lists_of_pods_ = 0;

  const FileTree files_ = {};
  FakeClock clock_;
  Loop loop_{clock_};
  Rig rig_{{}};
  LiveConfig config_{{}};
  Problems problems_;
  UnplaceableRequests unplaceable_;
  StockMode mode_{unplaceable_};
  UnreadSpecs unread_{loop_};
  WaitingPods waiting_{clock_};
  Allocator allocator_{ledger(), config_, clock_};
  PodResolver resolver_{
      files_.Path("/plugins"), files_.Path("/pods.sock"), ledger(), allocator_, waiting_,
      [this] { on_resend_(); }};
  // The pods as a watch would show them.
  std::map<std::string, PodObject> objects_;
  PodQueue queue_{loop_, ledger(), mode_, resolver_, waiting_, [this] { return objects_; }};
  PreStartHandler pre_start_{ledger(), mode_,   allocator_, resolver_, queue_,
                             waiting_, unread_, config_,    clock_};
  DeviceListPublisher publisher_;

 private:
  std::vector<std::string> FreeIds(const std::string& resource, size_t count)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::vector<sim::PodDevicesEntry> EntriesOf(const std::string& pod);
  v1::ListPodResourcesResponse ListPods();

  DeviceLists lists_;
  const sim::PodCgroups cgroups_{files_.Path("/cgroup"), {}};
  Mutex mutex_;
  std::map<std::string, sim::Pod> pods_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::vector<sim::PodDevicesEntry>> entries_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<sim::KubeletServer> server_;
};

}  // namespace accelslice
