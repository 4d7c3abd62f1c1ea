#include "daemon/ledger/ledger.h"

#include "daemon/ledger/refusal.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/ledger_steps.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

TEST(Ledger, FourQuartersFillOneCard) {
  for (const auto& [profile, quarter] : {std::pair("mi210", 16), std::pair("mi300x", 48)}) {
    Rig rig({SimulatedDevices(profile, 1)});
    for (const char* pod : {"a", "b", "c", "d"}) {
      EXPECT_OK(rig.ledger().Prepare(PodOf(pod, {Sliced(quarter, 25)})));
    }
    EXPECT_THAT(rig.ledger().Prepare(PodOf("e", {Sliced(1)})),
                FailsWith("no device has 1 GiB free"));
  }
}

TEST(Ledger, ASliceGoesToTheFullestCardThatHoldsIt) {
  Rig rig({SimulatedDevices("mi210", 3)});
  ASSERT_OK(rig.ledger().Prepare(PodOf("a", {Sliced(40)})));
  ASSERT_OK(rig.ledger().Prepare(PodOf("b", {Sliced(50)})));
  ASSERT_OK(rig.ledger().Prepare(PodOf("c", {Sliced(10)})));
  EXPECT_EQ(rig.SlicesOf("c")[0].device, rig.SlicesOf("b")[0].device);
}

TEST(Ledger, ARefusalGivesTheSizesAskedAndFree) {
  Rig rig({SimulatedDevices("mi210", 1)});
  ASSERT_OK(rig.ledger().Prepare(PodOf("a", {Sliced(44)})));
  EXPECT_THAT(rig.ledger().Prepare(PodOf("b", {Sliced(30)})),
              FailsWith("no device has 30 GiB free (most: 20 GiB on hip-"));
  EXPECT_THAT(rig.ledger().Prepare(PodOf("c", {Sliced(65)})), FailsWith("(largest: 64 GiB)"));
}

TEST(Ledger, AChoiceThatOverbooksADeviceIsRefusedWithWhatIsFree) {
  Rig rig({SimulatedDevices("mi210", 2)});
  ContainerRequest chosen = Sliced(24);
  chosen.device = rig.backends[0].devices[1].id;
  for (const char* pod : {"a", "b"}) ASSERT_OK(rig.ledger().Prepare(PodOf(pod, {chosen})));
  EXPECT_THAT(rig.ledger().Prepare(PodOf("c", {chosen})),
              FailsWith("the chosen device does not have 24 GiB free (most: 16 GiB on " +
                        chosen.device->str()));
}

TEST(Ledger, NothingIsLeftOfAThousandEndedPods) {
  Rig rig({SimulatedDevices("mi210", 2), ToyDevices(1)});
  const std::vector<ContainerRequest> containers = {Whole(rig.backends[0].devices[0].id),
                                                    Sliced(64, 100), Sliced(16, {}, kToy)};
  for (int cycle = 0; cycle < 1000; ++cycle) {
    const std::string pod = absl::StrCat("pod-", cycle);
    ASSERT_OK(rig.ledger().Prepare(PodOf(pod, containers)));
    ASSERT_OK(ReleaseNow(rig.ledger(), pod));
    ASSERT_OK(DestroyLeftovers(rig.ledger()));
  }
  EXPECT_THAT(rig.ledger().snapshot()->records->grants, IsEmpty());
  EXPECT_THAT(rig.ledger().snapshot()->records->leftovers, IsEmpty());
  EXPECT_THAT(rig.backends[1].devices[0].partitions, IsEmpty());
  EXPECT_THAT(rig.specs, IsEmpty());
}

TEST(Ledger, APodIsPlacedWholeOrNotAtAll) {
  Rig rig({SimulatedDevices("mi210", 1)});
  EXPECT_THAT(rig.ledger().Prepare(PodOf("a", {Sliced(40), Sliced(40)})), FailsWith("2 slices"));
  EXPECT_THAT(rig.ledger().snapshot()->records->grants, IsEmpty());
  EXPECT_THAT(rig.specs, IsEmpty());
}

TEST(Ledger, APodFitsEvenWhereBestFitAloneWouldFail) {
  Rig rig({SimulatedDevices("mi210", 2)});
  ASSERT_OK(rig.ledger().Prepare(PodOf("a", {Sliced(40, 1)})));
  ASSERT_OK(rig.ledger().Prepare(PodOf("b", {Sliced(44, 1)})));
  // Of 24 and 20 GiB, only 14 + 10 and 11 + 9 work.
  EXPECT_OK(rig.ledger().Prepare(PodOf("c", {Sliced(14), Sliced(11), Sliced(10), Sliced(9)})));
}

