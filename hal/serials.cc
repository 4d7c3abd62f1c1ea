#include "hal/serials.h"

namespace accelslice {

void Serials::Saw(const Scan& scan) {
  std::set<std::string> seen;
  for (const auto& [serial, card] : scan) {
    if (serial.empty()) continue;
    if (!seen.insert(serial).second) shared_.insert(serial);
    ever_seen_[card].insert(serial);
  }
}

DeviceId Serials::IdOf(const std::string& serial, const PciAddress& card) const {
  return serial.empty() || shared_.contains(serial) ? DeviceId::FromAddress(backend_, card)
                                                    : DeviceId::FromSerial(backend_, serial);
}

std::vector<DeviceId> Serials::IdsOf(const PciAddress& card) const {
  std::vector<DeviceId> ids = {DeviceId::FromAddress(backend_, card)};
  if (!ever_seen_.contains(card)) return ids;
  for (const std::string& serial : ever_seen_.at(card)) {
    ids.push_back(DeviceId::FromSerial(backend_, serial));
  }
  return ids;
}

}  // namespace accelslice
