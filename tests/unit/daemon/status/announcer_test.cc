#include "daemon/status/announcer.h"

#include "tests/unit/daemon/kube/fake_api.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string Line(const Event& event) {
  return absl::StrCat(event.pod ? event.pod->name : "node", " ", event.reason, ": ", event.message);
}

std::vector<std::string> Lines(const std::vector<Event>& events) {
  std::vector<std::string> lines(events.size());
  std::ranges::transform(events, lines.begin(), Line);
  return lines;
}

PodObject UserOf(const AllocationRequest& claim, const std::string& name, bool pending) {
  return {.pod = {name, claim.owner.name_space, name},
          .containers = {{.name = "main", .claims = {{claim.owner.name}}}},
          .pending = pending};
}

class EventsTest : public testing::Test {
 protected:
  EventsTest() { SetHealth({}); }

  void SetHealth(const Health& health) {
    rig_.backends[0].devices[0].model = "Toy";
    rig_.backends[0].devices[0].health = health;
    rig_.Scan();
  }
  const Snapshot& snapshot() { return *(snapshot_ = rig_.ledger().snapshot()); }
  std::vector<std::string> FaultsAfter(Duration wait) {
    return Lines(faults_.Update(snapshot(), {}, now_ += wait));
  }

  Rig rig_{{ToyDevices(1)}};
  std::shared_ptr<const Snapshot> snapshot_;
  FaultEvents faults_;
  TimePoint now_;
};

TEST_F(EventsTest, APodIsToldOnceWhatItWasGrantedAndNotAgainAfterARestart) {
  GrantEvents grants(snapshot());
  ASSERT_OK(rig_.ledger().Prepare(ToyPod("a")));
  EXPECT_THAT(Lines(grants.Update(snapshot(), {})),
              ElementsAre(testing::MatchesRegex("a DeviceGranted: container .* has 16384 MiB and "
                                                "25% of the cores of toy-0 .Toy.")));
  EXPECT_THAT(grants.Update(snapshot(), {}), IsEmpty());
  EXPECT_THAT(GrantEvents(snapshot()).Update(snapshot(), {}), IsEmpty());
}

TEST_F(EventsTest, AGrantIsNotToldBeforeItsPartitionExists) {
  GrantEvents grants(snapshot());
  ASSERT_OK(rig_.ledger().Prepare(ToyPod("a")));
  rig_.backends[0].devices[0].partitions.clear();
  rig_.Scan();
  EXPECT_THAT(grants.Update(snapshot(), {}), IsEmpty());
}

TEST_F(EventsTest, OnlyThePodThatJoinsAnEarlierClaimIsTold) {
  rig_.Give(DeviceId("toy-0"), FrontEnd::kDra);
  const AllocationRequest claim = ToyClaim("shared");
  ASSERT_OK(rig_.ledger().Prepare(claim));
  const PodsByUid pods = {{"old", UserOf(claim, "old", false)},
                          {"new", UserOf(claim, "new", true)}};
  EXPECT_THAT(Lines(GrantEvents(snapshot()).Update(snapshot(), pods)),
              ElementsAre(testing::MatchesRegex("new DeviceGranted: .* of claim shared has .*")));
}

TEST_F(EventsTest, AFaultAndItsRecoveryReachTheNodeAndThePodsOnce) {
  ASSERT_OK(rig_.ledger().Prepare(ToyPod("a")));
  EXPECT_THAT(FaultsAfter(1s), IsEmpty());
  SetHealth(Health::Unhealthy("101 C"));
  EXPECT_THAT(FaultsAfter(1s), ElementsAre("node DeviceFailed: toy-0 is unhealthy: 101 C",
                                           "a DeviceFailed: toy-0 is unhealthy: 101 C"));
  SetHealth(Health::Unhealthy("102 C"));
  EXPECT_THAT(FaultsAfter(1s), IsEmpty());
  EXPECT_EQ(faults_.Condition(),
            (NodeCondition{false, "DeviceFailed", "toy-0 is unhealthy: 101 C"}));
  SetHealth({});
  EXPECT_THAT(FaultsAfter(1s), ElementsAre("node DeviceRecovered: toy-0 is healthy again",
                                           "a DeviceRecovered: toy-0 is healthy again"));
  EXPECT_TRUE(faults_.Condition().status);
}

