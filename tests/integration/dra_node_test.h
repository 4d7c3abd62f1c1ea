// The fixture of DRA's integration tests. It plays the scheduler and the controllers, and drives
// the stand-in kubelet through a pod's life.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "tests/integration/node_test.h"
#include "tests/sim/kubelet/dra_manager.h"
#include "tests/unit/file_tree.h"

namespace accelslice::sim {

// One request of a claim, with the id of the device that the scheduler is to choose for it.
struct Ask {
  std::string device;
  int gib = 0;  // Zero for none.
  int percent = 0;
  std::string request = "gpu";
};

class DraNodeTest : public NodeTest {
 protected:
  using Json = nlohmann::json;

  // CreateDra leaves the daemon unstarted.
  void CreateDra(const std::string& profile = "mi210", const std::string& config = "api: dra");
  void StartDra(const std::string& profile = "mi210", const std::string& config = "api: dra");
  void TearDown() override;

  DraManager& dra() { return *dra_; }
  std::string Card(int index) { return Status().devices(index).id(); }
  std::string RegistryDir();

  // Creates the claim, or allocates it anew, from the pool as it is published.
  void Allocate(const std::string& claim, const std::vector<Ask>& asks);
  // Reserves the claims for a new pod whose one container has `uses`, and binds it.
  void Bind(const std::string& pod, const std::vector<ClaimUse>& uses);
  absl::Status Prepare(const std::string& pod, Duration timeout = std::chrono::seconds(45));
  // Prepares the pod's claims, and starts its container.
  absl::StatusOr<ContainerView> StartPod(const std::string& pod);
  absl::StatusOr<ContainerView> RestartContainer(const std::string& pod);
  // All of the above, for a claim of the pod's name.
  ContainerView RunClaim(const std::string& pod, const std::vector<Ask>& asks);

  void EndProcesses(const std::string& pod);
  // Removes the pod and the claim of its name from the API server, and tells nobody.
  void ForceDelete(const std::string& pod);
  // Ends the pod's processes, unprepares its claims and removes it.
  void Delete(const std::string& pod);

  // The ids of the devices that a scheduler would find. None if the pool is incomplete.
  std::set<std::string> Published();
  std::set<std::string> ClaimsWithGrants();
  int CountCalls(const std::string& call);

  ControlPlane api_;

 private:
  struct BoundPod {
    std::string uid;
    std::vector<ClaimUse> uses;
    std::map<std::string, std::string> claims;  // UIDs by name.
  };

  std::vector<Json> PoolEntries();
  // Null while the pool has nothing for it.
  Json ResultOf(const Ask& ask);
  void SetPopulated(const std::string& pod, bool populated);

  FileTree files_;
  std::optional<DraManager> dra_;
  std::map<std::string, BoundPod> pods_;
  std::set<std::string> taken_partitions_;
  int shares_ = 0;
};

}  // namespace accelslice::sim
