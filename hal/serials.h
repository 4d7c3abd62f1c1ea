// Names a backend's cards by their serials. A serial that has been seen on two cards names neither,
// even after one of them is gone, so that the other keeps its id. Not thread-safe.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "hal/device.h"

namespace accelslice {

class Serials {
 public:
  explicit Serials(std::string backend) : backend_(std::move(backend)) {}

  // An empty serial is an unknown one.
  void Saw(const std::string& serial, const PciAddress& card);

  // By its address, unless the serial has been seen on this card alone.
  DeviceId IdOf(const std::string& serial, const PciAddress& card) const;
  // Every id that the card may have had.
  std::vector<DeviceId> IdsOf(const PciAddress& card) const;

 private:
  std::string backend_;
  std::map<std::string, std::set<PciAddress>> cards_;  // By serial.
};

}  // namespace accelslice
