// run-pod DIR RESOURCE COUNT: the stand-in kubelet, with its directories in DIR. It prints
// "serving", waits for a plugin to offer the resource, starts a pod that asks for that much and
// prints "running". The pod stays until a line of input comes.

#include <iostream>
#include <string>

#include "absl/strings/numbers.h"
#include "hal/status.h"
#include "tests/sim/kubelet/await.h"
#include "tests/sim/kubelet/kubelet.h"

namespace accelslice::sim {
namespace {

absl::Status RunPod(const std::string& directory, const std::string& resource, int count) {
  Kubelet kubelet({.device_plugin_dir = directory + "/plugins",
                   .pod_resources_socket = directory + "/pod-resources/kubelet.sock",
                   .cdi_dir = directory + "/cdi",
                   .cgroup_root = directory + "/cgroup"});
  RETURN_IF_ERROR(kubelet.Start());
  std::cout << "serving" << std::endl;
  RETURN_IF_ERROR(
      Await(resource, [&] { return kubelet.plugins().Allocatable()[resource] >= count; }));
  RETURN_IF_ERROR(kubelet.Run({"workload", {App("main", {{resource, count}})}}).status());
  std::cout << "running" << std::endl;
  std::cin.get();
  return absl::OkStatus();
}

}  // namespace
}  // namespace accelslice::sim

int main(int argc, char** argv) {
  int count = 0;
  if (argc != 4 || !absl::SimpleAtoi(argv[3], &count)) return 2;
  const absl::Status status = accelslice::sim::RunPod(argv[1], argv[2], count);
  if (status.ok()) return 0;
  std::cerr << "run-pod: " << status.message() << "\n";
  return 1;
}
