#include "daemon/dra/pool_publisher.h"

#include "tests/unit/daemon/dra/fake_resource_api.h"
#include "tests/unit/daemon/kube/fake_api.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class PoolPublisherTest : public testing::Test {
 protected:
  struct NodeApi : FakeApi {
    absl::StatusOr<NodeObject> GetNode() override { return NodeObject{.uid = "node-uid"}; }
  };

  void Start(size_t backends = 1) {
    rig_.Give(rig_.backends[0].devices[0].id, FrontEnd::kDra);
    publisher_.emplace(loop_, "node", backends, rig_.ledger(), resources_, cache_, problems_,
                       [] {});
    publisher_->SetRegistered(true);
  }
  // With a wake every 100 ms, as on a busy node.
  void RunFor(Duration length) {
    for (const TimePoint end = clock_.Now() + length; clock_.Now() < end;) {
      publisher_->Wake();
      clock_.Advance(milliseconds(100));
      loop_.RunDueTasks();
      loop_.Join();
    }
  }
  ResourceSliceObject OnlySlice() {
    const auto items = resources_.slices().List()->items;
    EXPECT_EQ(items.size(), 1);
    return items.empty() ? ResourceSliceObject() : items.begin()->second;
  }

  Rig rig_{{SimulatedDevices("mi210", 1)}};
  FakeClock clock_;
  Loop loop_{clock_};
  NodeApi api_;
  FakeResourceApi resources_;
  ClusterCache cache_{api_};
  Problems problems_;
  std::optional<PoolPublisher> publisher_;
};

TEST_F(PoolPublisherTest, WaitsForTheKubelet) {
  Start();
  publisher_->SetRegistered(false);
  RunFor(seconds(5));
  EXPECT_EQ(resources_.writes, 0);
  publisher_->SetRegistered(true);
  RunFor(milliseconds(100));
  EXPECT_EQ(OnlySlice().node_uid, "node-uid");
}

TEST_F(PoolPublisherTest, WaitsForTheFirstScansButNotForOneThatHangs) {
  Start(/*backends=*/2);
  RunFor(PoolPublisher::kLongestWaitForScans - milliseconds(100));
  EXPECT_EQ(resources_.writes, 0);
  RunFor(milliseconds(100));
  EXPECT_EQ(resources_.writes, 1);
}

TEST_F(PoolPublisherTest, WhatAWebhookAddsCausesNoSecondWrite) {
  resources_.on_store = [](ResourceDevice& device) { device.attributes["added"] = true; };
  Start();
  RunFor(seconds(60));
  EXPECT_EQ(resources_.writes, 1);
}

TEST_F(PoolPublisherTest, TheGenerationRisesAboveAnyThatIsThereOrWas) {
  ASSERT_OK(resources_.CreateSlice({.name = "stray", .pool = "node", .pool_generation = 7}));
  Start();
  RunFor(seconds(1));
  EXPECT_EQ(OnlySlice().pool_generation, 8);
  ASSERT_OK(resources_.DeleteSlice(OnlySlice().name));
  RunFor(milliseconds(100));
  EXPECT_EQ(OnlySlice().pool_generation, 9);
}

TEST_F(PoolPublisherTest, DroppedFieldsMakeItLookForTheGatesAgain) {
  Start();
  RunFor(seconds(1));
  resources_.features = {};
  resources_.on_store = [](ResourceDevice& device) { device.allow_multiple_allocations = false; };
  ASSERT_OK(resources_.DeleteSlice(OnlySlice().name));
  RunFor(seconds(1));
  EXPECT_EQ(publisher_->state().features, DraFeatures());
  EXPECT_FALSE(OnlySlice().content.devices.at(0).capacity.at("memory").request_policy);
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(PoolPublisherTest, BacksOffWhileWritesFail) {
  resources_.error = absl::PermissionDeniedError("no rights");
  Start();
  RunFor(seconds(60));
  EXPECT_LE(resources_.writes, 10);
  EXPECT_THAT(problems_.List(), ElementsAre(HasSubstr("no rights")));
  resources_.error = absl::OkStatus();
  RunFor(seconds(80));
  EXPECT_OK(publisher_->state().published);
}

TEST_F(PoolPublisherTest, DoesNotRaceAWriterThatUndoesEveryRepair) {
  Start();
  for (int tick = 0; tick < 300; ++tick) {
    RunFor(milliseconds(100));
    for (const auto list = resources_.slices().List(); const auto& [uid, slice] : list->items)
      ASSERT_OK(resources_.DeleteSlice(slice.name));
  }
  EXPECT_NEAR(resources_.writes, 40, 3);
}

}  // namespace
}  // namespace accelslice
