#include "daemon/selftest/container_needs.h"

#include <sys/stat.h>

#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::selftest {
namespace {

TEST(ContainerNeeds, AreCountedWhenTheHostHasThem) {
  const FileTree host = {{"/dev/card", ""}, {"/opt/driver-1/lib", ""}, {"/bin/hook", ""}};
  host.Link("/opt/driver", "/opt/driver-1");
  ASSERT_EQ(chmod(host.Path("/bin/hook").c_str(), 0755), 0);
  const ContainerEdits edits = {
      .nodes = {{"/dev/card0", "/dev/card"}, {"/dev/made", "/dev/made", DeviceNode::Number{9, 1}}},
      .mounts = {{"/driver", "/opt/driver"}},
      .hooks = {{"createRuntime", "/bin/hook"}}};

  EXPECT_EQ(CheckContainerNeeds(host.root(), edits).value_or("failed"),
            "2 device nodes, 1 mount and 1 hook");
}

TEST(ContainerNeeds, EveryFaultIsNamed) {
  const FileTree host = {{"/bin/hook", ""}, {"/dev/directory/file", ""}};
  host.Link("/opt/driver", "/usr");  // This process has that, and the host does not.
  const ContainerEdits edits = {.nodes = {{"/a", "/dev/gone"}, {"/b", "/dev/directory"}},
                                .mounts = {{"/driver", "/opt/driver"}},
                                .hooks = {{"createRuntime", "/bin/hook"}}};

  const absl::StatusOr<std::string> needs = CheckContainerNeeds(host.root(), edits);
  EXPECT_THAT(needs, FailsWith("device node: cannot find /dev/gone"));
  EXPECT_THAT(needs, FailsWith("device node: /dev/directory is not a character device"));
  EXPECT_THAT(needs, FailsWith("mount: cannot find /opt/driver"));
  EXPECT_THAT(needs, FailsWith("hook: /bin/hook is not executable"));
}

TEST(ContainerNeeds, APlainFileIsNoNodeOnARealHost) {
  const FileTree host = {{"/dev/card", ""}, {"/dev/null", ""}};
  EXPECT_THAT(CheckContainerNeeds(host.root(), {.nodes = {{"/dev/card", "/dev/card"}}}),
              FailsWith("/dev/card is not a character device"));
}

}  // namespace
}  // namespace accelslice::selftest
