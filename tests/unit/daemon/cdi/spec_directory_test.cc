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

using ClaimSpec = SpecWithLinks;

Spec OfClaim(const std::string& name, std::vector<LimiterShare> limiter = {}) {
  return {{name}, {.env = {{kDevicesVariable, "x"}}}, std::move(limiter), ClaimPart{"uid"}};
}

TEST_F(ClaimSpec, LiesUnderANameThatTheFirstReleaseDoesNotImport) {
  ASSERT_OK(specs_.Write(OfClaim("c"), [] { return "claim"; }));
  const std::string file = ListDirectory(tree_.Path("/cdi")).value().at(0);
  EXPECT_FALSE(file.starts_with("accelslice-")) << file;
  EXPECT_THAT(specs_.List(), testing::IsEmpty());
  EXPECT_THAT(specs_.List(FrontEnd::kDra), testing::ElementsAre("c"));
  EXPECT_EQ(specs_.ReadState("c", FrontEnd::kDra).value(), "claim");

  tree_.Write("/cdi/" + file + ".tmp", "");
  ASSERT_OK(specs_.RemoveDrafts());
  ASSERT_OK(specs_.Remove("c"));
  EXPECT_TRUE(fs::is_empty(tree_.Path("/cdi")));
}

TEST_F(ClaimSpec, ACombinedOneMountsTheCountersOfItsRequests) {
  const LimiterShare first = {Mebibytes(1), {.bus = 0x63}, {"one", 0}};
  const LimiterShare second = {Mebibytes(2), {.bus = 0x43}, {"two", 0}};
  for (const Spec& spec :
       {OfClaim("one", {first}), OfClaim("two", {second}), OfClaim("all", {{}, first, second})})
    ASSERT_OK(specs_.Write(spec, [] { return ""; }));

  const std::string all = ReadFile(specs_.PathOf("all", FrontEnd::kDra), 1 << 20).value();
  const std::string files = tree_.Path("/state/containers/");
  EXPECT_THAT(
      all, HasSubstr(R"("/.accelslice/counters","hostPath":")" + files + "one/limiter/counters\""));
  EXPECT_THAT(all, HasSubstr(R"("/.accelslice/counters-1","hostPath":")" + files +
                             "two/limiter/counters\""));
  EXPECT_TRUE(fs::exists(files + "all/limiter/counters-1")) << "its mount point";
  EXPECT_EQ(tree_.root().Read("/state/containers/all/limiter/shares").value(),
            "0000:00:00.0 0\n0000:63:00.0 1048576\n0000:43:00.0 2097152");
  EXPECT_EQ(tree_.root().Read("/state/containers/two/limiter/limit").value(), "2097152");
}

TEST_F(ClaimSpec, ARefusalIsANodeThatCannotExistAndSparesTheCounters) {
  ASSERT_OK(specs_.Write(OfClaim("c", {{Mebibytes(1), {}, {"c", 0}}}), [] { return ""; }));
  Spec refused = OfClaim("c");
  refused.refusal = "the reason";
  ASSERT_OK(specs_.Write(refused, [] { return ""; }));
  EXPECT_THAT(ReadFile(specs_.PathOf("c", FrontEnd::kDra), 1 << 20).value(),
              HasSubstr(R"("hostPath":"/dev/null/accelslice: the reason")"));
  EXPECT_TRUE(fs::exists(tree_.Path("/state/containers/c/limiter/counters")));
}

}  // namespace
}  // namespace accelslice
