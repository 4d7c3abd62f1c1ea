#include "daemon/selftest/host_copy.h"

#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/unit/file_tree.h"

namespace accelslice::selftest {
namespace {

using testing::ElementsAre;

// As "/directory/", "/file: content" and "/link -> target".
std::vector<std::string> Copy(const FileTree& host, const std::set<std::string>& paths) {
  std::vector<std::string> lines;
  for (const auto& [path, entry] : CopyHost(host.Path(), paths).entries) {
    using enum HostCopy::Entry::Kind;
    const char* mark = entry.kind == kFile ? ": " : entry.kind == kLink ? " -> " : "/";
    lines.push_back(path + mark + entry.text);
  }
  return lines;
}

TEST(HostCopy, HasWhatWasReadAndTheWayToIt) {
  const FileTree host = {{"/sys/devices/card/vendor", "0x1002"}, {"/sys/devices/card/rom", "x"}};
  host.Link("/sys/bus/card", "../devices/card");
  EXPECT_THAT(Copy(host, {"/sys/bus/card/vendor", "/sys/bus/card/missing"}),
              ElementsAre("/sys/", "/sys/bus/", "/sys/bus/card -> ../devices/card", "/sys/devices/",
                          "/sys/devices/card/", "/sys/devices/card/vendor: 0x1002"));
}

TEST(HostCopy, ListsADirectoryWithoutReadingItsFiles) {
  const FileTree host = {{"/sys/drm/card0/dev", "226:0"}, {"/sys/drm/version", "1"}};
  EXPECT_THAT(Copy(host, {"/sys/drm"}), ElementsAre("/sys/", "/sys/drm/", "/sys/drm/card0/"));
}

TEST(HostCopy, LinksStayInsideAndKeepTheirLastName) {
  const FileTree host;
  host.Link("/sys/card/drm/absolute", "/sys/driver");
  host.Link("/sys/card/drm/device", "../../card");
  host.Link("/sys/card/drm/escaping", "../../../../../../etc");
  EXPECT_THAT(Copy(host, {"/sys/card/drm"}),
              testing::IsSupersetOf({"/sys/card/drm/absolute -> ../../driver",
                                     "/sys/card/drm/device -> ../../card",
                                     "/sys/card/drm/escaping -> ../../../etc"}));
}

TEST(HostCopy, HasWhatTheImagesLinksStandFor) {
  const FileTree node = {{"/etc/vdev/vdev0.conf", "mem: 1"}};
  const FileTree host;
  host.Link("/proc/1/root", node.Path());
  host.Link("/etc/vdev", host.Path("/proc/1/root/etc/vdev"));
  EXPECT_THAT(Copy(host, {"/etc/vdev", "/etc/vdev/vdev0.conf"}),
              ElementsAre("/etc/", "/etc/vdev/", "/etc/vdev/vdev0.conf: mem: 1"));
}

TEST(HostCopy, HasNoLibrarySettingOrProcess) {
  const FileTree host = {{"/dev/card", "not to be read"},
                         {"/etc/vendor/network.json", "addresses"},
                         {"/proc/7/fdinfo/3", "drm-client-id: 1"},
                         {"/sys/kfd/proc/7/vram", "1"},
                         {"/usr/lib/libvendor.so.1", "ELF"}};
  host.Link("/usr/lib/libvendor.so", "libvendor.so.1");
  host.Link("/sys/shortcut", "kfd/proc/7");
  host.Link("/sys/setting", "/etc/vendor/network.json");
  const std::vector<std::string> copy =
      Copy(host,
           {"/dev/card", "/etc/vendor/network.json", "/proc", "/proc/7/fdinfo/3", "/sys/kfd",
            "/sys/kfd/proc/7/vram", "/sys/setting", "/sys/shortcut/vram", "/usr/lib/libvendor.so"});
  EXPECT_THAT(copy, ElementsAre("/dev/", "/dev/card: ", "/etc/", "/etc/vendor/", "/sys/",
                                "/sys/kfd/", "/sys/setting -> ../etc/vendor/network.json"));
}

}  // namespace
}  // namespace accelslice::selftest
