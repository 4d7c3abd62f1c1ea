// A simulated node under the real driver, and a stand-in for the kernel's side of a render node.
#pragma once

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <functional>
#include <memory>

#include "backends/intel/driver.h"
#include "backends/intel/planner.h"
#include "tests/sim/hardware/kernel.h"
#include "tests/sim/hardware/simulator.h"
#include "tests/sim/hardware/sysfs.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::intel {

inline constexpr uint64_t kGib = uint64_t{1} << 30;

// Answers as the kernel would, by raw offsets, so that it shares no declaration with the backend.
struct FakeDrm {
  template <typename T>
  static T& At(void* base, size_t offset) {
    return *reinterpret_cast<T*>(static_cast<char*>(base) + offset);
  }

  // System memory, then a region of 8 GiB for each tile.
  void Reply(uint32_t& length, void* reply, size_t header, uint64_t usage) const {
    if (std::exchange(length, header + (tiles + 1) * 88) == 0) return;
    At<uint32_t>(reply, 0) = tiles + 1 + phantom_regions;
    for (size_t i = 0; i <= tiles; ++i) {
      At<uint16_t>(reply, header + i * 88) = i > 0 ? 1 : 0;
      At<uint64_t>(reply, header + i * 88 + 8) = 8 * kGib;
      At<uint64_t>(reply, header + i * 88 + 16) = usage;
    }
  }

  int Call(uint32_t request, void* argument) const {
    if (request == 0xc008646d) return wedged ? EIO : 0;
    if (request == 0xc0106479 && At<uint32_t>(argument, 0) == 1) {
      void* item = At<void*>(argument, 8);
      if (At<uint64_t>(item, 0) != 4) return EINVAL;
      Reply(At<uint32_t>(item, 8), At<void*>(item, 16), 16, 7 * kGib);
      return 0;
    }
    if (request != 0xc0286440 || At<uint32_t>(argument, 8) != 1) return EINVAL;
    if (wedged) return ECANCELED;
    Reply(At<uint32_t>(argument, 12), At<void*>(argument, 16), 8, kGib);
    return 0;
  }

  size_t tiles = 2;
  size_t phantom_regions = 0;
  bool wedged = false;
};

// A simulated node, of which the tests use one card.
class Node {
 public:
  explicit Node(const std::string& profile, NodeOpener open = OpenDrmNode)
      : driver(root, std::move(open), [this] { return now_; }),
        cards(sim::Create(profile, tree.Path()).value()),
        kernel_(sim::Kernel::Start(tree.Path()).value()),
        xe_(profile == "b60") {}

  // Scans once `pause` has passed.
  Device Look(std::chrono::seconds pause = std::chrono::seconds(10)) {
    now_ += pause;
    const ScanResult scan = driver.Scan().value();
    EXPECT_EQ(scan.devices.size(), cards.size());
    return scan.devices.at(std::ranges::find(scan.devices, card, &Device::pci_address) -
                           scan.devices.begin());
  }
  Slice Quarter() {
    const Device device = Look();
    return IntelPlanner().Plan({Mebibytes::FromGib(device.nominal_gib / 4)}, {&device}, {}).value();
  }
  void Inject(sim::Fault fault) { ASSERT_OK(sim::Inject(tree.Path(), fault, card)); }
  void Remove(const std::string& entry) { tree.Remove(card.SysfsPath(entry)); }
  void Write(const std::string& entry, const std::string& text) {
    tree.Write(card.SysfsPath(entry), text);
  }
  // Upstream kernels have no such file.
  void RemoveListedSize() {
    Remove(xe_ ? "tile0/physical_vram_size_bytes" : "drm/card1/lmem_total_bytes");
  }
  void ReloadDriver() {
    sim::Tree host(tree.Path());
    host.Link(sim::PciDirectory(card) + "/driver",
              xe_ ? "/sys/bus/pci/drivers/xe" : "/sys/bus/pci/drivers/i915");
    ASSERT_OK(host.status());
  }

  std::string Iov(const std::string& entry) const {
    return card.SysfsPath((xe_ ? "sriov_admin/" : "drm/card1/prelim_iov/") + entry);
  }
  std::string MemoryQuota(int number) const {
    return Iov(absl::StrCat("vf", number, xe_ ? "/profile/vram_quota" : "/gt/lmem_quota"));
  }
  // What a crash after the first quota leaves.
  void StartSplit(uint64_t bytes) const {
    if (!xe_) {
      ASSERT_OK(root.Write(Iov("pf/auto_provisioning"), "0"));
    }
    ASSERT_OK(root.Write(MemoryQuota(1), absl::StrCat(bytes)));
  }
  std::map<std::string, std::string> Controls() const {
    std::map<std::string, std::string> values;
    for (const std::string& path : {card.SysfsPath("sriov_numvfs"), Iov("pf/auto_provisioning")}) {
      values[path] = root.Read(path).value_or("absent");
    }
    for (int number = 1; number <= 7; ++number) {
      const std::string folder = Iov(absl::StrCat("vf", number, xe_ ? "/profile/" : "/gt/"));
      const std::vector<std::string> files = root.List(folder).value();
      for (const std::string& file : files)
        values[folder + file] = root.Read(folder + file).value();
    }
    return values;
  }

  const FileTree tree;
  const HostRoot root = tree.root();
  IntelDriver driver;
  const std::vector<PciAddress> cards;
  PciAddress card = cards.front();

 private:
  Instant now_;
  std::unique_ptr<sim::Kernel> kernel_;
  bool xe_;
};

inline NodeOpener Answering(const FakeDrm& drm) {
  return [&drm](const std::string&) { return Ioctl(std::bind_front(&FakeDrm::Call, &drm)); };
}

}  // namespace accelslice::intel
