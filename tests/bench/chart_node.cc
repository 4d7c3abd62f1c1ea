#include "tests/bench/chart_node.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstdlib>

#include "hal/status.h"
#include "tests/sim/kubelet/await.h"
#include "tests/sim/kubelet/scratch_files.h"

namespace accelslice::sim {
namespace {

absl::StatusOr<std::string> MakeDirectoryOnDisk() {
  struct statfs filesystem = {};
  if (statfs(STATE_PARENT_DIR, &filesystem) != 0) return ErrnoError("examine", STATE_PARENT_DIR);
  if (filesystem.f_type == TMPFS_MAGIC || filesystem.f_type == RAMFS_MAGIC) {
    return absl::FailedPreconditionError(
        STATE_PARENT_DIR " is in memory, where fsync costs nothing; build on a disk");
  }
  std::string directory = STATE_PARENT_DIR "/node-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) return ErrnoError("make", directory);
  return directory;
}

}  // namespace

ChartNode::Parts::~Parts() {
  node.reset();
  if (!disk_directory.empty()) RemoveTree(disk_directory).IgnoreError();
}

absl::StatusOr<ChartNode> ChartNode::Create(NodeSpec spec) {
  ChartNode node;
  Parts& parts = *node.parts_;
  ASSIGN_OR_RETURN(parts.disk_directory, MakeDirectoryOnDisk());
  const std::string kubeconfig = parts.disk_directory + "/kubeconfig";
  RETURN_IF_ERROR(PutFile(kubeconfig, parts.api.Kubeconfig()));
  spec.flags.push_back("--kubeconfig=" + kubeconfig);
  spec.flags.push_back(absl::StrCat("--node-name=", ApiServer::kNodeName));
  if (spec.config.empty()) spec.config = "version: 1\n";
  ASSIGN_OR_RETURN(parts.node, Node::Create(std::move(spec)));

  const std::string state = parts.disk_directory + "/state";
  RETURN_IF_ERROR(MakeDirectories(state));
  if (symlink(state.c_str(), node->state_dir().c_str()) != 0) return ErrnoError("link", state);
  return node;
}

absl::StatusOr<ChartNode> ChartNode::Start(NodeSpec spec) {
  ASSIGN_OR_RETURN(ChartNode node, Create(std::move(spec)));
  RETURN_IF_ERROR(node->StartDaemon());
  return node;
}

absl::Status ChartNode::Run(const Pod& pod) const {
  RETURN_IF_ERROR(parts_->node->kubelet().Run(pod).status());
  ASSIGN_OR_RETURN(const api::Status status, parts_->node->Status());
  for (const api::Device& device : status.devices()) {
    for (const api::Grant& grant : device.grants()) {
      if (grant.pod() != pod.name) continue;
      api().AddRunningPod(grant.pod_uid(), pod);
      return absl::OkStatus();
    }
  }
  return absl::NotFoundError("the daemon shows no grant of pod " + pod.name);
}

absl::Status ChartNode::AwaitWatch() const {
  return Await("the daemon to watch the API server", [&] { return api().watches() > 0; });
}

}  // namespace accelslice::sim
