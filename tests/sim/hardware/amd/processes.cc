#include "tests/sim/hardware/amd/processes.h"

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "hal/status.h"
#include "tests/sim/hardware/amd/kfd_card.h"
#include "tests/sim/hardware/simulator.h"

namespace accelslice::sim {
namespace {

absl::Status ChangeCard(const std::string& directory, const PciAddress& address,
                        absl::FunctionRef<void(const KfdCard&, Tree&, const Slot&)> change) {
  ASSIGN_OR_RETURN(const FileDescriptor lock, LockNode(directory));
  Tree tree(directory);
  ASSIGN_OR_RETURN(const std::vector<PlacedCard> cards, ListCards(tree.root()));
  for (const auto& [model, slot] : cards) {
    const auto* card = dynamic_cast<const KfdCard*>(model.get());
    if (card != nullptr && slot.address == address && tree.root().Exists(address.SysfsPath())) {
      change(*card, tree, slot);
      return tree.status();
    }
  }
  return absl::NotFoundError(absl::StrCat("no AMD GPU or Hygon DCU is at ", address.ToString()));
}

}  // namespace

absl::Status Occupy(const std::string& directory, const PciAddress& address, int pid,
                    Mebibytes memory, int percent) {
  return ChangeCard(directory, address, [&](const KfdCard& card, Tree& tree, const Slot& slot) {
    card.AddProcess(tree, slot, pid, memory, percent);
  });
}

absl::Status Vacate(const std::string& directory, const PciAddress& address, int pid) {
  return ChangeCard(directory, address, [&](const KfdCard& card, Tree& tree, const Slot& slot) {
    card.RemoveProcess(tree, slot, pid);
  });
}

}  // namespace accelslice::sim