TEST(Ledger, ABorrowedSliceCoversEachRequest) {
  Rig rig({SimulatedDevices("mi210", 1)});
  ContainerRequest init = Sliced(48);
  init.slice = 0;
  ASSERT_OK(rig.ledger().Prepare(PodOf("a", {init, Sliced(8, 50)})));
  EXPECT_EQ(rig.SlicesOf("a").at(0).memory.count(), 49140);
  EXPECT_EQ(rig.SlicesOf("a").at(0).core_percent, 75);
  EXPECT_EQ(rig.specs["a-c0"], rig.specs["a-c1"]);
}

TEST(Ledger, ACardIsEitherWholeOrSliced) {
  Rig rig({SimulatedDevices("mi210", 1)});
  const AllocationRequest whole = PodOf("whole", {Whole(rig.backends[0].devices[0].id)});
  const AllocationRequest sliced = PodOf("sliced", {Sliced(1)});
  ASSERT_OK(rig.ledger().Prepare(sliced));
  EXPECT_THAT(rig.ledger().Prepare(whole), FailsWith("is in use as slices"));
  ASSERT_OK(ReleaseNow(rig.ledger(), "sliced"));
  ASSERT_OK(rig.ledger().Prepare(whole));
  EXPECT_THAT(rig.ledger().Prepare(sliced), FailsWith("is taken whole"));
}

TEST(Ledger, ASliceAvoidsACardThatTheKubeletHasReservedWhole) {
  Rig rig({SimulatedDevices("mi210", 2)});
  const DeviceId first = rig.backends[0].devices[0].id;
  rig.ledger().SetReservationRule(
      [&](const Snapshot&) { return Reservations{.allocated = {{first, "whole"}}}; });
  ASSERT_OK(rig.ledger().Prepare(PodOf("sliced", {Sliced(1)})));
  EXPECT_OK(rig.ledger().Prepare(PodOf("whole", {Whole(first)})));
}

TEST(Ledger, ACardThatChangesItsIdIsNotGrantedAgain) {
  Rig rig({SimulatedDevices("mi210", 1)});
  Device& card = rig.backends[0].devices[0];
  ASSERT_OK(rig.ledger().Prepare(PodOf("a", {Whole(card.id)})));
  card.id = card.id.Partition(0);
  rig.Restart();
  EXPECT_THAT(rig.ledger().Prepare(PodOf("b", {Whole(card.id)})), FailsWith("under an earlier id"));
  ASSERT_OK(ReleaseNow(rig.ledger(), "a"));
  EXPECT_OK(rig.ledger().Prepare(PodOf("b", {Whole(card.id)})));
}

TEST(Ledger, ACordonBySerialHoldsEveryCardWhileNoSerialIsKnown) {
  Rig rig({SimulatedDevices("mi210", 2)});
  std::vector<Device>& cards = rig.backends[0].devices;
  const std::string cordoned = cards[0].id.str();
  ASSERT_OK(rig.ledger().Cordon(cordoned, "fan"));
  for (Device& card : cards) card.id = DeviceId::FromAddress(card.backend, card.pci_address);
  rig.Restart();
  for (const Device& card : cards) {
    EXPECT_THAT(rig.ledger().Prepare(PodOf("a", {Whole(card.id)})),
                FailsWith("may be " + cordoned + ": fan"));
  }
  ASSERT_OK(rig.ledger().Cordon(cordoned, std::nullopt));
  EXPECT_OK(rig.ledger().Prepare(PodOf("a", {Whole(cards[0].id)})));
}

TEST(Ledger, ACordonByAddressFollowsItsCardAloneToItsSerial) {
  Rig rig({SimulatedDevices("mi210", 2)});
  std::vector<Device>& cards = rig.backends[0].devices;
  const DeviceId serial = cards[0].id;
  for (Device& card : cards) card.id = DeviceId::FromAddress(card.backend, card.pci_address);
  rig.Restart();
  ASSERT_OK(rig.ledger().Cordon(cards[0].id.str(), "fan"));
  EXPECT_OK(rig.ledger().Prepare(PodOf("other", {Whole(cards[1].id)})));
  cards[0].id = serial;
  rig.Restart();
  EXPECT_THAT(rig.ledger().Prepare(PodOf("a", {Whole(serial)})), FailsWith("is cordoned: fan"));
  ASSERT_OK(rig.ledger().Cordon(serial.str(), std::nullopt));
  EXPECT_OK(rig.ledger().Prepare(PodOf("a", {Whole(serial)})));
}

TEST(Ledger, ARunningContainerKeepsItsCardWhenTheKubeletForgetsIt) {
  Rig rig({SimulatedDevices("mi210", 2)});
  const std::vector<Device>& cards = rig.backends[0].devices;
  ASSERT_OK(rig.ledger().Prepare(PodOf("a", {Whole(cards[0].id), Whole(cards[1].id)})));
  ASSERT_OK(rig.ledger().Prepare(PodOf("a", {Whole(cards[0].id)})));
  EXPECT_THAT(rig.ledger().Prepare(PodOf("b", {Whole(cards[1].id)})),
              FailsWith("held by default/a"));
}