TEST_F(EventsTest, AKnownCauseIsToldAfterAnUnknownOneAndADismissalEndsTheFault) {
  for (const Health& health : {Health::Unhealthy("ECC"), Health(), Health::Unknown("no answer")}) {
    SetHealth(health);
    EXPECT_THAT(FaultsAfter(1s), testing::SizeIs(1));
  }
  SetHealth(Health::Unhealthy("ECC"));
  EXPECT_THAT(FaultsAfter(1s), ElementsAre(HasSubstr("ECC")));
  rig_.backends[0].devices.clear();
  rig_.Scan();
  EXPECT_THAT(FaultsAfter(1s), IsEmpty());
  EXPECT_TRUE(faults_.Condition().status);
}

TEST_F(EventsTest, APodThatUsesAnotherRequestOfTheClaimIsNotTold) {
  rig_.Give(DeviceId("toy-0"), FrontEnd::kDra);
  const AllocationRequest claim = ToyClaim("shared");
  ASSERT_OK(rig_.ledger().Prepare(claim));
  PodsByUid pods = {{"on", UserOf(claim, "on", false)}, {"off", UserOf(claim, "off", false)}};
  pods["off"].containers[0].claims[0].request = "other";
  SetHealth(Health::Unhealthy("ECC"));
  EXPECT_THAT(Lines(faults_.Update(snapshot(), pods, now_)),
              ElementsAre(testing::StartsWith("node "), testing::StartsWith("on ")));
}

TEST_F(EventsTest, AtNoRateOfFlappingDoesADayBringManyEventsOrHideAFault) {
  for (const Duration well : {15s, 70s, 300s, 1810s, 3610s}) {
    faults_ = {};
    size_t events = 0;
    for (const TimePoint end = now_ + 24h; now_ < end;) {
      SetHealth(Health::Unhealthy("ECC"));
      events += FaultsAfter(1s).size();
      ASSERT_FALSE(faults_.Condition().status);
      SetHealth({});
      events += FaultsAfter(1s).size() + FaultsAfter(well).size();
    }
    EXPECT_LE(events, 100) << well / 1s;
    FaultsAfter(faults_.NextUpdate() == kNever ? 0s : faults_.NextUpdate() - now_);
    EXPECT_TRUE(faults_.Condition().status);
  }
}

struct EventApi : FakeApi {
  absl::Status RecordEvent(const Event& event) override {
    if (error.ok()) lines.push_back(Line(event));
    return error;
  }

  absl::Status error;
  std::vector<std::string> lines;
};

class AnnouncerTest : public EventsTest {
 protected:
  void RunAfter(Duration wait) {
    clock_.Advance(wait);
    loop_.RunDueTasks();
    loop_.Join();
  }

  FakeClock clock_;
  Loop loop_{clock_};
  EventApi api_;
  ClusterCache cache_{api_};
  Problems problems_;
  Announcer announcer_{loop_, api_, cache_, rig_.ledger(), 1, problems_};
};

TEST_F(AnnouncerTest, EventsWaitOutAnOutageInOrder) {
  api_.error = absl::UnavailableError("away");
  SetHealth(Health::Unhealthy("ECC"));
  RunAfter(1s);
  SetHealth({});
  RunAfter(1s);
  EXPECT_THAT(problems_.List(), ElementsAre(HasSubstr("away")));
  api_.error = absl::OkStatus();
  RunAfter(1min);
  EXPECT_THAT(api_.lines, ElementsAre(HasSubstr("DeviceFailed"), HasSubstr("DeviceRecovered")));
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(AnnouncerTest, AnEventThatIsRefusedHoldsUpNoOther) {
  api_.error = absl::PermissionDeniedError("the namespace is being terminated");
  SetHealth(Health::Unhealthy("ECC"));
  RunAfter(1s);
  api_.error = absl::OkStatus();
  SetHealth({});
  RunAfter(1s);
  EXPECT_THAT(api_.lines, ElementsAre(HasSubstr("DeviceRecovered")));
}

}  // namespace
}  // namespace accelslice
