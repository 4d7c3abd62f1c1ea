#include <array>
#include <filesystem>

#include "tests/unit/backends/ascend/driver_test.h"

namespace accelslice::ascend {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::SizeIs;

const std::string kUsual = kUsualDirectory;

class AscendInstallation : public Ascend {
 protected:
  void MoveDriverTo(const std::string& parent) {
    std::filesystem::create_directories(tree_.Path(parent));
    std::filesystem::rename(tree_.Path(kUsual), tree_.Path(parent + "/driver"));
  }
  void Record(const std::string& parent) {
    tree_.Write("/etc/ascend_install.info", "UserName=HwHiAiUser\nDriver_Install_Path_Param=" +
                                                parent + "\nDriver_Install_Type=full\n");
  }
  ContainerEdits Edits() {
    const Device device = First();
    return backend_.planner->WholeEdits(std::array{&device});
  }
};

TEST_F(AscendInstallation, TheLoaderIsToldOfDirectoriesAndTheImagesPathIsKept) {
  const ContainerEdits edits = Edits();
  EXPECT_THAT(edits.library_directories,
              ElementsAre(kUsual + "/lib64/common", kUsual + "/lib64/driver"));
  std::vector<std::string> mounted;
  for (const Mount& mount : edits.mounts) mounted.push_back(mount.container_path);
  EXPECT_THAT(mounted, ElementsAre(kUsual + "/lib64", kUsual + "/version.info", "/usr/local/dcmi",
                                   "/etc/ascend_install.info"));
  EXPECT_FALSE(edits.env.contains("LD_LIBRARY_PATH"));
}

TEST_F(AscendInstallation, TheInstallersRecordLeadsToTheDriver) {
  MoveDriverTo("/opt/Ascend");
  Record("/opt/Ascend/");
  const std::string driver = "/opt/Ascend/driver";
  EXPECT_THAT(backend_.library->search_path(tree_.root(), {}), Contains(driver + "/lib64/common"));
  EXPECT_THAT(Edits().mounts, IsSupersetOf({Mount{kUsual + "/lib64", driver + "/lib64"},
                                            Mount{driver + "/lib64", driver + "/lib64"}}));
}

TEST_F(AscendInstallation, ARecordThatLeadsNowhereIsIgnored) {
  for (const char* parent : {"/opt/gone", "relative", ""}) {
    Record(parent);
    Restart();
    EXPECT_THAT(Edits().mounts, Contains(Mount{kUsual + "/lib64", kUsual + "/lib64"}));
  }
}

TEST_F(AscendInstallation, TheSettingOutranksTheRecordAndAWrongOneIsNamed) {
  const Settings settings = {{kLibraryPathSetting, "/opt/npu/driver"}};
  Restart(settings);
  EXPECT_THAT(driver_->Scan(), FailsWith("/opt/npu/driver/lib64/driver/libdcmi.so"));
  MoveDriverTo("/opt/npu");
  EXPECT_THAT(backend_.library->search_path(tree_.root(), settings),
              Contains("/opt/npu/driver/lib64/driver"));
  EXPECT_THAT(Edits().mounts, Contains(Mount{kUsual + "/lib64", "/opt/npu/driver/lib64"}));
}

TEST_F(AscendInstallation, AbsoluteLinksStartAtTheHostsRoot) {
  MoveDriverTo("/opt/24.1");
  std::filesystem::create_symlink("/opt/24.1/driver", tree_.Path(kUsual));
  tree_.Write("/opt/24.1/npu-smi", "");
  std::filesystem::create_directories(tree_.Path("/usr/local/bin"));
  std::filesystem::create_symlink("/opt/24.1/npu-smi", tree_.Path("/usr/local/bin/npu-smi"));
  EXPECT_THAT(Edits().mounts, IsSupersetOf({Mount{kUsual + "/lib64", "/opt/24.1/driver/lib64"},
                                            Mount{"/usr/local/bin/npu-smi", "/opt/24.1/npu-smi"}}));
}

TEST_F(AscendInstallation, FilesAndNodesThatComeAndGoAreNoticed) {
  const Mount ranks = {"/etc/hccl_rootinfo.json", "/etc/hccl_rootinfo.json"};
  EXPECT_THAT(First().device_nodes, SizeIs(4));
  tree_.Write(ranks.host_path, "{}");
  tree_.Write("/dev/dvpp_cmdlist", "");
  EXPECT_THAT(First().device_nodes, Contains("/dev/dvpp_cmdlist"));
  EXPECT_THAT(Edits().mounts, Contains(ranks));
  tree_.Remove(ranks.host_path);
  EXPECT_THAT(Edits().mounts, Not(Contains(ranks)));
}

}  // namespace
}  // namespace accelslice::ascend