TEST(Ledger, PreparingAgainChangesNothing) {
  Rig rig({ToyDevices(1)});
  ASSERT_OK(rig.ledger().Prepare(ToyPod("a")));
  const std::vector<Slice> slices = rig.SlicesOf("a");
  rig.Restart();
  rig.disk_error = absl::InternalError("nothing needs saving");
  ASSERT_OK(rig.ledger().Prepare(ToyPod("a")));
  EXPECT_EQ(rig.SlicesOf("a"), slices);
  EXPECT_THAT(rig.backends[0].devices[0].partitions, SizeIs(1));
}

TEST(Ledger, APodThatIsAllocatedAgainKeepsItsSliceUnderTheNewName) {
  Rig rig({ToyDevices(1)});
  AllocationRequest request = ToyPod("a");
  ASSERT_OK(rig.ledger().Prepare(request));
  const ContainerEdits before = rig.specs["a-c0"];
  request.containers[0].cdi_names = {"new"};
  ASSERT_OK(rig.ledger().Prepare(request));
  EXPECT_EQ(rig.specs, (std::map<std::string, ContainerEdits>{{"new", before}}));
}

TEST(Ledger, HardwareDoesNotChangeUnlessTheIntentIsOnDisk) {
  Rig rig({ToyDevices(1)});
  rig.disk_error = absl::ResourceExhaustedError("disk full");
  EXPECT_THAT(rig.ledger().Prepare(ToyPod("a")), FailsWith("disk full"));
  EXPECT_THAT(rig.backends[0].devices[0].partitions, IsEmpty());
  EXPECT_THAT(rig.specs, IsEmpty());
}

TEST(Ledger, ACreationThatTimesOutStaysCountedUntilItIsDestroyed) {
  Rig rig({ToyDevices(1)});
  rig.driver_error = absl::DeadlineExceededError("no answer");
  EXPECT_THAT(rig.ledger().Prepare(ToyPod("a")), FailsWith("no answer"));
  EXPECT_THAT(DestroyLeftovers(rig.ledger()), FailsWith("no answer"));
  rig.Restart();
  EXPECT_THAT(rig.ledger().snapshot()->records->leftovers, SizeIs(1));
  rig.driver_error = absl::OkStatus();
  EXPECT_OK(DestroyLeftovers(rig.ledger()));
  EXPECT_THAT(rig.backends[0].devices[0].partitions, IsEmpty());
}

// A save whose last sync fails has replaced the file all the same.
TEST(Ledger, NothingIsPartitionedForAGrantThatAFailedSaveTookOffTheDisk) {
  struct UnsyncedRig : Rig {
    using Rig::Rig;
    absl::Status Save(const Records& records) override {
      Rig::Save(records).IgnoreError();
      return records.grants.empty() ? absl::DataLossError("cannot sync") : absl::OkStatus();
    }
  } rig({ToyDevices(1)});
  const AllocationRequest request = PodOf("a", {Sliced(16, {}, kToy), Sliced(16, {}, kToy)});
  rig.driver_error = absl::DeadlineExceededError("no answer");
  EXPECT_THAT(rig.ledger().Prepare(request), FailsWith("cannot sync"));
  rig.driver_error = absl::OkStatus();
  ASSERT_OK(rig.ledger().Prepare(request));
  rig.Restart();
  EXPECT_THAT(rig.SlicesOf("a"), SizeIs(2));
}

TEST(Ledger, APartitionThatSomebodyElseMadeFirstIsLeftAlone) {
  Rig rig({ToyDevices(1)});
  rig.driver_error = absl::AlreadyExistsError("taken");
  EXPECT_THAT(rig.ledger().Prepare(ToyPod("a")), FailsWith("taken"));
  rig.driver_error = absl::OkStatus();
  ASSERT_OK(DestroyLeftovers(rig.ledger()));
  ASSERT_OK(rig.ledger().Prepare(ToyPod("a")));
  EXPECT_EQ(rig.SlicesOf("a")[0].partition, "q1");
}

TEST(Ledger, RestoreRemakesWhatARebootWiped) {
  Rig rig({ToyDevices(1)});
  ASSERT_OK(rig.ledger().Prepare(ToyPod("a")));
  const auto specs = std::exchange(rig.specs, {});
  rig.backends[0].devices[0].partitions.clear();
  rig.Restart();
  ASSERT_OK(RestoreGrants(rig.ledger()));
  EXPECT_EQ(rig.specs, specs);
  EXPECT_THAT(rig.backends[0].devices[0].partitions, SizeIs(1));
}

