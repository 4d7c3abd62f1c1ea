// Names a backend's cards by their serials. A serial that one scan finds on two cards names
// neither, even after one of them is gone, so that the other keeps its id. Not thread-safe.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "hal/device.h"

namespace accelslice {

class Serials {
 public:
  using Scan = std::set<std::pair<std::string, PciAddress>>;

  explicit Serials(std::string backend) : backend_(std::move(backend)) {}

  // Takes all the cards of a scan. An empty serial is an unknown one.
  void Saw(const Scan& scan);

  // By its address if the serial is unknown or shared.
  DeviceId IdOf(const std::string& serial, const PciAddress& card) const;
  // Every id that the card may have had.
  std::vector<DeviceId> IdsOf(const PciAddress& card) const;

 private:
  std::string backend_;
  std::set<std::string> shared_;
  std::map<PciAddress, std::set<std::string>> ever_seen_;
};

}  // namespace accelslice
