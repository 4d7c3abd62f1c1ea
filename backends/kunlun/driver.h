// Finds the cards on the PCI bus, asks libxpuml about them, and splits and rejoins them.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "backends/kunlun/models.h"
#include "backends/kunlun/names.h"
#include "backends/kunlun/xpuml.h"
#include "hal/driver.h"
#include "hal/serials.h"

namespace accelslice::kunlun {

class KunlunDriver final : public Driver {
 public:
  explicit KunlunDriver(const HostRoot& root, Settings settings = {})
      : root_(root), settings_(std::move(settings)), bus_(root) {}

  absl::StatusOr<ScanResult> Scan() override;
  absl::Status CreatePartition(const Device& device, const Slice& slice) override;
  absl::Status DestroyPartition(const Device& device, const Slice& slice) override;

 private:
  // What stays the same while a card is on the bus.
  struct Card {
    Model model;
    std::string serial;
    Device device;
  };

  absl::Status Reopen();
  // Asks for whatever `card` still lacks, and for what a reload of the driver can change.
  void Describe(Card& card);
  // As the attribute kMounts has them.
  std::string FindMounts() const;
  std::map<PciAddress, int> FabricPeers(const Card& card) const;
  absl::Status SetFunctionCount(const Device& device, int count);
  // kUnavailable while the change may yet take effect.
  absl::Status CheckFunctions(const PciAddress& card, const Chip& chip, int count);

  HostRoot root_;
  Settings settings_;
  PciBus bus_;
  std::unique_ptr<Xpuml> xpuml_;
  // The functions that the kunlun driver had at the last scan.
  std::vector<PciAddress> bound_;
  std::map<PciAddress, Card> cards_;
  Serials serials_{kBackendName};
};

}  // namespace accelslice::kunlun
