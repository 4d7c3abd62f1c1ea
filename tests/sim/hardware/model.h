// What a vendor's folder provides for each kind of card.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hal/pci.h"
#include "tests/sim/hardware/tree.h"

namespace accelslice::sim {

// Every simulated host has two sockets.
inline constexpr int kNumaNodes = 2;

// Where a card sits. Other node-wide numbers come from Tree::Number().
struct Slot {
  // A serial that no other slot's card has.
  uint64_t Serial() const { return 0x9e3779b97f4a7c15 * (usual_bus + 1); }

  PciAddress address;
  int numa_node = 0;
  int index = 0;                     // Among the cards of its model, from 0.
  uint32_t usual_bus = address.bus;  // Where the card sits unless it has been moved.
};

// Holds no state of its own, since each command is a new process. Errors are left in the tree.
class Model {
 public:
  virtual ~Model() = default;

  // Writes a healthy card, with whatever its driver shares between cards.
  virtual void Install(Tree& tree, const Slot& slot) const = 0;

  // These three are called only for a card that is on the bus.
  virtual void Fail(Tree& tree, const Slot& slot) const = 0;
  virtual void Hang(Tree& tree, const Slot& slot) const = 0;
  // Device nodes go last, so that whatever sysfs lists can be given to a container.
  virtual void Remove(Tree& tree, const Slot& slot) const = 0;

  // The sysfs attributes whose writes have an effect. While the simulated kernel runs, it calls
  // OnWrite after each write, and at other times too, so OnWrite must be idempotent. A model
  // refuses a value by putting the old one back.
  virtual std::vector<std::string> Controls(const Slot& /*slot*/) const { return {}; }
  virtual void OnWrite(Tree& /*tree*/, const Slot& /*slot*/) const {}

  // Undoes any fault. A model whose cards have settings overrides this to keep them.
  virtual void Heal(Tree& tree, const Slot& slot) const { Install(tree, slot); }
};

}  // namespace accelslice::sim
