#include "daemon/kube/watch_cache.h"

#include "daemon/kube/cluster_cache.h"
#include "tests/sim/kubelet/await.h"
#include "tests/unit/daemon/kube/fake_api.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using Event = WatchEvent<PodObject>;
using enum Event::Type;

PodObject Pod(const std::string& name, const std::string& version = "1") {
  return {.pod = {name + "-uid", "ml", name}, .resource_version = version};
}

Event On(Event::Type type, const std::string& name, const std::string& version) {
  return {type, name + "-uid", Pod(name, version)};
}

class WatchCacheTest : public testing::Test {
 protected:
  WatchCacheTest() { pods_.list.items = {{"a-uid", Pod("a")}}; }

  Duration Play(std::vector<Event> events, absl::Status end = absl::OkStatus()) {
    pods_.scripts.push_back({std::move(events), std::move(end)});
    return cache_.RunOnce();
  }
  WatchCache<PodObject>::Objects Cached() const {
    return cache_.Select([](const std::string&) { return true; });
  }

  FakeApi api_;
  ScriptedListWatch<PodObject>& pods_ = api_.pods();
  WatchCache<PodObject> cache_{"pods", pods_};
};

TEST_F(WatchCacheTest, EventsChangeWhatWasListed) {
  Play({{}, On(kChanged, "b", "2"), On(kChanged, "c", "3"), On(kDeleted, "a", "4")});
  EXPECT_THAT(Cached(), ElementsAre(Key("b-uid"), Key("c-uid")));
}

TEST_F(WatchCacheTest, AWatchResumesFromTheLastEventOrBookmarkWithoutAList) {
  Play({{}, On(kChanged, "b", "2")});
  Play({{}, On(kBookmark, "", "9")}, absl::UnavailableError("connection reset"));
  Play({{}});
  EXPECT_THAT(pods_.watched_from, ElementsAre("1", "2", "9"));
  EXPECT_EQ(pods_.lists, 1);
  EXPECT_THAT(Cached(), ElementsAre(Key("a-uid"), Key("b-uid")));
}

TEST_F(WatchCacheTest, NothingIsServedWhileTheWatchIsBroken) {
  Play({{}}, absl::UnavailableError("connection reset"));
  EXPECT_THAT(Cached(), IsEmpty());
}

TEST_F(WatchCacheTest, GoneCausesANewListWhichDropsWhatWasMissed) {
  Play({{}}, ApiError(410, "too old resource version"));
  pods_.list = {{{"b-uid", Pod("b")}}, "50"};
  Play({{}});
  EXPECT_THAT(pods_.watched_from, ElementsAre("1", "50"));
  EXPECT_THAT(Cached(), ElementsAre(Key("b-uid")));
}

TEST_F(WatchCacheTest, FruitlessWatchesComeEverMoreSeldomUntilOneHasAnEvent) {
  const Duration first = Play({{}});
  EXPECT_GT(Play({}, absl::UnavailableError("away")), first);
  const Duration third = Play({{}});
  EXPECT_LT(Play({{}, On(kBookmark, "", "2")}), third);
}

TEST_F(WatchCacheTest, ARefusalFromAStartingServerIsSoonTriedAgain) {
  Play({{}}, absl::UnavailableError("connection reset"));
  EXPECT_LT(Play({}, ApiError(403, "forbidden")), WatchCache<PodObject>::kLongestPause);
}

TEST_F(WatchCacheTest, CredentialsThatMayNotWatchAreSeldomTriedAgain) {
  for (int refusal = 0; refusal < 10; ++refusal) cache_.RunOnce();
  EXPECT_GE(cache_.RunOnce(), WatchCache<PodObject>::kLongestPauseWhenForbidden);
  EXPECT_EQ(pods_.lists, 1);
  EXPECT_THAT(Cached(), IsEmpty());
}

TEST_F(WatchCacheTest, AMissIsReadLiveAndNeverGivesALaterPodOfTheSameName) {
  ClusterCache cache(api_);
  EXPECT_EQ(cache.FindPod({"a-uid", "ml", "a"}).value().pod.name, "a");
  EXPECT_EQ(pods_.lists, 0);
  EXPECT_EQ(cache.FindPod({"a-uid"}).value().pod.name, "a");
  EXPECT_THAT(cache.FindPod({"earlier-uid", "ml", "a"}), FailsWith("no pod with UID earlier-uid"));
  EXPECT_THAT(cache.FindPods({"a-uid", "gone-uid"}).value(), ElementsAre(Key("a-uid")));
}

TEST_F(WatchCacheTest, AHitMakesNoCall) {
  api_.nodes().list.items = {{"node-uid", {"7"}}};
  api_.nodes().scripts.assign(100, {{{}}});
  ClusterCache cache(api_);
  cache.WatchNode();
  // The fake fails a live GetNode.
  ASSERT_OK(sim::Await("the watch", [&] { return cache.GetNode().ok(); }));
  EXPECT_EQ(cache.GetNode()->resource_version, "7");
}

}  // namespace
}  // namespace accelslice
