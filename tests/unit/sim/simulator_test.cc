#include "tests/sim/hardware/simulator.h"

#include <fcntl.h>
#include <poll.h>

#include <filesystem>
#include <future>
#include <map>

#include "hal/files.h"
#include "tests/sim/hardware/kernel.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::sim {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

constexpr PciAddress kCard{.bus = 0x63};

class Simulator : public ::testing::Test {
 protected:
  std::string ReadNode(const std::string& path) const {
    return tree_.root().Read("/sys/class/kfd/kfd/topology/nodes/" + path + "/properties").value();
  }

  // Every entry that a backend can see, with each file's content.
  std::map<std::string, std::string> Snapshot() const {
    std::map<std::string, std::string> entries;
    for (const char* top : {"/sys", "/dev"}) {
      for (const auto& entry : fs::recursive_directory_iterator(tree_.Path(top))) {
        EXPECT_TRUE(entry.exists()) << entry << " is a dangling link";
        if (entry.path().filename() == "generation_id") continue;
        entries[entry.path()] = entry.is_regular_file() ? ReadFile(entry.path(), 4096).value() : "";
      }
    }
    return entries;
  }

  FileTree tree_;
};

TEST_F(Simulator, Mi210HasTwoHivesOfFour) {
  ASSERT_OK(Create("mi210", tree_.Path()));
  EXPECT_THAT(PciBus(tree_.root()).Functions(0x1002), SizeIs(8));
  EXPECT_THAT(ReadNode("2"), AllOf(HasSubstr("simd_count 416\n"), HasSubstr("io_links_count 4\n"),
                                   HasSubstr("p2p_links_count 5\n")));
  EXPECT_THAT(ReadNode("2/io_links/1"), AllOf(HasSubstr("type 11\n"), HasSubstr("weight 15\n")));
  EXPECT_THAT(ReadNode("2/p2p_links/1"), HasSubstr("node_to 6\nweight 72\n"));
}

TEST_F(Simulator, RefusesBadInputAndSaysWhatWouldDo) {
  EXPECT_THAT(Create("mi999", tree_.Path()), FailsWith("the profiles are "));
  EXPECT_THAT(Inject(tree_.Path(), Fault::kFail, kCard), FailsWith("not a node made by"));
  ASSERT_OK(Create("mi210", tree_.Path()));
  EXPECT_THAT(Create("mi210", tree_.Path()), FailsWith("is not empty"));
  EXPECT_THAT(Inject(tree_.Path(), Fault::kFail, {.bus = 1}), FailsWith("are 0000:63:00.0, "));
}

TEST_F(Simulator, RemovedCardLeavesNoTrace) {
  ASSERT_OK(Create("mi210", tree_.Path()));
  ASSERT_OK(Inject(tree_.Path(), Fault::kRemove, kCard));
  for (const auto& [path, content] : Snapshot()) {
    for (const char* trace : {"0000:63:00.0", "renderD128", "nodes/2", "node_to 2\n"}) {
      EXPECT_THAT(path + content, Not(HasSubstr(trace)));
    }
  }
  EXPECT_THAT(Inject(tree_.Path(), Fault::kFail, kCard), FailsWith("heal it first"));
}

TEST_F(Simulator, ACardThatReturnsGetsTheLowestFreeNumbers) {
  const std::vector<PciAddress> cards = Create("mi210", tree_.Path()).value();
  for (const int gone : {0, 5}) ASSERT_OK(Inject(tree_.Path(), Fault::kRemove, cards[gone]));
  for (const int back : {5, 0}) ASSERT_OK(Inject(tree_.Path(), Fault::kHeal, cards[back]));
  EXPECT_TRUE(tree_.root().Exists(cards[5].SysfsPath() + "/drm/renderD128"));
  EXPECT_TRUE(tree_.root().Exists(cards[0].SysfsPath() + "/drm/renderD133"));
}

TEST_F(Simulator, HealUndoesEveryFault) {
  ASSERT_OK(Create("mi300x", tree_.Path()));
  const auto healthy = Snapshot();
  for (const Fault fault : {Fault::kFail, Fault::kHang, Fault::kRemove}) {
    ASSERT_OK(Inject(tree_.Path(), fault, kCard));
    EXPECT_NE(Snapshot(), healthy);
    ASSERT_OK(Inject(tree_.Path(), Fault::kHeal, kCard));
    EXPECT_EQ(Snapshot(), healthy);
  }
}

TEST_F(Simulator, ReaderOfAHungCardWaitsUntilItIsHealedOrRemoved) {
  ASSERT_OK(Create("mi210", tree_.Path()));
  for (const Fault release : {Fault::kHeal, Fault::kRemove}) {
    ASSERT_OK(Inject(tree_.Path(), Fault::kHang, kCard));
    const auto reader = FileDescriptor::Open(tree_.Path(kCard.SysfsPath("ras/umc_err_count")),
                                             O_RDONLY | O_NONBLOCK);
    ASSERT_OK(reader);
    pollfd ready{.fd = reader->get(), .events = POLLIN};
    ASSERT_OK(Inject(tree_.Path(), Fault::kHang, kCard));
    EXPECT_EQ(poll(&ready, 1, 0), 0);
    ASSERT_OK(Inject(tree_.Path(), release, kCard));
    EXPECT_EQ(poll(&ready, 1, 0), 1);
  }
}

TEST_F(Simulator, OneKernelServesANodeAtATime) {
  EXPECT_THAT(Kernel::Start(tree_.Path()), FailsWith("not a node made by"));
  ASSERT_OK(Create("mi210", tree_.Path()));
  std::unique_ptr<Kernel> kernel = Kernel::Start(tree_.Path()).value();
  EXPECT_FALSE(kernel->HasControls());
  EXPECT_THAT(Kernel::Start(tree_.Path()), FailsWith("the only kernel"));
  kernel.reset();
  ASSERT_OK(Kernel::Start(tree_.Path()));
}

TEST_F(Simulator, KernelActsOnEarlierWritesAndEndsWithTheNode) {
  ASSERT_OK(Create("mi300x", tree_.Path()));
  ASSERT_OK(tree_.root().Write(kCard.SysfsPath("current_compute_partition"), "DPX"));
  const auto kernel = Kernel::Boot(tree_.Path(), Kernel::IfTaken::kFail).value();
  EXPECT_THAT(ReadNode("2"), HasSubstr("num_xcc 4"));
  std::future<absl::Status> ended = std::async(std::launch::async, &Kernel::Run, kernel.get());
  tree_.Remove(kStateDirectory);
  ASSERT_OK(ended.get());
}

}  // namespace
}  // namespace accelslice::sim
