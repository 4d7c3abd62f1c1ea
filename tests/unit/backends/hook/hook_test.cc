// Runs the hook on small images, and has glibc's own loader and ldconfig judge the result.
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "hal/files.h"
#include "tests/unit/file_tree.h"

namespace accelslice {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr char kCache[] = "/etc/ld.so.cache";
constexpr char kDriver[] = "/driver/libm.so.6";

// What the command prints. It must succeed.
std::string Shell(const std::string& command) {
  FILE* pipe = popen((command + " 2>&1").c_str(), "r");
  std::string output;
  for (int c = fgetc(pipe); c != EOF; c = fgetc(pipe)) output += static_cast<char>(c);
  EXPECT_EQ(pclose(pipe), 0) << command << "\n" << output;
  return output;
}

std::string AsRoot(const std::string& command) {
  return Shell(geteuid() == 0 ? command : "unshare --map-root-user " + command);
}

// The lines of `ldconfig -p` that name a library.
std::vector<std::string> Entries(const std::string& cache) {
  std::vector<std::string> lines = absl::StrSplit(Shell("/sbin/ldconfig -p -C " + cache), '\n');
  std::erase_if(lines, [](const std::string& line) { return !line.starts_with('\t'); });
  return lines;
}

std::vector<std::string> Names(const std::vector<std::string>& entries) {
  std::vector<std::string> names;
  for (const std::string& entry : entries) names.push_back(entry.substr(1, entry.find(' ') - 1));
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

class Hook : public testing::Test {
 protected:
  std::string Image(const std::string& path) const { return bundle_.Path("/rootfs" + path); }

  std::string RunHook(const std::string& job, const std::string& operands) {
    if (!fs::exists(bundle_.Path("/" + job))) bundle_.Link("/" + job, HOOK);
    bundle_.Write("/state", R"({"bundle": ")" + bundle_.Path() + R"("})");
    return AsRoot(
        absl::StrCat(bundle_.Path("/" + job), " ", operands, " <", bundle_.Path("/state")));
  }

  // Each is a destination and a source within the bundle.
  void SetMounts(const std::vector<std::pair<std::string, std::string>>& mounts) {
    std::vector<std::string> entries;
    for (const auto& [destination, source] : mounts) {
      entries.push_back(absl::StrCat(R"({"destination": ")", destination, R"(", "source": ")",
                                     bundle_.Path(source), R"("})"));
    }
    bundle_.Write("/config.json", absl::StrCat(R"({"root": {"path": "rootfs"}, "mounts": [)",
                                               absl::StrJoin(entries, ","), "]}"));
  }

  std::string AddDriver() {
    SetMounts({{kDriver, "/library"}});
    return RunHook("add-libraries", "/driver");
  }

  // Copies the file of this process's own library whose name starts with `name`.
  void Install(const std::string& name, const std::string& path) {
    const std::string maps = ReadFile("/proc/self/maps", 1 << 20).value();
    const size_t at = maps.find("/" + name);
    const size_t start = maps.rfind(' ', at) + 1;
    fs::create_directories(fs::path(Image(path)).parent_path());
    fs::copy_file(maps.substr(start, maps.find('\n', at) - start), Image(path));
  }

  // Only the cache leads to its libraries. libstdc++ needs libm, of which it has its own.
  void InstallGlibc(const std::string& format) {
    Install("ld-linux", "/ld.so");
    for (const std::string name : {"libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6"}) {
      Install(name, "/own/" + name);
    }
    Install("libgcc_s.so.1", "/own/glibc-hwcaps/x86-64-v2/libgcc_s.so.1");
    Install("libm.so.6", kDriver);
    bundle_.Write("/rootfs/etc/ld.so.conf", "include /etc/ld.so.conf.d/*.conf\n");
    bundle_.Write("/rootfs/etc/ld.so.conf.d/own.conf", "/own\n");
    AsRoot(absl::StrCat("/sbin/ldconfig -c ", format, " -r ", Image("")));
  }

  std::string Loaded() {
    return AsRoot("/usr/sbin/chroot " + Image("") + " /ld.so --list /own/libstdc++.so.6");
  }

  const FileTree bundle_ = {{"/config.json", R"({"root": {"path": "rootfs"}})"},
                            {"/rootfs/etc/hostname", ""}};
};

TEST_F(Hook, TheLoaderPrefersTheAddedLibraryAndKeepsAllOthers) {
  InstallGlibc("new");
  const std::vector<std::string> before = Entries(Image(kCache));
  for (int start = 0; start < 2; ++start) EXPECT_EQ(AddDriver(), "");
  EXPECT_THAT(Loaded(), HasSubstr(kDriver));
  std::vector<std::string> after = Entries(Image(kCache));
  EXPECT_EQ(std::erase_if(after, [](const std::string& line) { return line.ends_with(kDriver); }),
            1);
  EXPECT_EQ(after, before);

  AsRoot("/sbin/ldconfig -r " + Image(""));
  EXPECT_THAT(Loaded(), HasSubstr(kDriver));
}

TEST_F(Hook, ReadsTheFormatOfOlderImages) {
  InstallGlibc("compat");
  EXPECT_EQ(AddDriver(), "");
  EXPECT_THAT(Loaded(), HasSubstr(kDriver));
}

TEST_F(Hook, SortsAsLdconfigDoes) {
  const std::vector<std::string> sorted = Names(Entries(kCache));
  std::vector<std::string> shuffled = sorted;
  std::ranges::shuffle(shuffled, std::mt19937());
  // Each has a directory of its own, since those of one directory are added in order.
  std::vector<std::pair<std::string, std::string>> mounts;
  std::string directories;
  for (const std::string& name : shuffled) {
    absl::StrAppend(&directories, " /", mounts.size());
    mounts.emplace_back(absl::StrCat("/", mounts.size(), "/", name), "/library");
  }
  SetMounts(mounts);
  EXPECT_EQ(RunHook("add-libraries", directories), "");
  EXPECT_EQ(Names(Entries(Image(kCache))), sorted);
}

TEST_F(Hook, AddsTheLibrariesThatAMountedDirectoryHasAtEachStart) {
  for (const char* file : {"common/liba.so", "common/notes.socket", "driver/libb.so.1"}) {
    bundle_.Write(absl::StrCat("/host/", file), "");
  }
  bundle_.Link("/escaping/common", bundle_.Path("/host/common"));
  const auto added_from = [&](const std::string& source) {
    fs::remove(Image(kCache));
    SetMounts({{"/lib64", source}, {"/lib", "/host"}});
    EXPECT_EQ(RunHook("add-libraries", "/lib64/common /lib64/driver /lib64/absent"), "");
    return Entries(Image(kCache));
  };
  EXPECT_THAT(added_from("/host"), ElementsAre(HasSubstr("=> /lib64/driver/libb.so.1"),
                                               HasSubstr("=> /lib64/common/liba.so")));
  fs::remove(bundle_.Path("/host/driver/libb.so.1"));
  EXPECT_THAT(added_from("/host"), ElementsAre(HasSubstr("liba.so")));

  bundle_.Write("/escaping/driver/libown.so", "");
  EXPECT_THAT(added_from("/escaping"), ElementsAre(HasSubstr("libown.so")));
}

TEST_F(Hook, AnImageWithoutGlibcGetsOnlyACacheThatAnyUserCanRead) {
  const mode_t usual = umask(0077);
  EXPECT_EQ(AddDriver(), "");
  umask(usual);
  EXPECT_THAT(ListDirectory(Image("/etc")).value(), ElementsAre("hostname", "ld.so.cache"));
  EXPECT_EQ(fs::status(Image(kCache)).permissions(), fs::perms{0644});
}

TEST_F(Hook, AGarbledCacheIsLeftAsItIs) {
  InstallGlibc("new");
  const std::string whole = ReadFile(Image(kCache), 1 << 20).value();
  for (const size_t length : {size_t{10}, size_t{30}, size_t{60}, size_t{200}}) {
    bundle_.Write(std::string("/rootfs") + kCache, whole.substr(0, length));
    EXPECT_THAT(AddDriver(), HasSubstr("garbled"));
    EXPECT_EQ(ReadFile(Image(kCache), 1 << 20).value(), whole.substr(0, length));
  }
}

TEST_F(Hook, TheImagesLinksAndPipesLeadNowhere) {
  bundle_.Write("/host/preload", "the host's");
  fs::create_symlink(bundle_.Path("/host/preload"), Image(kCache));
  fs::create_symlink("../../host/preload", Image("/etc/ld.so.preload"));
  fs::create_symlink(bundle_.Path("/host"), Image("/etc/ld.so.conf.d"));
  EXPECT_EQ(AddDriver(), "");
  EXPECT_EQ(RunHook("keep-preloads", bundle_.Path("/ours") + " limiter.so"), "");
  EXPECT_EQ(bundle_.root().Read("/ours").value(), "limiter.so");
  EXPECT_THAT(ListDirectory(bundle_.Path("/host")).value(), ElementsAre("preload"));
  EXPECT_EQ(bundle_.root().Read("/host/preload").value(), "the host's");

  fs::remove(Image(kCache));
  ASSERT_EQ(mkfifo(Image(kCache).c_str(), 0644), 0);
  EXPECT_EQ(AddDriver(), "");
  EXPECT_THAT(Entries(Image(kCache)), ElementsAre(HasSubstr(kDriver)));
}

TEST_F(Hook, KeepsTheImagesPreloadsAfterOurs) {
  bundle_.Write("/rootfs/etc/ld.so.preload", "theirs.so\n");
  EXPECT_THAT(RunHook("keep-preloads", bundle_.Path("/ours") + " limiter.so"), IsEmpty());
  EXPECT_EQ(bundle_.root().Read("/ours").value(), "limiter.so\ntheirs.so");
}

TEST_F(Hook, KeepsThePreloadsThatThePodMountsInPlaceOfTheImages) {
  bundle_.Write("/rootfs/etc/ld.so.preload", "image.so");
  bundle_.Write("/volume/ld.so.preload", "agent.so");
  bundle_.Link("/escaping/ld.so.preload", bundle_.Path("/volume/ld.so.preload"));
  const auto preloads_with = [&](const std::string& destination, const std::string& source) {
    SetMounts({{destination, source}});
    EXPECT_THAT(RunHook("keep-preloads", bundle_.Path("/ours") + " limiter.so"), IsEmpty());
    return bundle_.root().Read("/ours").value();
  };
  EXPECT_EQ(preloads_with("/etc/ld.so.preload", "/volume/ld.so.preload"), "limiter.so\nagent.so");
  EXPECT_EQ(preloads_with("/etc/", "/volume"), "limiter.so\nagent.so");
  EXPECT_EQ(preloads_with("/etc", "/escaping"), "limiter.so");
  EXPECT_EQ(preloads_with("/etc/agent", "/volume"), "limiter.so\nimage.so");
  EXPECT_EQ(preloads_with("/etc/ld.so.preload", "/ours"), "limiter.so\nimage.so");
}

TEST_F(Hook, GivesAContainerItsOwnPreloadsAndLeavesTheSharedFileAlone) {
  bundle_.Write("/rootfs/etc/ld.so.preload", "theirs.so\n");
  bundle_.Write("/shared", "limiter.so\n");
  bundle_.Write("/combined", "limiter.so\n");
  bundle_.Link("/keep-preloads", HOOK);
  // The shell stands for the container's first process.
  bundle_.Write("/start", R"(
    unshare --mount sh -c 'mount --bind combined rootfs/etc/ld.so.preload; echo $$; exec cat gate' | {
      read pid
      for file in shared combined; do
        echo "{\"bundle\": \"$PWD\", \"pid\": $pid}" | ./keep-preloads "$PWD/$file" limiter.so shared
        cat "/proc/$pid/root$PWD/rootfs/etc/ld.so.preload"
      done
      test -w "/proc/$pid/root$PWD/rootfs/etc/ld.so.preload" || echo read-only
      : >gate
    })");
  ASSERT_EQ(mkfifo(bundle_.Path("/gate").c_str(), 0600), 0);
  EXPECT_EQ(AsRoot("env -C " + bundle_.Path() + " sh start"),
            "limiter.so\nlimiter.so\ntheirs.so\nread-only\n");
  EXPECT_EQ(bundle_.root().Read("/shared").value(), "limiter.so");
  EXPECT_EQ(bundle_.root().Read("/combined").value(), "limiter.so");
}

TEST_F(Hook, StopsAContainerInWhichOneSpecWouldUndoTheSliceOfAnother) {
  const auto check_first = [&](const std::vector<std::string>& specs,
                               std::vector<std::string> hooks = {}) {
    for (const std::string& spec : specs) {
      hooks.push_back(absl::StrCat(R"({"args": ["check-requests", ")",
                                   absl::StrJoin(absl::StrSplit(spec, ' '), R"(", ")"), R"("]})"));
    }
    bundle_.Write("/config.json",
                  absl::StrCat(R"({"hooks": {"createRuntime": [{"path": "/other"}, )",
                               absl::StrJoin(hooks, ","), "]}}"));
    RunHook("check-requests", "idle");
    return Shell(absl::StrCat(bundle_.Path("/check-requests "), specs[0], " <",
                              bundle_.Path("/state"), " 2>&1; echo $?"));
  };
  const std::string slice = "a uses=hip slices=hip";
  EXPECT_EQ(check_first({slice}), "0\n");
  EXPECT_EQ(check_first({slice, slice, "a uses=hip", "a combined"}), "0\n");
  EXPECT_EQ(check_first({slice, "b uses=intel slices=intel"}), "0\n");
  EXPECT_EQ(check_first({"a uses=hip", "b uses=hip"}), "0\n");
  const auto refused = testing::EndsWith("name that claim without a request\n1\n");
  EXPECT_THAT(check_first({slice, slice}), refused);
  EXPECT_THAT(check_first({slice, "b uses=hip", "b combined"}), refused);
  EXPECT_THAT(check_first({slice, slice, "a combined", "b uses=hip"}), refused);

  const std::string capped = "a uses=limiter slices=limiter";
  const std::string of_a_pod = R"({"args": ["keep-preloads", "file", "entry"]})";
  EXPECT_THAT(check_first({capped}, {of_a_pod}), refused);
  EXPECT_EQ(check_first({slice}, {of_a_pod}), "0\n");
  EXPECT_EQ(check_first({capped}, {R"({"args": ["keep-preloads", "file", "entry", "shared"]})"}),
            "0\n");
}

