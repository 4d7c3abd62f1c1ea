#include "tests/sim/hardware/simulator.h"

#include <fcntl.h>
#include <sys/file.h>

#include <array>

#include "absl/strings/str_join.h"
#include "hal/files.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"
#include "tests/sim/hardware/profiles.h"

namespace accelslice::sim {
namespace {

// The buses of one socket's slots in probe order. The second socket's are 0x80 higher.
constexpr std::array<uint32_t, 8> kBuses = {0x63, 0x43, 0x03, 0x23, 0x73, 0x53, 0x13, 0x33};

// A row of the manifest, by which later commands know what Create() put where.
struct Card {
  Slot slot() const { return {{.bus = bus}, numa_node, index, usual_bus}; }

  std::string model;
  uint32_t bus = 0;
  int numa_node = 0;
  int index = 0;
  uint32_t usual_bus = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Card, model, bus, numa_node, index, usual_bus)

// Spreads each model's cards evenly over the sockets.
std::vector<Card> AssignSlots(const std::vector<CardGroup>& groups, Arrangement arrangement) {
  std::vector<Card> cards;
  std::array<size_t, kNumaNodes> used = {};
  for (const auto& [model, count] : groups) {
    std::vector<Card> usual;
    for (int index = 0; index < count; ++index) {
      const int numa_node = index * kNumaNodes / count;
      usual.push_back({model, kBuses.at(used[numa_node]++) + 0x80 * numa_node, numa_node});
    }
    for (int index = 0; index < count; ++index) {
      const Card& opposite = usual[count - 1 - index];
      Card card = arrangement == Arrangement::kProbedInReverse ? opposite : usual[index];
      card.index = index;
      card.usual_bus = arrangement == Arrangement::kSlotsSwapped ? opposite.bus : card.bus;
      cards.push_back(card);
    }
  }
  return cards;
}

absl::StatusOr<std::vector<Card>> ReadManifest(const HostRoot& root) {
  ASSIGN_OR_RETURN(const std::string text,
                   Annotate(root.Read(kManifest), "not a node made by accelslice-sim create"));
  try {
    return nlohmann::json::parse(text).get<std::vector<Card>>();
  } catch (const nlohmann::json::exception& error) {
    return absl::DataLossError(absl::StrCat(root.Path(kManifest), ": ", error.what()));
  }
}

absl::StatusOr<PlacedCard> FindCard(const HostRoot& root, const PciAddress& address) {
  ASSIGN_OR_RETURN(std::vector<PlacedCard> cards, ListCards(root));
  std::vector<std::string> known;
  for (PlacedCard& card : cards) {
    if (card.slot.address == address) return std::move(card);
    known.push_back(card.slot.address.ToString());
  }
  return absl::NotFoundError(absl::StrCat("no card at ", address.ToString(), "; the cards are ",
                                          absl::StrJoin(known, ", ")));
}

absl::Status CheckUnused(const std::string& directory) {
  if (directory.empty()) return absl::InvalidArgumentError("the directory's name is empty");
  const absl::StatusOr<std::vector<std::string>> entries = ListDirectory(directory);
  if (absl::IsNotFound(entries.status())) return absl::OkStatus();
  if (!entries.ok() || entries->empty()) return entries.status();
  return absl::FailedPreconditionError(
      absl::StrCat(directory, " is not empty; give a new or empty directory"));
}

}  // namespace

absl::StatusOr<std::vector<PciAddress>> Create(const std::string& profile,
                                               const std::string& directory,
                                               Arrangement arrangement) {
  ASSIGN_OR_RETURN(const std::vector<CardGroup> groups, FindProfile(profile));
  RETURN_IF_ERROR(CheckUnused(directory));
  Tree tree(directory);
  const std::vector<Card> cards = AssignSlots(groups, arrangement);
  std::vector<PciAddress> addresses;
  for (const Card& card : cards) {
    ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, FindModel(card.model));
    model->Install(tree, card.slot());
    addresses.push_back(card.slot().address);
  }
  tree.Write(kManifest, nlohmann::json(cards).dump(2));
  RETURN_IF_ERROR(tree.status());
  return addresses;
}

absl::Status Inject(const std::string& directory, Fault fault, const PciAddress& address) {
  ASSIGN_OR_RETURN(const FileDescriptor lock, LockNode(directory));
  Tree tree(directory);
  ASSIGN_OR_RETURN(const PlacedCard card, FindCard(tree.root(), address));
  if (fault != Fault::kHeal && !tree.root().Exists(address.SysfsPath())) {
    return absl::FailedPreconditionError(
        absl::StrCat("the card at ", address.ToString(), " has been removed; heal it first"));
  }
  switch (fault) {
    case Fault::kFail:
      card.model->Fail(tree, card.slot);
      break;
    case Fault::kHang:
      card.model->Hang(tree, card.slot);
      break;
    case Fault::kRemove:
      card.model->Remove(tree, card.slot);
      break;
    case Fault::kHeal:
      card.model->Heal(tree, card.slot);
      break;
  }
  return tree.status();
}

absl::StatusOr<std::vector<PlacedCard>> ListCards(const HostRoot& root) {
  ASSIGN_OR_RETURN(const std::vector<Card> rows, ReadManifest(root));
  std::vector<PlacedCard> cards;
  for (const Card& row : rows) {
    ASSIGN_OR_RETURN(std::unique_ptr<Model> model, FindModel(row.model));
    cards.push_back({std::move(model), row.slot()});
  }
  return cards;
}

absl::StatusOr<FileDescriptor> LockNode(const std::string& directory) {
  ASSIGN_OR_RETURN(FileDescriptor lock, FileDescriptor::Open(directory, O_RDONLY | O_DIRECTORY));
  if (flock(lock.get(), LOCK_EX) != 0) return ErrnoError("lock", directory);
  return lock;
}

}  // namespace accelslice::sim
