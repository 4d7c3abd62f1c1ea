// The fixture of the integration tests, which see the daemon only as a kubelet and an operator do.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tests/integration/assertions.h"
#include "tests/sim/kubelet/node.h"
#include "tests/sim/kubelet/scratch_files.h"

namespace accelslice::sim {

inline constexpr char kGpu[] = "amd.com/gpu";
inline constexpr char kMemory[] = "amd.com/gpu-memory-gib";
inline constexpr char kCores[] = "amd.com/gpu-core-percent";

// A configuration with short delays, followed by `more`.
std::string QuickConfig(const std::string& more = "");

inline Limits Totals(int cards, int gib, int percent) {
  return {{kGpu, cards}, {kMemory, gib}, {kCores, percent}};
}
inline Limits Share(int gib, int percent) { return {{kMemory, gib}, {kCores, percent}}; }

// Pods with one container, "main".
inline Pod WholePod(std::string name, int cards = 1) {
  return {std::move(name), {App("main", {{kGpu, cards}})}};
}
inline Pod SlicePod(std::string name, int gib = 16, int percent = 25) {
  return {std::move(name), {App("main", Share(gib, percent))}};
}

std::string DeviceOf(const ContainerView& view);
// The compute units in the container's HSA_CU_MASK.
std::set<int> CusOf(const ContainerView& view);

class NodeTest : public testing::Test {
 protected:
  // An empty configuration stands for QuickConfig(). Create leaves the daemon unstarted.
  // Both replace an earlier node.
  void Create(NodeSpec spec);
  void Start(NodeSpec spec = {.profile = "mi210"});
  void TearDown() override;

  Node& node() { return *node_; }
  Kubelet& kubelet() { return node_->kubelet(); }
  Process& daemon() { return *node_->daemon(); }

  // Starts the pod, and returns its container "main".
  ContainerView RunPod(const Pod& pod) { return Must(kubelet().Run(pod)).at("main"); }

  Limits Allocatable() { return kubelet().plugins().Allocatable(); }
  api::Status Status() { return Must(node_->Status()); }
  api::Device Device(const std::string& id);
  // Those of status.problems, a line each.
  std::string Problems();
  // The names of the pods that hold a grant.
  std::set<std::string> PodsWithGrants();
  std::vector<std::string> CdiFiles();

 private:
  // Expects a clean exit of a daemon that still runs.
  void StopDaemon();

  std::unique_ptr<Node> node_;
};

}  // namespace accelslice::sim
