// What Volcano and HAMi are told, how their choices are read, and how their bindings end.

#include "backends/ascend/names.h"
#include "backends/ascend/planner.h"
#include "backends/kunlun/planner.h"
#include "daemon/cluster/bind_closer.h"
#include "daemon/cluster/chosen_claim.h"
#include "daemon/ledger/placement.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;
using Container = PodObject::Container;
using enum Container::Kind;

constexpr const char* kNpu = "huawei.com/Ascend910B3";
constexpr const char* kDcu = "hygon.com/dcunum";
constexpr const char* kXpu = "kunlunxin.com/vxpu";

struct Ask {
  int64_t mib = 0;
  int64_t percent = 0;
  int64_t count = 1;
  Container::Kind kind = kApp;
};
Ask Init(int64_t mib = 0) { return {.mib = mib, .kind = kInit}; }
Ask Sidecar(int64_t mib = 0) { return {.mib = mib, .kind = kSidecar}; }

// Two 910B3 chips "a" and "b", an MI210 "gpu", a K100 "dcu" and a P800 "xpu".
class BookingTest : public ::testing::Test {
 protected:
  BookingTest() {
    for (const char* id : {"a", "b"}) {
      Device chip = {.id = DeviceId(id),
                     .resource = "npu",
                     .memory = Mebibytes::FromGib(64),
                     .nominal_gib = 64};
      chip.attributes.Set(ascend::kVariant, "910B3").Set(ascend::kChipName, "910B3");
      chip.attributes.Set(ascend::kPhysicalId, *id - 'a')
          .Set(ascend::kVdie, absl::StrCat("die-", id));
      npus_->devices.push_back(chip);
    }
    hip_->devices.push_back(SimulatedFleet("k100", 1).devices[0]);
    hip_->devices[0].id = DeviceId("gpu");
    hip_->devices[1].id = DeviceId("dcu");
    const Fleet xpus = {"kunlun", &kunlun_, {{.id = DeviceId("xpu"), .nominal_gib = 96}}};
    snapshot_.fleets = {
        {"ascend", npus_}, {"hip", hip_}, {"kunlun", std::make_shared<Fleet>(xpus)}};
  }

  Books books() const { return BooksOf(snapshot_, Scheduler::kHami); }

  // Makes `pod_`, with containers "c0" and so on, and the kubelet's record of it.
  void Bind(const std::string& resource, const std::vector<Ask>& asks, const std::string& chosen) {
    const Booking::Kind kind = books().at(resource).kind();
    pod_ = {.pod = {"uid", "ml", "job"},
            .node = "node-1",
            .annotations = {{kind.allocated_key, chosen},
                            {kind.pending_key, chosen},
                            {kBindPhaseKey, "allocating"},
                            {kBindTimeKey, "1000"}}};
    checkpoint_.clear();
    for (const Ask& ask : asks) {
      const std::string name = absl::StrCat("c", pod_.containers.size());
      pod_.containers.push_back({name,
                                 ask.kind,
                                 {{resource, ask.count},
                                  {kind.memory_resource, ask.mib},
                                  {kind.core_resource, ask.percent}}});
      if (ask.count > 0) {
        checkpoint_["uid"].push_back({name, resource, std::vector<std::string>(ask.count, "seat")});
      }
    }
    resource_ = resource;
  }

  // A word for each holder: "c0=a+b" for whole devices, "c0=a#1/16384" for slice 1 and its MiB.
  // Otherwise the reason for the refusal.
  std::string Read() {
    claim_ = {};
    const absl::Status status = AddChosen(pod_, books().at(resource_), checkpoint_["uid"], claim_);
    if (!status.ok()) return std::string(status.message());
    std::string text;
    for (const Holder& holder : claim_.holders) {
      absl::StrAppend(&text, text.empty() ? "" : " ", holder.container, "=");
      for (const DeviceId& id : holder.whole)
        absl::StrAppend(&text, text.back() == '=' ? "" : "+", id.str());
      if (holder.slice) {
        absl::StrAppend(&text, holder.device.value().str(), "#", *holder.slice, "/",
                        holder.request.memory.count());
      }
    }
    return text;
  }
  std::string Read(const std::string& resource, const std::vector<Ask>& asks,
                   const std::string& chosen) {
    Bind(resource, asks, chosen);
    return Read();
  }

  const ascend::AscendPlanner ascend_;
  const kunlun::KunlunPlanner kunlun_;
  const std::shared_ptr<Fleet> npus_ = std::make_shared<Fleet>(Fleet{"ascend", &ascend_});
  const std::shared_ptr<Fleet> hip_ = std::make_shared<Fleet>(SimulatedFleet("mi210", 1));
  Snapshot snapshot_;
  std::string resource_;
  PodObject pod_;
  Checkpoint checkpoint_;
  Claim claim_;
};

