#include "daemon/kubelet/pod_resources.h"

#include <atomic>
#include <future>

#include "tests/sim/kubelet/await.h"
#include "tests/sim/kubelet/rpc.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

class PodResourcesTest : public ::testing::Test {
 protected:
  PodResourcesTest() { StartKubelet(); }

  // Its nth answer has the one pod "answer-n", with an entry for each id, as the kubelet's has.
  void StartKubelet() {
    const auto list = [this] {
      const int number = ++calls_;
      sim::Await("the test", [&] { return number != held_call_; }).IgnoreError();
      v1::ListPodResourcesResponse response;
      v1::PodResources& pod = *response.add_pod_resources();
      pod.set_name(absl::StrCat("answer-", number));
      v1::ContainerResources& container = *pod.add_containers();
      for (const char* id : {"gib-2", "gib-1"}) container.add_devices()->add_device_ids(id);
      return response;
    };
    kubelet_.reset();
    kubelet_ =
        sim::KubeletServer::Start(files_.Path("/k"), files_.Path("/p"), {.on_list = list}).value();
  }

  ListedPod List() { return ListPodResources(files_.Path("/p")).value().at(0); }

  const FileTree files_ = {};
  std::atomic<int> calls_ = 0;
  std::atomic<int> held_call_ = 0;
  std::unique_ptr<sim::KubeletServer> kubelet_;
};

TEST_F(PodResourcesTest, AContainersIdsAreGatheredAndSorted) {
  EXPECT_THAT(List().containers.at(0).ids.at(""), testing::ElementsAre("gib-1", "gib-2"));
}

TEST_F(PodResourcesTest, ASlowAnswerHoldsUpNoOtherCaller) {
  held_call_ = 1;
  std::future<ListedPod> slow = std::async([&] { return List(); });
  ASSERT_OK(sim::Await("the first call", [&] { return calls_ == 1; }));
  EXPECT_EQ(List().name, "answer-2");
  held_call_ = 0;
  EXPECT_EQ(slow.get().name, "answer-1");
}

TEST_F(PodResourcesTest, ARestartedKubeletAnswersTheNextCall) {
  EXPECT_EQ(List().name, "answer-1");
  StartKubelet();
  EXPECT_EQ(List().name, "answer-2");
}

TEST_F(PodResourcesTest, AnAbsentKubeletIsReportedWithItsFlag) {
  kubelet_.reset();
  EXPECT_THAT(ListPodResources(files_.Path("/p")), FailsWith("--pod-resources-socket"));
}

}  // namespace
}  // namespace accelslice
