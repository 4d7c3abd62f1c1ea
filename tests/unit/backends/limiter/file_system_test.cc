// The cap, with the state directory on each kind of file system.
#include <sched.h>
#include <sys/mount.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "hal/limiter.h"
#include "tests/unit/backends/limiter/limiter_test.h"

namespace accelslice {
namespace {

// The test's whole tree is a mount, in a namespace of the test's own.
class MountedLimiter : public Limiter {
 protected:
  // `command` runs in an empty directory, and mounts something at $0.
  void MountTree(const std::string& command) {
    if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0) {
      GTEST_SKIP() << "a mount namespace is not allowed here: " << strerror(errno);
    }
    const auto shell =
        sim::Process::Start({"/bin/sh", "-ec", "cd $1; " + command, tree_.Path(), backing_.Path()})
            .value();
    if (shell->Wait().value() != 0) GTEST_SKIP() << "cannot mount it here: " << shell->Log();
    Limiter::SetUp();
  }
  void TearDown() override { umount2(tree_.Path().c_str(), MNT_DETACH); }

  const FileTree backing_;
};

const std::map<std::string, std::string> kMountCommands = {
    {"ext4", "/sbin/mkfs.ext4 -q image 32M; mount -o loop image $0"},
    {"tmpfs", "mount -t tmpfs tmpfs $0"},
    {"overlayfs",
     "mount -t tmpfs tmpfs $1; cd $1; mkdir lower upper work; "
     "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay $0; umount -l $1"}};

class LimiterOn : public MountedLimiter, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { MountTree(kMountCommands.at(GetParam())); }
};

TEST_P(LimiterOn, ProcessesShareTheCapAndAKilledOnesShareComesBack) {
  const auto workload = Hold("workload_linked linked fill:hipMalloc");
  EXPECT_EQ(workload->Output(), "8 0x2\n");
  EXPECT_EQ(Run("workload_linked linked ask:hip-free fill:hipMalloc"), "0\n0 0x2\n");
  EXPECT_EQ(ReadLimiterUse(directory_, kCap).value().used, kCap);

  ASSERT_OK(workload->Stop(SIGKILL));
  EXPECT_EQ(ReadLimiterUse(directory_, kCap).value().used, Mebibytes());
  EXPECT_EQ(Run("workload_linked linked fill:hipMalloc"), "8 0x2\n");
}

TEST_P(LimiterOn, NeitherForkingNorClosingDescriptorsLiftsTheCap) {
  for (const std::string step : {"fork", "close", "close fork", "fork close"}) {
    EXPECT_EQ(Run("workload_linked linked fill:hipMalloc " + step + " fill:hipMalloc"),
              "8 0x2\n0 0x2\n")
        << step;
  }
  EXPECT_EQ(Run("workload_linked linked fill:hipMalloc close drain:hipFree fill:hipMalloc"),
            "8 0x2\n8 0x2\n");
}

TEST_P(LimiterOn, TheFirstReleasesCapIsReportedOnlyWhereItHolds) {
  const limiter::Counters counters = {.attached = limiter::kAttachedByFirstRelease};
  tree_.Write("/container/counters", {reinterpret_cast<const char*>(&counters), sizeof counters});
  EXPECT_EQ(ReadLimiterUse(directory_, kCap).has_value(), GetParam() != "overlayfs");
}

INSTANTIATE_TEST_SUITE_P(, LimiterOn, testing::Values("ext4", "tmpfs", "overlayfs"),
                         [](const auto& info) { return info.param; });

class LimiterOnNoexec : public MountedLimiter {
 protected:
  void SetUp() override { MountTree("mount -t tmpfs -o noexec tmpfs $0"); }
};

TEST_F(LimiterOnNoexec, IsLeftOutAndNoCapIsReported) {
  EXPECT_EQ(copies_.Provide(directory_, kOneSlice).value(), ContainerEdits());
  EXPECT_FALSE(ReadLimiterUse(directory_, kCap).has_value());
}

}  // namespace
}  // namespace accelslice
