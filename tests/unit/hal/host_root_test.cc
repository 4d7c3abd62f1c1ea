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

TEST(HostRoot, ResolvesAnAbsoluteLinkFromTheHostsRoot) {
  const FileTree tree = {{"/opt/release/lib/libx.so.1.2", ""}};
  tree.Link("/opt/release/lib/libx.so.1", "libx.so.1.2");
  tree.Link("/opt/current", "/opt/release/");
  tree.Link("/usr/lib/libx.so", "/opt/current/lib/libx.so.1");
  EXPECT_EQ(tree.root().Resolve("/usr/lib/libx.so").value(), "/opt/release/lib/libx.so.1.2");
}

TEST(HostRoot, ResolvesThroughTheImagesLinksToTheHostsOwnEntries) {
  const FileTree host = {{"/etc/driver.info", ""}};
  host.Link("/etc/alternatives/libx.so", "/opt/libx.so.1");
  host.Link("/etc/moved.info", "/opt/libx.so.1");
  const FileTree tree = {{"/opt/libx.so.1", ""}};
  tree.Link("/proc/1/root", host.Path());
  for (const std::string name : {"alternatives", "driver.info", "moved.info", "absent.info"}) {
    tree.Link("/etc/" + name, tree.Path("/proc/1/root/etc/" + name));
  }
  EXPECT_EQ(tree.root().Resolve("/etc/driver.info").value(), "/etc/driver.info");
  EXPECT_EQ(tree.root().Resolve("/etc/alternatives/libx.so").value(), "/opt/libx.so.1");
  EXPECT_EQ(tree.root().Resolve("/etc/moved.info").value(), "/opt/libx.so.1");
  EXPECT_TRUE(absl::IsNotFound(tree.root().Resolve("/etc/absent.info").status()));
}

TEST(HostRoot, ALinkToWhatOnlyThisProcessHasLeadsNowhere) {
  const FileTree tree;
  tree.Link("/null", "/dev/null");
  EXPECT_TRUE(absl::IsNotFound(tree.root().Resolve("/null").status()));
  EXPECT_THAT(tree.root().Resolve("/null"), FailsWith("cannot find /null"));
}

TEST(HostRoot, ResolvesTheParentOfALinksTargetAndNeverAboveTheRoot) {
  const FileTree tree = {{"/usr/lib/file", ""}, {"/usr/bin/tool", ""}};
  tree.Link("/lib", "usr/lib");
  tree.Link("/up", "../../../usr");
  EXPECT_EQ(tree.root().Resolve("/lib/../bin/./tool").value(), "/usr/bin/tool");
  EXPECT_EQ(tree.root().Resolve("/up//lib/").value(), "/usr/lib");
  EXPECT_EQ(tree.root().Resolve("/up/../..").value(), "/");
}

TEST(HostRoot, ResolvesNeitherALoopNorAPathThroughAFile) {
  const FileTree tree = {{"/file", ""}};
  tree.Link("/here", "/there");
  tree.Link("/there", "here");
  EXPECT_THAT(tree.root().Resolve("/here"), FailsWith("symbolic links"));
  EXPECT_THAT(tree.root().Resolve("/file/entry"), FailsWith("Not a directory"));
}

TEST(HostRoot, TellsItsObserverOfThePathsAskedFor) {
  const FileTree tree = {{"/vendor", "1"}};
  std::vector<std::string> seen;
  const HostRoot root(tree.Path(), [&](absl::string_view path) { seen.emplace_back(path); });
  EXPECT_OK(root.Read("/vendor"));
  EXPECT_FALSE(root.Exists("/absent"));
  EXPECT_THAT(seen, testing::ElementsAre("/vendor", "/absent"));
}

}  // namespace
}  // namespace accelslice
