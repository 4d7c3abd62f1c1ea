// CDI files on their way to the container runtime: when a start waits, and when it fails.
#include <csignal>
#include <filesystem>
#include <future>

#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

using PendingStart = std::future<absl::StatusOr<PodView>>;

bool HasReturned(const PendingStart& start) {
  return start.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

// A node as after a reboot: a sliced pod has its grant but no CDI file, and the daemon is down.
// The runtime is paused, and the daemon will wait for it as long as the setting allows.
class BusyRuntime : public NodeTest {
 protected:
  void SetUp() override {
    Start();
    slice_ = RunPod(SlicePod("slice"));
    Must(daemon().Stop(SIGKILL));
    Must(RemoveTree(PathOf(CdiFiles().at(0))));
    ASSERT_EVENTUALLY(kubelet().runtime().CachedFiles(), IsEmpty());
    kubelet().runtime().Pause();
    Must(PutFile(node().config_file(), QuickConfig("cdiSettleTime: 10s\n")));
  }

  std::string PathOf(const std::string& file) { return node().cdi_dir() + "/" + file; }

  // Leaves out drafts. Listing opens no file, so the daemon does not take it for the runtime.
  std::vector<std::string> SpecFiles() {
    std::vector<std::string> files = CdiFiles();
    std::erase_if(files, [](const std::string& file) { return !file.ends_with(".json"); });
    return files;
  }

  PendingStart BeginStart(const std::string& pod) {
    return std::async(std::launch::async, [this, pod] { return kubelet().StartPod(pod); });
  }

  // Whole cards need no CDI file, and each takes the daemon more work than a restarted slice.
  void RunWholePods() {
    for (const char* name : {"a", "b", "c"}) RunPod(WholePod(name));
  }

  ContainerView slice_;
};

TEST_F(BusyRuntime, AContainerWaitsUntilTheRuntimeHasReadItsRestoredFile) {
  Must(node().StartDaemon());
  ASSERT_EVENTUALLY(SpecFiles(), SizeIs(1));

  PendingStart start = BeginStart("slice");
  RunWholePods();
  EXPECT_FALSE(HasReturned(start));

  kubelet().runtime().Resume();
  EXPECT_EQ(Must(start.get()).at("main"), slice_);
}

// If only the setting ended the waits, the older one would end first.
TEST_F(BusyRuntime, AContainerWhoseFileIsReadOvertakesOneWhoseOlderFileIsNot) {
  Must(kubelet().Delete("slice"));
  Must(node().StartDaemon());
  ASSERT_EVENTUALLY(PodsWithGrants(), IsEmpty());
  ASSERT_EVENTUALLY(CdiFiles(), IsEmpty());

  // With one resource, a pod's start is one call and one wait.
  Must(kubelet().Admit({"older", {App("main", {{kMemory, 16}})}}));
  PendingStart older = BeginStart("older");
  ASSERT_EVENTUALLY(SpecFiles(), SizeIs(1));
  const std::string older_file = PathOf(SpecFiles().at(0));
  std::filesystem::rename(older_file, older_file + ".hidden");

  Must(kubelet().Admit({"newer", {App("main", {{kMemory, 16}})}}));
  PendingStart newer = BeginStart("newer");
  ASSERT_EVENTUALLY(SpecFiles(), SizeIs(1));
  kubelet().runtime().Resume();
  EXPECT_OK(newer.get().status());
  EXPECT_FALSE(HasReturned(older));

  std::filesystem::rename(older_file + ".hidden", older_file);
  EXPECT_OK(older.get().status());
}

using CdiDirectory = NodeTest;

TEST_F(CdiDirectory, AStartFailsAtTheDefaultLimitAndIsRetriedIfTheRuntimeIsSlower) {
  Start();
  RunPod(SlicePod("first"));
  kubelet().runtime().Pause();
  EXPECT_THAT(kubelet().Run(SlicePod("second")).status().ToString(), HasSubstr("unresolvable"));
  kubelet().runtime().Resume();
  EXPECT_OK(kubelet().StartPod("second").status());
}

TEST_F(CdiDirectory, ThatIsUnusableFailsAStartAndLeavesNoGrant) {
  Start();
  Must(PutFile(node().cdi_dir(), "not a directory"));
  EXPECT_THAT(kubelet().Run(SlicePod("slice")).status().ToString(), HasSubstr(node().cdi_dir()));
  EXPECT_THAT(PodsWithGrants(), IsEmpty());

  Must(daemon().Stop(SIGKILL));
  Must(node().StartDaemon());
  EXPECT_THAT(PodsWithGrants(), IsEmpty());

  Must(RemoveTree(node().cdi_dir()));
  EXPECT_OK(kubelet().StartPod("slice").status());
  EXPECT_THAT(PodsWithGrants(), ElementsAre("slice"));
}

}  // namespace
}  // namespace accelslice::sim
