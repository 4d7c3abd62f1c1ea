// What each process takes of a card.
#include "tests/sim/hardware/amd/processes.h"

#include "tests/sim/hardware/simulator.h"
#include "tests/unit/backends/hip/kfd_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::hip {
namespace {

using ::testing::IsEmpty;
using ::testing::Optional;
using Users = std::map<int, Consumption>;

const std::string kProc = "/sys/class/kfd/kfd/proc";

// Two partitions of one card, which KFD calls 111 and 222.
class KfdProcess : public ::testing::Test, public KfdTree {
 protected:
  KfdProcess() {
    AddGpu(2, kMi300xCpx);
    AddGpu(3, With(kMi300xCpx, {{"location_id", 0x201}}));
    Write(Node(2, "/gpu_id"), "111\n");
    Write(Node(3, "/gpu_id"), "222\n");
  }

  std::optional<Users> UsersOf(int partition) const {
    return Scan().devices.at(partition).consumption_by_process;
  }
};

TEST_F(KfdProcess, CountsOnlyOnThePartitionWhereItHoldsMemory) {
  Write(kProc + "/40/vram_111", "0\n");
  Write(kProc + "/40/vram_222", "3145728\n");
  Write(kProc + "/40/stats_222/cu_occupancy", "19\n");
  EXPECT_THAT(UsersOf(0), Optional(IsEmpty()));
  EXPECT_EQ(UsersOf(1), (Users{{40, {Mebibytes(3), 50}}}));
}

TEST_F(KfdProcess, WhatTheDriverDoesNotReportStaysUnknown) {
  EXPECT_EQ(UsersOf(0), std::nullopt);
  Write(kProc + "/40/pasid", "32769\n");
  EXPECT_EQ(UsersOf(0), std::nullopt);
  Write(kProc + "/40/vram_111", "3145728\n");
  EXPECT_EQ(UsersOf(0), (Users{{40, {.memory_used = Mebibytes(3)}}}));
  for (const char* garbled : {"18446744073709547520", "9223372036854775807", "-1", "?"}) {
    Write(kProc + "/40/vram_111", garbled);
    EXPECT_EQ(UsersOf(0), (Users{{40, {}}})) << garbled;
  }
  Remove(Node(2, "/gpu_id"));
  EXPECT_EQ(UsersOf(0), std::nullopt);
}

TEST_F(KfdProcess, ASampleThatHangsCostsNeitherTheCardsHealthNorAnotherCardsSample) {
  AddGpu(4, kMi210);
  Write(Node(4, "/gpu_id"), "333\n");
  Write(kProc + "/40/vram_111", "3145728\n");
  Write(kProc + "/40/vram_333", "1048576\n");
  Write(kProc + "/40/stats_333/cu_occupancy", "26\n");
  sim::Tree kernel(Path());
  kernel.Block(kProc + "/40/stats_111/cu_occupancy");

  const ScanResult scan = Scan();
  EXPECT_EQ(scan.devices.at(0).health, Health());
  EXPECT_EQ(scan.devices.at(0).consumption_by_process, (Users{{40, {Mebibytes(3)}}}));
  EXPECT_EQ(scan.devices.at(2).consumption_by_process, (Users{{40, {Mebibytes(1), 25}}}));
  kernel.Remove(kProc + "/40");
  EXPECT_OK(kernel.status());
}

TEST(SimulatedProcesses, ComeAndGoOnEveryModel) {
  for (const auto& [profile, idle_mib] : {std::pair{"mi210", 11}, {"mi300x", 283}, {"k100", 2}}) {
    SCOPED_TRACE(profile);
    const FileTree tree;
    ASSERT_OK(sim::Create(profile, tree.Path()));
    const std::unique_ptr<Driver> driver = MakeBackend().make_driver(tree.root(), {});
    const PciAddress card = driver->Scan()->devices.at(0).pci_address;
    ASSERT_OK(sim::Occupy(tree.Path(), card, 40, Mebibytes(1000), 25));
    ASSERT_OK(sim::Occupy(tree.Path(), card, 41, Mebibytes(500)));
    const ScanResult busy = driver->Scan().value();
    EXPECT_THAT(busy.problems, IsEmpty());
    EXPECT_EQ(busy.devices.at(0).consumption_by_process,
              (Users{{40, {Mebibytes(1000), 25}}, {41, {Mebibytes(500), 0}}}));
    EXPECT_EQ(busy.devices.at(0).readings.memory_used, Mebibytes(idle_mib + 1500));
    EXPECT_THAT(busy.devices.at(1).consumption_by_process, Optional(IsEmpty()));

    for (const int pid : {40, 41}) ASSERT_OK(sim::Vacate(tree.Path(), card, pid));
    const Device idle = driver->Scan()->devices.at(0);
    EXPECT_THAT(idle.consumption_by_process, Optional(IsEmpty()));
    EXPECT_EQ(idle.readings.memory_used, Mebibytes(idle_mib));
    EXPECT_THAT(sim::Vacate(tree.Path(), card, 40), FailsWith("process 40 does not use"));
    EXPECT_THAT(sim::Occupy(tree.Path(), {.bus = 1}, 40, Mebibytes(1)), FailsWith("no AMD GPU"));
  }
}

}  // namespace
}  // namespace accelslice::hip
