#include "hal/host_root.h"

#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

TEST(HostRoot, ReadsDecimalAndHexadecimalNumbers) {
  const FileTree tree = {{"/vendor", "0x1002\n"}, {"/numa_node", "-1\n"}};
  EXPECT_EQ(*tree.root().ReadNumber("/vendor"), 0x1002);
  EXPECT_EQ(*tree.root().ReadNumber("/numa_node"), -1);
}

TEST(HostRoot, AGarbledNumberIsReportedWithItsFileAndContent) {
  const FileTree tree = {{"/vendor", "12\x01x"}};
  EXPECT_THAT(tree.root().ReadNumber("/vendor"), FailsWith(R"(/vendor holds "12\x01x")"));
}

TEST(HostRoot, AMissingFileIsNotFound) {
  EXPECT_TRUE(absl::IsNotFound(FileTree().root().Read("/absent").status()));
}

TEST(HostRoot, AnEndlessFileIsRefused) {
  EXPECT_THAT(HostRoot("/").Read("/dev/zero"), FailsWith("longer than"));
}

TEST(HostRoot, ListsInNaturalOrder) {
  const FileTree tree = {{"/drm/card10", ""}, {"/drm/card2", ""}, {"/drm/version", ""}};
  EXPECT_THAT(*tree.root().List("/drm", "card"), testing::ElementsAre("card2", "card10"));
}

TEST(HostRoot, WritesOnlyAttributesThatExist) {
  const FileTree tree = {{"/count", "16\n"}};
  EXPECT_OK(tree.root().Write("/count", "4"));
  EXPECT_EQ(*tree.root().Read("/count"), "4");
  EXPECT_THAT(tree.root().Write("/absent", "4"), FailsWith("/absent"));
}

}  // namespace
}  // namespace accelslice