// No kernel without a card lists a region, so plain files stand for the kernel's. What the hook
// writes to one follows what it held.
class CgroupCap : public Hook {
 protected:
  static constexpr char kOwn[] = "/kubepods.slice/pod1.slice/cri-containerd-c0ffee.scope";
  static constexpr char kListed[] =
      "drm/0000:00:02.0/vram0 max\nnvidia/00000000:4B:00.0/vidmem max\n"
      "nvidia/00000000:01:00.0/vidmem max\nnvidia/00000000:02:00.0/vidmem 1000\n";

  // Gives the container a hook for each of `specs`, and returns what the first one prints.
  std::string Cap(const std::string& cgroups, const std::vector<std::string>& specs,
                  const std::string& mount_options = "rw") {
    std::string hooks = R"({"path": "/other"}, {"args": ["keep-preloads", "file", "entry"]})";
    for (const std::string& spec : specs) {
      absl::StrAppend(&hooks, R"(, {"args": ["cap-cgroup", ")",
                      absl::StrJoin(absl::StrSplit(spec, ' '), R"(", ")"), R"("]})");
    }
    bundle_.Write("/config.json", R"({"hooks": {"createRuntime": [)" + hooks + "]}}");
    bundle_.Write("/process/cgroup", cgroups + "\n");
    if (!fs::exists(bundle_.Path("/cap-cgroup"))) bundle_.Link("/cap-cgroup", HOOK);
    bundle_.Write("/start", R"(
      mount --bind -o $1 cgroups /sys/fs/cgroup && mount --bind process /proc/$$ && shift &&
      echo "{\"id\": \"c0ffee\", \"bundle\": \"$PWD\", \"pid\": $$}" | ./cap-cgroup "$@")");
    return AsRoot(absl::StrCat("unshare --mount env -C ", bundle_.Path(), " sh start ",
                               mount_options, " ", specs[0]));
  }

  static std::string File(const std::string& cgroup) { return "/cgroups" + cgroup + "/dmem.max"; }
  std::string Written(const std::string& cgroup = kOwn) const {
    return ReadFile(bundle_.Path(File(cgroup)), 4096).value().substr(sizeof kListed - 1);
  }

  void SetUp() override { bundle_.Write(File(kOwn), kListed); }

  const std::string own_ = absl::StrCat("0::", kOwn);
  const std::string slice_ = "nvidia/00000000:4b:00.0/vidmem=2048";
};

