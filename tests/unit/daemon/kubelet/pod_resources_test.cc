#include "daemon/kubelet/pod_resources.h"

#include <atomic>

#include "tests/sim/kubelet/await.h"
#include "tests/sim/kubelet/rpc.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

class PodResourcesTest : public ::testing::Test {
 protected:
  PodResourcesTest() { StartKubelet(); }

  // Its nth answer has the pod "answer-n" on gib-1, and one more on gib-2.
  void StartKubelet() {
    const auto list = [this] {
      v1::PodList pods;
      AddPod(pods, absl::StrCat("answer-", ++answers_), "gib-1");
      AddPod(pods, "other", "gib-2");
      return pods;
    };
    kubelet_.reset();
    kubelet_ =
        sim::KubeletServer::Start(files_.Path("/k"), files_.Path("/p"), {.on_list = list}).value();
  }

  static void AddPod(v1::PodList& pods, const std::string& name, const std::string& id) {
    v1::PodList::Pod& pod = *pods.add_pods();
    pod.set_name(name);
    pod.add_containers()->add_holdings()->add_ids(id);
  }

  std::string HolderSince(Clock::time_point since) {
    const std::vector<Assignment> assignments = {{.ids = {"gib-1"}}};
    const std::vector<ListedPod> pods = pod_resources_.Candidates(assignments, since).value();
    EXPECT_EQ(pods.size(), 1);
    return pods.at(0).name;
  }

  const FileTree files_ = {};
  std::atomic<int> answers_ = 0;
  std::unique_ptr<sim::KubeletServer> kubelet_;
  PodResources pod_resources_{files_.Path("/p")};
};

TEST_F(PodResourcesTest, CallersThatArriveTogetherShareOneAnswer) {
  const Clock::time_point since = Clock::now();
  pod_resources_.AskAhead(since);
  pod_resources_.AskAhead(since);
  EXPECT_EQ(HolderSince(since), "answer-1");
  pod_resources_.AskAhead(since);
  EXPECT_EQ(HolderSince(since), "answer-1");
  EXPECT_EQ(HolderSince(Clock::now()), "answer-2");
}

TEST_F(PodResourcesTest, AQuestionAskedAheadIsNoAnswerForALaterCaller) {
  ASSERT_OK(pod_resources_.Ask(Clock::now()));
  pod_resources_.AskAhead(Clock::now());
  ASSERT_OK(sim::Await("the second answer", [&] { return answers_ == 2; }));
  EXPECT_EQ(HolderSince(Clock::now()), "answer-3");
}

TEST_F(PodResourcesTest, ARestartedKubeletIsAskedAgain) {
  ASSERT_OK(pod_resources_.Ask(Clock::now()));
  kubelet_.reset();
  const Clock::time_point since = Clock::now();
  pod_resources_.AskAhead(since);
  StartKubelet();
  EXPECT_EQ(HolderSince(since), "answer-2");
}

TEST_F(PodResourcesTest, AnAbsentKubeletIsReportedWithItsFlag) {
  kubelet_.reset();
  EXPECT_THAT(pod_resources_.Ask(Clock::now()), FailsWith("--pod-resources-socket"));
}

}  // namespace
}  // namespace accelslice