TEST(Ledger, APodThatWouldNotFitTheEmptyNodeIsNotToldToWait) {
  Rig rig({SimulatedDevices("mi210", 8)});
  ASSERT_OK(rig.ledger().Prepare(PodOf("running", {Sliced(40)})));
  const auto refusal_of = [&](size_t containers) {
    return RefusalOf(rig.ledger().Prepare(PodOf("a", std::vector(containers, Sliced(33)))));
  };
  EXPECT_EQ(refusal_of(8), Refusal::kNoRoom);
  EXPECT_EQ(refusal_of(9), Refusal::kNeverFits);
}

TEST(Ledger, CardsThatStayWholeAreNoRoomToWaitFor) {
  BackendDevices scanned = SimulatedDevices("mi210", 3);
  scanned.devices[0].form = Form::kWhole;
  Rig rig({scanned});
  EXPECT_EQ(RefusalOf(rig.ledger().Prepare(PodOf("a", std::vector(3, Sliced(33))))),
            Refusal::kNeverFits);
}

TEST(Ledger, AFirstGrantIsUndoneIfItsSpecCannotBeWritten) {
  Rig rig({ToyDevices(1)});
  rig.spec_error = absl::PermissionDeniedError("read-only");
  EXPECT_THAT(rig.ledger().Prepare(ToyPod("a")), FailsWith("read-only"));
  EXPECT_THAT(rig.SlicesOf("a"), IsEmpty());
  rig.Restart();
  EXPECT_THAT(rig.SlicesOf("a"), IsEmpty());
  ASSERT_OK(DestroyLeftovers(rig.ledger()));
  EXPECT_THAT(rig.backends[0].devices[0].partitions, IsEmpty());
}

TEST(Ledger, APodsFirstSpecIsRemovedIfItsSecondCannotBeWritten) {
  struct FillingRig : Rig {
    using Rig::Rig;
    absl::Status Write(const Spec& spec, absl::FunctionRef<std::string()> state) override {
      return specs.empty() ? Rig::Write(spec, state) : absl::ResourceExhaustedError("disk full");
    }
  } rig({SimulatedDevices("mi210", 1)});
  EXPECT_THAT(rig.ledger().Prepare(PodOf("a", {Sliced(8), Sliced(8)})), FailsWith("disk full"));
  EXPECT_THAT(rig.specs, IsEmpty());
  EXPECT_OK(rig.ledger().Prepare(PodOf("b", {Sliced(64)})));
}

TEST(Ledger, APodThatMayBeRunningKeepsItsGrantIfItsSpecCannotBeWritten) {
  Rig rig({ToyDevices(1)});
  ASSERT_OK(rig.ledger().Prepare(ToyPod("a")));
  rig.spec_error = absl::PermissionDeniedError("read-only");
  EXPECT_THAT(rig.ledger().Prepare(ToyPod("a")), FailsWith("read-only"));
  EXPECT_THAT(rig.SlicesOf("a"), SizeIs(1));
}

TEST(Ledger, AReleaseThatWasDecidedWhileTheOwnersNewGrantWasBeingSavedDoesNothing) {
  struct WatchedRig : Rig {
    using Rig::Rig;
    absl::Status Save(const Records& records) override {
      generation_during_save = ledger().snapshot()->generation;
      return Rig::Save(records);
    }
    uint64_t generation_during_save = 0;
  } rig({ToyDevices(1)});
  AllocationRequest request = ToyPod("static");
  ASSERT_OK(rig.ledger().Prepare(request));
  request.containers[0].cdi_names = {"returned"};
  ASSERT_OK(rig.ledger().Prepare(request));
  ASSERT_OK(rig.ledger().Release("static", rig.generation_during_save));
  EXPECT_THAT(rig.SlicesOf("static"), SizeIs(1));
  EXPECT_TRUE(rig.specs.contains("returned"));
  ASSERT_OK(ReleaseNow(rig.ledger(), "static"));
  EXPECT_THAT(rig.SlicesOf("static"), IsEmpty());
}

TEST(Ledger, AReservationTakesRoomButTouchesNeitherDiskNorHardware) {
  Rig rig({ToyDevices(1)});
  rig.disk_error = absl::InternalError("disk");
  for (const char* pod : {"a", "b", "c", "d"}) ASSERT_OK(rig.ledger().Reserve(ToyPod(pod)));
  EXPECT_TRUE(rig.backends[0].devices[0].partitions.empty());
  EXPECT_TRUE(rig.specs.empty());

  rig.disk_error = absl::OkStatus();
  EXPECT_EQ(RefusalOf(rig.ledger().Prepare(ToyPod("late"))), Refusal::kNoRoom);
  EXPECT_OK(rig.ledger().Prepare(ToyPod("d")));
  rig.ledger().CancelReservation("a");
  EXPECT_OK(rig.ledger().Prepare(ToyPod("late")));
}

}  // namespace
}  // namespace accelslice
