// Compares the backend with trees from real machines. ACCELSLICE_CAPTURES names a directory of
// amd-NAME.tar.gz archives, each with the right answers in amd-NAME.expected.json.
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/strip.h"
#include "backends/hip/backend.h"
#include "hal/files.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::hip {
namespace {

using nlohmann::json;

void ExpectPartition(const Device& device, const json& card, const json& partition) {
  DeviceId id = card["unique_id"].is_null()
                    ? DeviceId::FromAddress("hip", device.pci_address)
                    : DeviceId::FromSerial("hip", card["unique_id"].get<std::string>());
  if (card["partitions"].size() > 1) id = id.Partition(partition["index"]);
  const json& vram = partition["vram_bytes"];
  std::set<std::string> peers;
  for (const auto& [address, cost] : device.fabric_peers) peers.insert(address.ToString());

  EXPECT_EQ(device.id.str(), id.str());
  EXPECT_EQ(device.pci_address.ToString(), card["pci"].get<std::string>());
  EXPECT_EQ(device.numa_node, card["numa"].get<int>());
  EXPECT_EQ(device.cores, partition["cus"].get<int>());
  EXPECT_EQ(device.memory, Mebibytes::FromBytes(vram.is_null() ? 0 : vram.get<uint64_t>()));
  EXPECT_EQ(device.unsliceable.empty(), !vram.is_null());
  EXPECT_THAT(
      device.device_nodes,
      ::testing::ElementsAre("/dev/kfd", "/dev/dri/renderD" + partition["render_minor"].dump()));
  EXPECT_EQ(peers, card["xgmi_peers"].get<std::set<std::string>>());
  EXPECT_EQ(device.health, Health());
}

void ExpectCapture(const std::string& stem) {
  SCOPED_TRACE(stem);
  const json expected = json::parse(std::ifstream(stem + ".expected.json"));
  const FileTree tree;
  ASSERT_EQ(
      std::system(absl::StrCat("tar -xzf '", stem, ".tar.gz' -C '", tree.Path(), "'").c_str()), 0);

  const absl::StatusOr<ScanResult> scan = MakeBackend().make_driver(tree.root(), {})->Scan();
  ASSERT_OK(scan);
  EXPECT_THAT(scan->problems, ::testing::IsEmpty());
  ASSERT_EQ(scan->devices.size(), expected["gpu_nodes"].get<size_t>());
  size_t next = 0;
  for (const json& card : expected["cards"]) {
    for (const json& partition : card["partitions"]) {
      ExpectPartition(scan->devices.at(next++), card, partition);
    }
  }
}

TEST(HipCaptures, GiveTheExpectedDevices) {
  const char* directory = std::getenv("ACCELSLICE_CAPTURES");
  if (directory == nullptr) GTEST_SKIP() << "ACCELSLICE_CAPTURES is not set";
  const auto names = ListDirectory(directory);
  ASSERT_OK(names);
  int captures = 0;
  for (absl::string_view name : *names) {
    if (!absl::StartsWith(name, "amd-") || !absl::ConsumeSuffix(&name, ".expected.json")) continue;
    ExpectCapture(absl::StrCat(directory, "/", name));
    ++captures;
  }
  EXPECT_GT(captures, 0) << directory << " holds no amd-*.expected.json";
}

}  // namespace
}  // namespace accelslice::hip