TEST_F(BookingTest, VolcanoKnowsOnlyAscend) {
  EXPECT_THAT(books(), ElementsAre(Key(kGpu), Key(kNpu), Key(kDcu), Key(kXpu)));
  const Books volcano = BooksOf(snapshot_, Scheduler::kVolcano);
  EXPECT_THAT(volcano, ElementsAre(Key(kNpu)));
  EXPECT_THAT(DeviceConfig(volcano), HasSubstr("{name: vir05_1c_16g, memory: 16384, aiCore: 5"));
}

TEST_F(BookingTest, AnUnhealthyChipIsRegisteredWithNoRoom) {
  npus_->devices[1].health = Health::Unhealthy("too hot");
  const Registered expected[] = {{"die-a", 0, 4, Mebibytes(65536), 20, "Ascend910B3", 0, true, 0},
                                 {"die-b", 1, 0, Mebibytes(0), 20, "Ascend910B3", 0, false, 0}};
  EXPECT_EQ(RegisterAnnotations(snapshot_, books()).at("hami.io/node-register-Ascend910B3"),
            EncodeRegisterJson(expected));
}

TEST_F(BookingTest, ChoicesGoToTheContainersThatAskWithOrWithoutPlaceholders) {
  for (const char* chosen :
       {";die-b,T,32768,0:;;die-a,T,16384,0:;;", "b,T,32768,0:;a,T,16384,0:;"}) {
    EXPECT_EQ(Read(kNpu, {{.count = 0}, {32768}, {.count = 0}, {10000}}, chosen),
              "c1=b#1/32768 c3=a#0/16384");
  }
}

TEST_F(BookingTest, ContainersOnOneChipEachGetTheirOwnTemplate) {
  Bind(kNpu, {{32768}, {16384}}, "a,T,32768,0:;a,T,16384,0:;");
  pod_.annotations[kNpu] =
      R"([{"UUID":"a","temp":"vir10_3c_32g"},{"UUID":"a","temp":"vir05_1c_16g"}])";
  ASSERT_EQ(Read(), "c0=a#1/32768 c1=a#0/16384");
  EXPECT_EQ(claim_.holders[0].request.shape, "vir10_3c_32g");
  EXPECT_EQ(claim_.holders[1].request.shape, "vir05_1c_16g");
  EXPECT_OK(Place(snapshot_, claim_));
}

TEST_F(BookingTest, MoreThanTheLargestShapeIsTheWholeDevice) {
  EXPECT_EQ(Read(kNpu, {{.count = 2}}, "a,T,65536,0:b,T,65536,0:;"), "c0=a+b");
  EXPECT_EQ(Read(kNpu, {{40000}}, "a,T,65536,0:;"), "c0=a");
  EXPECT_EQ(Read(kXpu, {{20000}}, "xpu,XPU,24576,25:;"), "c0=xpu#0/24576");
  EXPECT_EQ(Read(kXpu, {{}}, "xpu,XPU,98304,100:;"), "c0=xpu");
  EXPECT_EQ(Read(kGpu, {{}}, "gpu,AMD,65520,104:;"), "c0=gpu");
}

TEST_F(BookingTest, AnInitContainerSharesWithAnAppContainerButNeverASidecar) {
  const std::string quarter = "a,T,16384,0:;";
  EXPECT_EQ(Read(kNpu, {Sidecar(), Init(), Sidecar(), {}}, quarter + quarter + quarter + quarter),
            "c0=a#2/16384 c1=a#0/16384 c2=a#1/16384 c3=a#0/16384");
  EXPECT_EQ(Read(kNpu, {Init(), Sidecar()}, quarter + quarter), "c0=a#1/16384 c1=a#0/16384");
  EXPECT_EQ(Read(kNpu, {Init(), {}}, quarter + "b,T,16384,0:;"), "c0=a#1/16384 c1=b#0/16384");
  EXPECT_EQ(Read(kNpu, {Init(), {}}, quarter + "a,T,65536,0:;"), "c0=a c1=a");
}

TEST_F(BookingTest, AnUnbookedInitContainerBorrowsTheLargestSlice) {
  EXPECT_EQ(Read(kNpu, {Init(20000), {}, {}}, "a,T,16384,0:;b,T,32768,0:;"),
            "c0=b#0/32768 c1=a#1/16384 c2=b#0/32768");
  EXPECT_THAT(Read(kNpu, {Init(32768), {}}, "a,T,16384,0:;"),
              HasSubstr("books no init containers"));
  EXPECT_THAT(Read(kNpu, {Init()}, ";"), HasSubstr("books no init containers"));
  EXPECT_THAT(Read(kNpu, {Sidecar(), {}}, "a,T,16384,0:;"), HasSubstr("books no sidecars"));
}

