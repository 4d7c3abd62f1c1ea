#include "daemon/cdi/spec_directory.h"

#include <sys/stat.h>

#include <filesystem>

#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

namespace fs = std::filesystem;
using Links = std::map<std::string, std::string>;
using testing::HasSubstr;

class SpecWithLinks : public testing::Test {
 protected:
  absl::Status Write(const Links& links) {
    return specs_.Write(
        {.names = {"a"}, .edits = {.env = {{kDevicesVariable, "x"}}, .links = links}},
        [] { return "state"; });
  }

  Links LinksOnHost() const {
    Links links;
    for (const fs::path& path : fs::directory_iterator(on_host_)) {
      links["/dev/by-path" / path.filename()] = fs::read_symlink(path);
    }
    return links;
  }

  const FileTree tree_;
  const std::string on_host_ = tree_.Path("/state/containers/a/dev/by-path");
  Clock clock_;
  Loop loop_{clock_};
  UnreadSpecs unread_{loop_};
  SpecDirectory specs_{tree_.Path("/cdi"), tree_.Path("/state"), HostRoot("/host"), {}, unread_};
};

TEST_F(SpecWithLinks, MountsThemReadOnlyForAnyUserUntilItIsRemoved) {
  const Links links = {{"/dev/by-path/one", "../card1"}, {"/dev/by-path/two", "../card2"}};
  const mode_t usual = umask(0077);
  EXPECT_OK(Write(links));
  umask(usual);
  EXPECT_EQ(LinksOnHost(), links);
  EXPECT_EQ(fs::status(on_host_).permissions(), fs::perms{0755});
  EXPECT_THAT(tree_.root().Read("/cdi/accelslice-a.json").value(),
              HasSubstr(R"("mounts":[{"containerPath":"/dev/by-path","hostPath":")" + on_host_ +
                        R"(","options":["ro",)"));

  ASSERT_OK(specs_.Remove("a"));
  EXPECT_TRUE(fs::is_empty(tree_.Path("/state/containers")));
}

TEST_F(SpecWithLinks, FollowsRenumberedDevicesWithinTheMountedDirectory) {
  ASSERT_OK(Write({{"/dev/by-path/one", "../card1"}, {"/dev/by-path/two", "../card2"}}));
  const FileDescriptor mounted = FileDescriptor::Open(on_host_, 0).value();
  const Links later = {{"/dev/by-path/one", "../card0"}, {"/dev/by-path/three", "../card2"}};
  ASSERT_OK(Write(later));
  EXPECT_EQ(LinksOnHost(), later);
  EXPECT_TRUE(fs::equivalent(on_host_, "/proc/self/fd/" + std::to_string(mounted.get())));
}

}  // namespace
}  // namespace accelslice
