#include "daemon/deviceplugin/hami/bind_completer.h"

#include "tests/unit/daemon/deviceplugin/hami/hami_mode_test.h"
#include "tests/unit/daemon/kube/fake_api.h"

namespace accelslice {
namespace {

// It is also the API server, of one node and `pod_`.
class BindCompleterTest : public HamiModeTest, public FakeApi {
 protected:
  static constexpr const char* kOurs = "1970-01-01T00:16:40Z,ml,job";  // The pod's bind time.

  BindCompleterTest() { Bind(kNpu, {{.count = 0}, {16384}}, ";a,T,16384,0:;"); }

  absl::StatusOr<NodeObject> GetNode() override {
    ++node_reads_;
    return NodeObject{absl::StrCat(version_), {{kLockKey, lock_}}};
  }
  absl::Status PatchNode(const AnnotationPatch& patch, const std::string& version) override {
    if (!rival_writes_.empty()) {
      lock_ = rival_writes_.back();
      rival_writes_.pop_back();
      ++version_;
    }
    if (!version.empty() && version != absl::StrCat(version_)) return absl::AbortedError("stale");
    lock_ = patch.at(kLockKey).value_or("");
    return absl::OkStatus();
  }
  ScriptedListWatch<PodObject>& pods() override {
    FakeApi::pods().list.items = {{pod_.pod.uid, pod_}};
    return FakeApi::pods();
  }
  absl::Status PatchPod(const ObjectReference&, const AnnotationPatch& patch) override {
    if (!pod_patch_error_.ok()) return pod_patch_error_;
    for (const auto& [key, value] : patch) pod_.annotations[key] = value.value_or("");
    return absl::OkStatus();
  }

  // Each returns what is left of `lock`.
  std::string CompleteNewBindings(const std::string& lock) {
    lock_ = lock;
    EXPECT_OK(BindCompleter(*this, cache_).CompleteNewBindings(pools(), checkpoint_));
    return lock_;
  }
  std::string ClearStale(const std::string& lock) {
    lock_ = lock;
    EXPECT_OK(
        BindCompleter(*this, cache_).ClearStaleLock(pools(), checkpoint_, SteadyClock::now()));
    return lock_;
  }
  std::string& phase() { return pod_.annotations[kBindPhaseKey]; }