TEST_F(BookingTest, NoChoiceExceedsTheContainersLimits) {
  EXPECT_THAT(Read(kNpu, {{16384}}, "a,T,16385,0:;"), HasSubstr("exceeds its limit of 16384"));
  EXPECT_THAT(Read(kXpu, {{24576}}, "xpu,T,49152,50:;"), HasSubstr("exceeds its limit of 24576"));
  EXPECT_THAT(Read(kDcu, {{2000, 15}}, "dcu,T,2001,15:;"), HasSubstr("exceeds its limit of 2000"));
  EXPECT_THAT(Read(kDcu, {{2000, 15}}, "dcu,T,2000,16:;"), HasSubstr("exceeds its limit of 15"));
  EXPECT_THAT(Read(kDcu, {{2000}}, "dcu,T,2000,101:;"), HasSubstr("exceeds its limit of 100"));
  EXPECT_THAT(Read(kNpu, {{}}, "a,T,65536,0:b,T,65536,0:;"), HasSubstr("but its limit is 1"));

  Bind(kNpu, {{16384}}, "a,T,16384,0:;");
  pod_.annotations[kNpu] = R"([{"UUID":"a","temp":"vir10_3c_32g"}])";
  EXPECT_THAT(Read(), HasSubstr("is not one of at most 16384 MiB"));

  // A choice of no cores does not lift the limit on them.
  ASSERT_EQ(Read(kGpu, {{0, 10}}, "gpu,T,65520,0:;"), "c0=gpu#0/65536");
  EXPECT_EQ(claim_.holders[0].request.core_percent, 10);
}

TEST_F(BookingTest, ContainersThatRunTogetherShareNoDevice) {
  const std::string whole = "a,T,65536,0:;";
  for (const std::vector<Ask>& asks :
       {std::vector<Ask>{{}, {}}, {Sidecar(), {}}, {Sidecar(), Init()}}) {
    EXPECT_THAT(Read(kNpu, asks, whole + whole), HasSubstr("two containers that run together"));
  }
  EXPECT_EQ(Read(kNpu, {Init(), {}}, whole + whole), "c0=a c1=a");
  EXPECT_THAT(Read(kNpu, {{.count = 2}}, "a,T,65536,0:die-a,T,65536,0:;"),
              HasSubstr("chosen twice"));
  for (const Ask& first : {Ask(), Init()}) {
    EXPECT_THAT(Read(kNpu, {first, {}}, whole + "a,T,16384,0:;"), HasSubstr("sliced for another"));
  }
}

TEST_F(BookingTest, AChoiceThatMakesNoSenseIsRefusedWithItsCause) {
  EXPECT_THAT(Read(kNpu, {{}}, "gpu,T,16384,0:;"), HasSubstr("\"gpu\" is not on this node"));
  EXPECT_THAT(Read(kNpu, {{}}, "a,T,0,0:;"), HasSubstr("0 MiB does not fit"));
  EXPECT_THAT(Read(kNpu, {{}}, "a,T,65537,0:;"), HasSubstr("65537 MiB does not fit"));
  EXPECT_THAT(Read(kNpu, {{}, {}}, "a,T,1,0:;"), HasSubstr("1 containers, but 2 ask"));
  EXPECT_THAT(Read(kNpu, {{.count = 2}}, "a,T,1,0:b,T,1,0:;"), HasSubstr("lies on one device"));
  Bind(kNpu, {{}}, "a,T,16384,0:;");
  pod_.annotations[kNpu] = R"([{"UUID":"b"}])";
  EXPECT_THAT(Read(), HasSubstr("names other devices"));
  pod_.annotations[kChosenNodeKey] = "node-2";
  EXPECT_THAT(Read(), HasSubstr("chosen on node \"node-2\""));
  pod_.annotations.clear();
  EXPECT_THAT(Read(), HasSubstr("set its schedulerName"));
}

TEST_F(BookingTest, AnAmdChoiceCountsComputeUnits) {
  for (int percent = 1; percent <= 100; ++percent) {
    SCOPED_TRACE(percent);
    const int units = 104 * percent / 100;
    ASSERT_EQ(Read(kGpu, {{16380, percent}}, absl::StrCat("gpu,T,16380,", units)),
              "c0=gpu#0/16384");
    EXPECT_EQ(claim_.holders[0].request.core_percent, percent);
    EXPECT_EQ(Place(snapshot_, claim_).value().slices.at(0).memory, Mebibytes(16380));
    EXPECT_THAT(Read(kGpu, {{16380, percent}}, absl::StrCat("gpu,T,16380,", units + 1)),
                HasSubstr("of the cores exceeds its limit"));
  }
}

