#include "hal/serials.h"

namespace accelslice {

void Serials::Saw(const std::string& serial, const PciAddress& card) {
  if (!serial.empty()) cards_[serial].insert(card);
}

DeviceId Serials::IdOf(const std::string& serial, const PciAddress& card) const {
  const auto cards = cards_.find(serial);
  return cards != cards_.end() && cards->second == std::set{card}
             ? DeviceId::FromSerial(backend_, serial)
             : DeviceId::FromAddress(backend_, card);
}

std::vector<DeviceId> Serials::IdsOf(const PciAddress& card) const {
  std::vector<DeviceId> ids = {DeviceId::FromAddress(backend_, card)};
  for (const auto& [serial, cards] : cards_) {
    if (cards.contains(card)) ids.push_back(DeviceId::FromSerial(backend_, serial));
  }
  return ids;
}

}  // namespace accelslice
