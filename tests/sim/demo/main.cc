// accelslice-demo: the real daemon serves a few pods on a simulated node. It needs no cluster, no
// accelerator and no root.
#include <csignal>
#include <cstdio>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "hal/status.h"
#include "tests/sim/kubelet/node.h"

namespace accelslice::sim {
namespace {

constexpr char kProfile[] = "mi210";
constexpr char kUsage[] =
    "Usage: accelslice-demo [--keep]\n"
    "Runs accelslice on a simulated node and places a few pods.\n"
    "  --keep  keep the daemon running until Ctrl-C\n";

// For each resource that the node offers: a whole device, and slices where its devices allow them.
std::vector<Pod> ChoosePods(const api::Status& status) {
  std::map<std::string, api::Device> examples;
  for (const api::Device& device : status.devices()) examples.emplace(device.resource(), device);

  std::vector<Pod> pods;
  for (const auto& [resource, device] : examples) {
    const std::string suffix = examples.size() > 1 ? "-" + device.backend() : "";
    const std::string memory = resource + "-memory-gib";
    const std::string cores = resource + "-core-percent";
    const int quarter = device.nominal_memory_gib() / 4;
    pods.push_back({"training" + suffix, {App("main", {{resource, 1}})}});
    if (device.free_memory_gib() == 0) continue;
    pods.push_back({"inference" + suffix, {App("main", {{memory, quarter}, {cores, 50}})}});
    pods.push_back({"embeddings" + suffix, {App("main", {{memory, 2 * quarter}, {cores, 25}})}});
    pods.push_back({"notebook" + suffix, {App("main", {{memory, quarter}})}});
  }
  return pods;
}

void PrintContainer(const Pod& pod, const Container& container, const ContainerView& view) {
  absl::PrintF("\nPod %s asks for %s, and gets:\n", pod.name,
               absl::StrJoin(container.limits, ", ", absl::PairFormatter(": ")));
  for (const auto& [path, host_path] : view.nodes) absl::PrintF("  device  %s\n", path);
  for (const auto& [path, host_path] : view.mounts) absl::PrintF("  mount   %s\n", path);
  for (const auto& [name, value] : view.env) absl::PrintF("  env     %s=%s\n", name, value);
}

absl::Status PlacePods(Node& node) {
  ASSIGN_OR_RETURN(const api::Status status, node.Status());
  if (status.devices().empty()) return absl::NotFoundError("the daemon found no device");
  absl::PrintF("\nThe node offers:\n");
  for (const auto& [resource, count] : node.kubelet().plugins().Allocatable()) {
    absl::PrintF("  %-36s %5d\n", resource, count);
  }
  for (const Pod& pod : ChoosePods(status)) {
    ASSIGN_OR_RETURN(const PodView view, Annotate(node.kubelet().Run(pod), "pod " + pod.name));
    for (const Container& container : pod.containers) {
      PrintContainer(pod, container, view.at(container.name));
    }
  }
  return absl::OkStatus();
}

absl::Status RunDemo(bool keep) {
  // Blocked before any thread starts, so that Ctrl-C never cuts the clean-up short.
  sigset_t endings;
  sigemptyset(&endings);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) sigaddset(&endings, signal);
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);

  absl::PrintF("Starting accelslice on a simulated %s node, under a stand-in kubelet.\n", kProfile);
  ASSIGN_OR_RETURN(const std::unique_ptr<Node> node, Node::Start({.profile = kProfile}));
  RETURN_IF_ERROR(PlacePods(*node));

  ASSIGN_OR_RETURN(const CommandResult table, node->Command({"status"}));
  if (table.exit_status != 0) return absl::InternalError("accelslice status failed: " + table.log);
  absl::PrintF("\n$ accelslice status\n%s\n", table.output);

  if (keep) {
    absl::PrintF("The daemon is running. Look at %s/v1/status, and press Ctrl-C to end it.\n",
                 node->Url());
    std::fflush(stdout);
    int received = 0;
    sigwait(&endings, &received);
  } else {
    absl::PrintF("`make demo KEEP=1` keeps the daemon running, to look at its endpoint.\n");
  }

  ASSIGN_OR_RETURN(const int exit_status, node->daemon()->Stop(SIGTERM));
  if (exit_status == 0) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("the daemon ended with status ", exit_status, ":\n", node->daemon()->Log()));
}

}  // namespace
}  // namespace accelslice::sim

int main(int argc, char** argv) {
  bool keep = false;
  for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
    if (argument == "--help") {
      std::cout << accelslice::sim::kUsage;
      return 0;
    }
    if (argument != "--keep") {
      std::cerr << "accelslice-demo: unknown argument " << argument << "\n"
                << accelslice::sim::kUsage;
      return 2;
    }
    keep = true;
  }
  const absl::Status status = accelslice::sim::RunDemo(keep);
  if (status.ok()) return 0;
  std::cerr << "accelslice-demo: " << status.message() << "\n";
  return 1;
}