// It is also the API server, of one node and `pod_`.
class BindCloserTest : public BookingTest, public Api {
 protected:
  static constexpr const char* kOurs = "1970-01-01T00:16:40Z,ml,job";  // The pod's bind time.

  BindCloserTest() { Bind(kNpu, {{.count = 0}, {16384}}, ";a,T,16384,0:;"); }

  absl::StatusOr<NodeObject> GetNode() override {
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
  absl::StatusOr<std::vector<PodObject>> ListPods() override { return std::vector{pod_}; }
  absl::StatusOr<PodObject> GetPod(const std::string&, const std::string& name) override {
    if (name != pod_.pod.name) return absl::NotFoundError(name);
    return pod_;
  }
  absl::Status PatchPod(const Pod&, const AnnotationPatch& patch) override {
    for (const auto& [key, value] : patch) pod_.annotations[key] = value.value_or("");
    return absl::OkStatus();
  }
  absl::Status PatchAllocatable(const std::map<std::string, int>&) override { return unused_; }
  absl::Status Evict(const Pod&) override { return unused_; }
  absl::Status RecordWarning(const Pod&, const std::string&, const std::string&) override {
    return unused_;
  }

  // Each returns what is left of `lock`.
  std::string CloseNew(const std::string& lock) {
    lock_ = lock;
    EXPECT_OK(BindCloser(*this).CloseNew(books(), checkpoint_));
    return lock_;
  }
  std::string ClearStale(const std::string& lock) {
    lock_ = lock;
    EXPECT_OK(BindCloser(*this).ClearStaleLock(books(), checkpoint_));
    return lock_;
  }
  std::string& phase() { return pod_.annotations[kBindPhaseKey]; }

  const absl::Status unused_ = absl::UnimplementedError("not a BindCloser's call");
  std::string lock_;
  int version_ = 1;
  std::vector<std::string> rival_writes_;  // One lands just before each patch, the last first.
};

TEST_F(BindCloserTest, AnAdmittedPodIsUnlockedAndTickedOff) {
  EXPECT_EQ(CloseNew(kOurs), "");
  EXPECT_EQ(phase(), "success");
  EXPECT_EQ(pod_.annotations["hami.io/Ascend910B3-devices-to-allocate"], ";;");
  EXPECT_EQ(pod_.annotations["hami.io/Ascend910B3-devices-allocated"], ";a,T,16384,0:;");
}

TEST_F(BindCloserTest, ARefusedPodIsUnlockedAndFails) {
  Bind(kNpu, {{16384}}, "a,T,65536,0:;");
  EXPECT_EQ(CloseNew(kOurs), "");
  EXPECT_EQ(phase(), "failed");
}

TEST_F(BindCloserTest, AnotherPodsLockStays) {
  for (const char* lock : {"1970-01-01T00:16:40Z,ml,other", "1970-01-01T00:16:40Z,other,job",
                           "1970-01-01T00:16:42Z", "garbled"}) {
    phase() = "allocating";
    EXPECT_EQ(CloseNew(lock), lock);
    EXPECT_EQ(phase(), "success");
  }
}

TEST_F(BindCloserTest, ALockWithoutAnOwnerGoesOnlyWithAnOpenBinding) {
  const std::string lock = "1970-01-01T00:16:40Z";
  EXPECT_EQ(ClearStale(lock), lock);
  EXPECT_EQ(CloseNew(lock), "");
  EXPECT_EQ(CloseNew(lock), lock);
}

TEST_F(BindCloserTest, AConflictIsRetriedUnlessTheLockChangedHands) {
  rival_writes_ = {kOurs, kOurs};
  EXPECT_EQ(CloseNew(kOurs), "");
  const std::string next = "1970-01-01T00:16:41Z,ml,next";
  rival_writes_ = {next};
  EXPECT_EQ(CloseNew(kOurs), next);
}

TEST_F(BindCloserTest, EndlessConflictsLeaveTheBindingForTheNextCall) {
  BindCloser closer(*this);
  lock_ = kOurs;
  rival_writes_.assign(5, kOurs);
  EXPECT_THAT(closer.CloseNew(books(), checkpoint_), FailsWith("stale"));
  EXPECT_EQ(phase(), "allocating");
  EXPECT_OK(closer.CloseNew(books(), checkpoint_));
  EXPECT_EQ(lock_, "");
}

TEST_F(BindCloserTest, ALockLastsUntilItsPodIsAdmittedOrOver) {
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

TEST_F(BindCloserTest, TheLockOfAnotherPluginsPodStays) {
  pod_.containers = {{"c0", kApp, {{"example.com/other", 1}}}};
  pod_.finished = true;
  EXPECT_EQ(ClearStale(kOurs), kOurs);
}

}  // namespace
}  // namespace accelslice
