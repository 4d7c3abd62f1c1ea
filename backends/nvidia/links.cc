#include "backends/nvidia/links.h"

#include <algorithm>
#include <map>
#include <vector>

#include "backends/nvidia/names.h"

namespace accelslice::nvidia {
namespace {

// A link to a switch does not say which cards lie behind it: all that have one do.
struct ActiveLinks {
  int to_switches = 0;
  std::map<PciAddress, int> to_cards;
};

ActiveLinks CountLinks(const Nvml& nvml, Handle card) {
  ActiveLinks links;
  for (uint32_t link = 0; link < kMostLinks; ++link) {
    if (nvml.Get(kGetLinkState, card, link).value_or(0) == 0) continue;
    if (nvml.Get(kGetLinkType, card, link).value_or(0) == kLinkToSwitch) {
      ++links.to_switches;
    } else if (const auto peer = AddressOf(nvml.Get(kGetLinkPeer, card, link)); peer.ok()) {
      ++links.to_cards[*peer];
    }
  }
  return links;
}

}  // namespace

void ReadLinks(const Nvml& nvml, std::span<Card> cards) {
  std::map<Handle, ActiveLinks> links;
  for (const Card& card : cards) links[card.handle] = CountLinks(nvml, card.handle);
  for (Card& card : cards) {
    for (const Card& other : cards) {
      if (&other == &card) continue;
      const PciAddress& peer = other.device.pci_address;
      const int count = links[card.handle].to_cards[peer] +
                        std::min(links[card.handle].to_switches, links[other.handle].to_switches);
      if (count > 0) card.device.fabric_peers[peer] = static_cast<int>(kMostLinks) + 1 - count;
      if (const auto distance = nvml.Get(kGetPcieDistance, card.handle, other.handle);
          distance.ok()) {
        card.device.attributes.Set(PcieDistanceKey(peer), *distance);
      }
    }
  }
}

}  // namespace accelslice::nvidia