TEST_F(CgroupCap, LowersOnlyTheListedRegionsOfItsSlicesAndRaisesNone) {
  EXPECT_EQ(Cap(own_, {slice_ + " nvidia/00000000:02:00.0/vidmem=4096 unlisted=1"}), "");
  EXPECT_EQ(Written(), "nvidia/00000000:4B:00.0/vidmem 2048\n");
}

TEST_F(CgroupCap, ARequestsHookSetsTheSumsOfTheWholeClaim) {
  const std::string other = "nvidia/00000000:01:00.0/vidmem=85899345920";
  EXPECT_EQ(Cap(own_, {slice_, "nvidia/00000000:4b:00.0/vidmem=4096 " + other, slice_, other}), "");
  EXPECT_EQ(Written(),
            "nvidia/00000000:01:00.0/vidmem 85899345920\nnvidia/00000000:4B:00.0/vidmem 4096\n");
}

TEST_F(CgroupCap, DoesNothingUnderVersionOneOrWithoutTheController) {
  EXPECT_EQ(Cap(absl::StrCat("5:memory:", kOwn), {slice_}), "");
  EXPECT_EQ(Cap(absl::StrCat("5:memory:", kOwn, "\n0::/"), {slice_}), "");
  EXPECT_EQ(Written(), "");
  bundle_.Remove(File(kOwn));
  EXPECT_EQ(Cap(own_, {slice_}), "");
  EXPECT_FALSE(fs::exists(bundle_.Path(File(kOwn))));
}

TEST_F(CgroupCap, LeavesACgroupThatOthersShareAlone) {
  const std::string pod = fs::path(kOwn).parent_path();
  bundle_.Write(File(pod), kListed);
  EXPECT_THAT(Cap("0::" + pod, {slice_}), HasSubstr("is not its own"));
  EXPECT_EQ(Written(pod), "");
}

TEST_F(CgroupCap, AFailureDoesNotStopTheContainer) {
  EXPECT_THAT(Cap(own_, {slice_}, "ro"), HasSubstr("cannot write /sys/fs/cgroup/kubepods.slice"));
  EXPECT_THAT(Cap(own_, {slice_, "garbled"}), HasSubstr("leaves the container as it is"));
  EXPECT_EQ(Written(), "");
}

}  // namespace
}  // namespace accelslice
