// What the host's files say of the cards: all that needs no library.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hal/device.h"
#include "hal/driver.h"
#include "hal/host_root.h"
#include "hal/pci.h"

namespace accelslice::gaudi {

// The vendor's PCI functions, without those of its other products.
std::vector<PciFunction> GaudiFunctions(PciBus& bus);

// The N of the card's accelN. The error says why the driver does not serve the card.
absl::StatusOr<int> FindNumber(const HostRoot& root, const PciAddress& address);

// The path of one of the driver's attributes of card `number`.
std::string AttributePath(int number, absl::string_view name);

// The card with its nodes, named by its address.
Device DescribeCard(const HostRoot& root, const PciFunction& function, int number);

struct CardStatus {
  Health health;
  // Only then does the card's firmware answer.
  bool operational = false;
};
CardStatus ReadStatus(const HostRoot& root, int number);

// From hwmon, because the library's call for it leaks memory.
std::optional<double> ReadTemperature(const HostRoot& root, int number);

// kHook and kGaudinet, where the host has them in working order. Adds to `problems`.
Attributes FindScaleOut(const HostRoot& root, std::vector<Problem>& problems);

}  // namespace accelslice::gaudi
