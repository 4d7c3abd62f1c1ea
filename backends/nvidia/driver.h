// Asks NVML about the cards, and makes and destroys MIG instances. It changes no card's settings.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "backends/nvidia/card.h"
#include "backends/nvidia/health.h"
#include "backends/nvidia/host.h"
#include "hal/driver.h"

namespace accelslice::nvidia {

class NvidiaDriver final : public Driver {
 public:
  using Now = std::function<HealthRecord::Clock::time_point()>;

  explicit NvidiaDriver(const HostRoot& root, Settings settings = {},
                        Now now = HealthRecord::Clock::now)
      : root_(root),
        settings_(std::move(settings)),
        now_(std::move(now)),
        bus_(root),
        numbers_(root) {}

  absl::StatusOr<ScanResult> Scan() override;
  absl::Status CreatePartition(const Device& device, const Slice& slice) override;
  absl::Status DestroyPartition(const Device& device, const Slice& slice) override;

 private:
  struct Session {
    std::unique_ptr<Nvml> nvml;
    std::vector<Card> cards;
    std::vector<Problem> problems;
    bool has_lost_card = false;
  };

  // Those that the nvidia driver has.
  std::vector<PciAddress> BoundCards(std::vector<Problem>& problems);
  absl::Status OpenSession();
  Device Probe(Card& card);
  Health CheckUvm(Device& device) const;
  bool ShouldLetGo() const;
  // Null if the card is not in MIG mode.
  absl::StatusOr<const Mig*> MigOf(const Device& device);

  HostRoot root_;
  Settings settings_;
  Now now_;
  PciBus bus_;
  DeviceNumbers numbers_;
  std::vector<PciAddress> bound_;  // At the last scan.
  std::optional<Session> session_;
  std::map<DeviceId, HealthRecord> health_;
};

}  // namespace accelslice::nvidia
