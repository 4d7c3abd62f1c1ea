// The cards that a stand-in shows a program, in its order. STAND_IN_DEVICES lists their PCI
// addresses, with commas. Any other word is a card whose address cannot be had.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

struct Card {
  bool has_address = false;
  unsigned domain = 0, bus = 0, device = 0, function = 0;
};

inline const std::vector<Card>& Cards() {
  static const std::vector<Card> cards = [] {
    const char* listed = getenv("STAND_IN_DEVICES");
    std::istringstream words(listed != nullptr ? listed : "unknown");
    std::vector<Card> all;
    for (std::string word; std::getline(words, word, ',');) {
      Card& card = all.emplace_back();
      card.has_address = sscanf(word.c_str(), "%x:%x:%x.%x", &card.domain, &card.bus, &card.device,
                                &card.function) == 4;
    }
    return all;
  }();
  return cards;
}

inline bool IsCard(size_t index) { return index < Cards().size(); }

// Null if there is no such card, or it has no address.
inline const Card* AddressOf(size_t index) {
  return IsCard(index) && Cards()[index].has_address ? &Cards()[index] : nullptr;
}

// As CUDA does, and HIP before it knew of partitions, it gives every card function 0.
inline bool PrintBusId(char* text, int size, int index) {
  const Card* card = AddressOf(index);
  return card != nullptr &&
         snprintf(text, size, "%04X:%02X:%02X.0", card->domain, card->bus, card->device) < size;
}