  ClusterCache cache_{*this};
  absl::Status pod_patch_error_;
  std::string lock_;
  int version_ = 1;
  int node_reads_ = 0;
  std::vector<std::string> rival_writes_;  // One lands just before each patch, the last first.
};

TEST_F(BindCompleterTest, AnAdmittedPodIsUnlockedAndTickedOff) {
  EXPECT_EQ(CompleteNewBindings(kOurs), "");
  EXPECT_EQ(phase(), "success");
  EXPECT_EQ(pod_.annotations["hami.io/Ascend910B3-devices-to-allocate"], ";;");
  EXPECT_EQ(pod_.annotations["hami.io/Ascend910B3-devices-allocated"], ";a,T,16384,0:;");
}

TEST_F(BindCompleterTest, ARefusedPodIsUnlockedAndFails) {
  Bind(kNpu, {{16384}}, "a,T,65536,0:;");
  EXPECT_EQ(CompleteNewBindings(kOurs), "");
  EXPECT_EQ(phase(), "failed");
}

TEST_F(BindCompleterTest, APodThatWasBoundBeforeARestartCostsNoCall) {
  phase() = "success";
  CompleteNewBindings("");
  EXPECT_EQ(node_reads_, 0);
}

TEST_F(BindCompleterTest, AnotherPodsLockStays) {
  for (const char* lock : {"1970-01-01T00:16:40Z,ml,other", "1970-01-01T00:16:40Z,other,job",
                           "1970-01-01T00:16:42Z", "garbled"}) {
    phase() = "allocating";
    EXPECT_EQ(CompleteNewBindings(lock), lock);
    EXPECT_EQ(phase(), "success");
  }
}

TEST_F(BindCompleterTest, ALockWithoutAnOwnerGoesOnlyWithAnOpenBinding) {
  const std::string lock = "1970-01-01T00:16:40Z";
  EXPECT_EQ(ClearStale(lock), lock);
  EXPECT_EQ(CompleteNewBindings(lock), "");
  EXPECT_EQ(CompleteNewBindings(lock), lock);
}

TEST_F(BindCompleterTest, ALockWithoutAnOwnerIsAbandonedAfter30SecondsUnchanged) {
  BindCompleter completer(*this, cache_);
  const auto stays = [&](const std::string& lock, int second) {
    lock_ = lock;
    const TimePoint now = TimePoint() + std::chrono::seconds(second);
    EXPECT_OK(completer.ClearStaleLock(pools(), checkpoint_, now));
    return lock_ == lock;
  };
  EXPECT_TRUE(stays("1970-01-01T00:16:40Z", 100));
  EXPECT_TRUE(stays("1970-01-01T00:16:40Z", 129));
  EXPECT_TRUE(stays("1970-01-01T00:17:10Z", 130));
  EXPECT_TRUE(stays("1970-01-01T00:17:10Z", 159));
  EXPECT_FALSE(stays("1970-01-01T00:17:10Z", 160));
}

TEST_F(BindCompleterTest, AConflictIsRetriedUnlessTheLockChangedHands) {
  rival_writes_ = {kOurs, kOurs};
  EXPECT_EQ(CompleteNewBindings(kOurs), "");
  const std::string next = "1970-01-01T00:16:41Z,ml,next";
  rival_writes_ = {next};
  phase() = "allocating";
  EXPECT_EQ(CompleteNewBindings(kOurs), next);
}

TEST_F(BindCompleterTest, EndlessConflictsLeaveTheBindingForTheNextCall) {
  BindCompleter completer(*this, cache_);
  lock_ = kOurs;
  rival_writes_.assign(5, kOurs);
  EXPECT_THAT(completer.CompleteNewBindings(pools(), checkpoint_), FailsWith("stale"));
  EXPECT_EQ(phase(), "allocating");
  EXPECT_OK(completer.CompleteNewBindings(pools(), checkpoint_));
  EXPECT_EQ(lock_, "");
}

TEST_F(BindCompleterTest, APodPatchThatFailsAfterTheUnlockIsMadeByTheNextCall) {
  BindCompleter completer(*this, cache_);
  lock_ = kOurs;
  pod_patch_error_ = absl::UnavailableError("no answer");
  EXPECT_THAT(completer.CompleteNewBindings(pools(), checkpoint_), FailsWith("no answer"));
  EXPECT_EQ(lock_, "");
  EXPECT_EQ(phase(), "allocating");
  pod_patch_error_ = absl::OkStatus();
  EXPECT_OK(completer.CompleteNewBindings(pools(), checkpoint_));
  EXPECT_EQ(phase(), "success");
  EXPECT_EQ(pod_.annotations["hami.io/Ascend910B3-devices-to-allocate"], ";;");
}

TEST_F(BindCompleterTest, ALockLastsUntilItsPodIsAdmittedOrOver) {
  Bind(kNpu, {{}, {}}, "a,T,16384,0:;b,T,16384,0:;");
  // The kubelet records one container at a time, and may reject the pod halfway.
  checkpoint_["uid"].pop_back();
  for (const Checkpoint& checkpoint : {checkpoint_, Checkpoint()}) {
    checkpoint_ = checkpoint;
    phase() = "allocating";
    pod_.finished = false;
    EXPECT_EQ(ClearStale(kOurs), kOurs);
    pod_.finished = true;
    EXPECT_EQ(ClearStale(kOurs), "");
    EXPECT_EQ(phase(), "failed");
  }
  EXPECT_EQ(ClearStale("1970-01-01T00:16:40Z,ml,gone"), "");
}

TEST_F(BindCompleterTest, TheLockOfAnotherPluginsPodStays) {
  pod_.containers = {{"c0", kApp, {{"example.com/other", 1}}}};
  pod_.finished = true;
  EXPECT_EQ(ClearStale(kOurs), kOurs);
}

}  // namespace
}  // namespace accelslice
