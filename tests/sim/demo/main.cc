// accelslice-demo: the real daemon serves a few pods on a simulated node. It needs no cluster, no
// accelerator and no root.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "hal/status.h"
#include "tests/sim/kubelet/await.h"
#include "tests/sim/kubelet/node.h"

namespace accelslice::sim {
namespace {

constexpr char kProfile[] = "mixed";
constexpr char kUsage[] =
    "Usage: accelslice-demo [--keep]\n"
    "Runs accelslice on a simulated node and places a few pods.\n"
    "  --keep  keep the daemon running until Ctrl-C\n";

// One pod for each resource: a quarter of a device, or all of one that is not sliced.
std::vector<Pod> ChoosePods(const api::Status& status) {
  std::map<std::string, api::Device> examples;
  for (const api::Device& device : status.devices()) examples.emplace(device.resource(), device);

  std::vector<Pod> pods;
  for (const auto& [resource, device] : examples) {
    const Limits quarter = {{resource + "-memory-gib", device.nominal_memory_gib() / 4},
                            {resource + "-core-percent", 25}};
    const Limits whole = {{resource, 1}};
    pods.push_back({absl::AsciiStrToLower(resource.substr(resource.find('/') + 1)),
                    {App("main", device.free_memory_gib() > 0 ? quarter : whole)}});
  }
  return pods;
}

// Leaves out our own variables, which status repeats.
void PrintContainer(const Pod& pod, const ContainerView& view) {
  absl::PrintF("\nPod %s asks for %s, and gets:\n", pod.name,
               absl::StrJoin(pod.containers[0].limits, ", ", absl::PairFormatter(": ")));
  std::vector<std::string> nodes;
  nodes.reserve(view.nodes.size());
  for (const auto& [path, host_path] : view.nodes) nodes.push_back(path);
  absl::PrintF("  devices  %s\n", absl::StrJoin(nodes, " "));
  if (!view.mounts.empty()) {
    absl::PrintF(
        "  mounts   %s%s\n", view.mounts.begin()->first,
        view.mounts.size() > 1 ? absl::StrCat(" and ", view.mounts.size() - 1, " more") : "");
  }
  for (const auto& [name, value] : view.env) {
    if (!name.starts_with("ACCELSLICE_")) absl::PrintF("  env      %s=%s\n", name, value);
  }
}

absl::Status PlacePods(Node& node) {
  ASSIGN_OR_RETURN(const api::Status status, node.Status());
  if (status.devices().empty()) return absl::NotFoundError("the daemon found no device");
  for (const Pod& pod : ChoosePods(status)) {
    ASSIGN_OR_RETURN(const PodView view, Annotate(node.kubelet().Run(pod), "pod " + pod.name));
    PrintContainer(pod, view.at("main"));
  }
  // The daemon shortens a device list only after a lull in admissions.
  return Await("the sliced devices to be withdrawn as whole ones", [&] {
    const absl::StatusOr<api::Status> now = node.Status();
    if (!now.ok()) return false;
    Limits whole;
    for (const api::Device& device : now->devices()) {
      whole[device.resource()] += std::ranges::all_of(device.grants(), &api::Grant::whole) ? 1 : 0;
    }
    return std::ranges::includes(node.kubelet().plugins().Allocatable(), whole);
  });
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
