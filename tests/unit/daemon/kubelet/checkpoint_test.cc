#include "daemon/kubelet/checkpoint.h"

#include <filesystem>

#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

TEST(CheckpointFile, AFileOver32MibIsRefused) {
  const FileTree tree = {{"/kubelet_internal_checkpoint", "{}"}};
  std::filesystem::resize_file(tree.Path("/kubelet_internal_checkpoint"), (32 << 20) + 1);
  EXPECT_THAT(CheckpointFile(tree.Path()).Read(), FailsWith("longer than 33554432"));
}

}  // namespace
}  // namespace accelslice
