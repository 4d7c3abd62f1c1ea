// Settings that follow the node's labels, with and without an API server to tell them.
#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "tests/integration/node_test.h"
#include "tests/sim/kubelet/control_plane.h"
#include "tests/unit/file_tree.h"

namespace accelslice::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class NodeConfig : public NodeTest {
 protected:
  void SetUp() override {
    Label("training");
    Start({.profile = "mi210",
           .config = QuickConfig(R"(nodes:
  - {matchLabels: {pool: training}, backends: {hip: {form: whole}}}
  - {matchLabels: {pool: upgrading}, backends: {hip: {enabled: false}}}
)"),
           .flags = {"--kubeconfig=" + files_.Path("/kubeconfig"),
                     absl::StrCat("--node-name=", ControlPlane::kNodeName)}});
  }

  void Label(const std::string& pool) {
    nlohmann::json object = api_.Get("nodes", ControlPlane::kNodeName);
    object["metadata"]["labels"]["pool"] = pool;
    api_.Put("nodes", object);
  }

  std::string SavedLabels() { return node().state_dir() + "/node-labels.json"; }

  ControlPlane api_;
  const FileTree files_ = {{"/kubeconfig", api_.Kubeconfig()}};
};

TEST_F(NodeConfig, FollowsALabelAndKeepsItOverARestartInAnOutage) {
  ASSERT_EVENTUALLY(Allocatable(), (Limits{{kGpu, 8}}));
  EXPECT_THAT(Status().merged_config(), HasSubstr("hip: {form: whole}"));
  Label("upgrading");
  ASSERT_EVENTUALLY(Status().devices(), IsEmpty());
  ASSERT_EVENTUALLY(GetFile(SavedLabels()).value_or(""), HasSubstr("upgrading"));

  api_.SetMode(ControlPlane::Mode::kAway);
  Must(node().StartDaemon());
  EXPECT_THAT(Status().matched_nodes(), ElementsAre("nodes[1]"));
  EXPECT_THAT(Status().devices(), IsEmpty());
  EXPECT_THAT(Problems(), HasSubstr("last known labels"));

  Label("serving");
  api_.SetMode(ControlPlane::Mode::kServing);
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 512, 800));
  ASSERT_EVENTUALLY(Problems(), IsEmpty());
}

TEST_F(NodeConfig, WithNoLabelsToGoByItScansNothingButListsWhatPodsHold) {
  RunPod(WholePod("whole"));
  Must(daemon().Stop(SIGTERM));
  ASSERT_TRUE(std::filesystem::remove(SavedLabels()));
  ASSERT_EVENTUALLY(Allocatable()[kGpu], 0);
  api_.SetMode(ControlPlane::Mode::kAway);

  std::unique_ptr<Process> restarted = Must(node().Launch());
  ASSERT_EVENTUALLY(restarted->Log(), HasSubstr("waiting to serve devices"));
  ASSERT_EVENTUALLY(Allocatable()[kGpu], 1);
  EXPECT_OK(kubelet().Readmit());
  EXPECT_THAT(restarted->Log(), Not(HasSubstr("found hip-")));

  api_.SetMode(ControlPlane::Mode::kServing);
  Must(node().Adopt(std::move(restarted)));
  ASSERT_EVENTUALLY(Allocatable(), (Limits{{kGpu, 8}}));
}

}  // namespace
}  // namespace accelslice::sim
