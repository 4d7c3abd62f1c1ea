// A stand-in for libdcmi.so. state.h describes the files behind it.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <set>

#include "tests/sim/hardware/ascend/chip.h"
#include "tests/sim/hardware/ascend/state.h"
#include "tests/sim/hardware/ascend/vnpus.h"
#include "tests/sim/hardware/stand_in.h"

namespace accelslice::sim::ascend {
namespace {

// What the library learns as it is initialised, and never again.
struct Listing {
  bool of_950s = false;
  std::map<int, std::vector<Chip>> cards;  // By id.
  size_t unready_cards = 0;
};
std::optional<Listing> listing;
void (*subscriber)(Event*) = nullptr;

// A chip that is still starting is left out of a PCIe card, and spoils a server's whole module.
Listing ListCards() {
  Listing found;
  std::set<int> unready;
  for (int number = 0; number <= kMostCards; ++number) {
    const std::optional<Chip> chip = Chip::Load(number);
    if (!chip) continue;
    found.of_950s = chip->is_950();
    if (!Exists(chip->File("starting"))) {
      found.cards[chip->CardId()].push_back(*chip);
    } else if (!chip->inference()) {
      unready.insert(chip->CardId());
    }
  }
  for (const int card : unready) found.cards.erase(card);
  found.unready_cards = unready.size();
  return found;
}

// A 950 answers only these, and other chips only the rest.
bool IsFor950(const std::string& function) { return function.starts_with("dcmiv2_"); }

int Initialise(const std::string& function) {
  if (const int code = Setting("refuse-" + function)) return code;
  Listing found = ListCards();
  if (found.of_950s != IsFor950(function)) return kUnsupported;
  listing = std::move(found);
  return 0;
}

// Runs `body`, which returns a code or nothing, as the library's `function`.
template <typename Body, typename... Arguments>
int Call(const std::string& function, Body body, const Arguments&... arguments) {
  if (const int code = Setting("refuse-" + function)) return code;
  if (!listing) return kNotReady;
  if (listing->of_950s != IsFor950(function)) return kUnsupported;
  if constexpr (std::is_void_v<decltype(body(arguments...))>) {
    body(arguments...);
    return 0;
  } else {
    return body(arguments...);
  }
}

// The listed chip as it is now.
template <typename Body>
int OnListed(const char* function, const Chip* listed, Body body) {
  const std::optional<Chip> chip = listed == nullptr ? std::nullopt : Chip::Load(listed->number);
  if (!chip) return Call(function, [] { return kNoDevice; });
  if (Exists(chip->File("starting"))) return Call(function, [] { return kNotReady; });
  return Call(function, body, *chip);
}

const Chip* ChipAt(int card, int device) {
  if (!listing || !listing->cards.contains(card)) return nullptr;
  const std::vector<Chip>& chips = listing->cards.at(card);
  return device >= 0 && device < std::ssize(chips) ? &chips[device] : nullptr;
}

const Chip* ChipWith(uint32_t logic_id) {
  if (!listing) return nullptr;
  for (const auto& [card, chips] : listing->cards) {
    const auto chip = std::ranges::find(chips, logic_id, &Chip::logic_id);
    if (chip != chips.end()) return &*chip;
  }
  return nullptr;
}

// A file that holds a level and a fault code.
std::pair<uint32_t, uint32_t> ReadFault(const std::string& path) {
  std::pair<uint32_t, uint32_t> fault;
  std::istringstream(stand_in::Read(path)) >> fault.first >> fault.second;
  return fault;
}

void DeliverEvent(const Chip& chip) {
  if (!Exists(chip.File("event"))) return;
  const auto [severity, code] = ReadFault(chip.File("event"));
  unlink(stand_in::HostPath(chip.File("event")).c_str());
  Event event = {.fault = {.code = code,
                           .logic_id = static_cast<uint16_t>(chip.logic_id),
                           .severity = static_cast<uint8_t>(severity),
                           .assertion = 2}};
  if (subscriber != nullptr) subscriber(&event);
}

// What follows serves both interfaces.

void CopyVersion(char* text, uint32_t size) {
  snprintf(text, size, "%s", stand_in::Read(StateFile("version")).c_str());
}

// A 310's count of cores is left as the caller had it.
void Describe(const Chip& chip, ChipInfo* info) {
  *info = {.type = "Ascend", .version = "V1", .cores = chip.is_310() ? info->cores : chip.cores};
  chip.name.copy(info->name, sizeof info->name);
}

using Die = std::array<uint32_t, 5>;

int FillDie(const Chip& chip, int type, Die* die) {
  if (type != (chip.is_950() ? 2 : 1)) return kUnsupported;
  const uint32_t high = chip.serial >> 32;
  const uint32_t low = chip.serial;
  *die = {high, low, high ^ low, high + low, low & 0xff};
  return 0;
}

// HCCS joins 910Bs, and a switch 910C modules. UnifiedBus joins 950s in fours.
int FillLink(const Chip& chip, const Chip* peer, int* type) {
  if (peer == nullptr) return kNoDevice;
  if (chip.is_910b()) {
    *type = 3;
  } else if (chip.is_910c()) {
    *type = chip.CardId() == peer->CardId() ? 6 : 7;
  } else if (chip.is_950()) {
    *type = chip.physical_id / 4 == peer->physical_id / 4 ? 8 : 1;
  } else {
    return kUnsupported;
  }
  return 0;
}

int FillHbm(const Chip& chip, Hbm* hbm) {
  if (chip.inference()) return kUnsupported;
  *hbm = {.size = chip.memory, .used = chip.UsedMib()};
  return 0;
}

void ListProcesses(const Chip& chip, Process* processes, int* count) {
  *count = static_cast<int>(std::ranges::copy(chip.Processes(), processes).out - processes);
}

void ReadHealth(const Chip& chip, uint32_t* level) {
  DeliverEvent(chip);
  *level = ReadFault(chip.File("health")).first;
}

int ListFaults(const Chip& chip, int* count, uint32_t* codes, uint32_t room) {
  if (room == 0) return kBadArgument;
  codes[0] = ReadFault(chip.File("health")).second;
  *count = codes[0] == 0 ? 0 : 1;
  return 0;
}

int Subscribe(bool to_all_chips, const Filter& filter, void (*handler)(Event*)) {
  if (!listing->cards.empty() && listing->cards.begin()->second[0].is_310()) return kUnsupported;
  if (!to_all_chips || filter.flags != 0) return kBadArgument;
  subscriber = handler;
  return 0;
}

}  // namespace

#define CALL(...) return Call(__func__, [&] { __VA_ARGS__; })
#define ON_LISTED(listed, ...) \
  return OnListed(__func__, listed, [&]([[maybe_unused]] const Chip& chip) { __VA_ARGS__; })
#define ON_CHIP(card, device, ...) ON_LISTED(ChipAt(card, device), __VA_ARGS__)
#define ON_LOGIC_ID(id, ...) ON_LISTED(ChipWith(id), __VA_ARGS__)

extern "C" {

int dcmi_init() { return Initialise(__func__); }
int dcmi_get_driver_version(char* text, uint32_t size) { CALL(CopyVersion(text, size)); }
int dcmi_get_vdevice_mode(int* mode) { CALL(*mode = Setting("vnpu-mode")); }
int dcmi_get_vnpu_config_recover_mode(uint32_t* mode) { CALL(*mode = Setting("recover-mode")); }
int dcmi_get_multi_die_policy(int* policy) { CALL(*policy = Setting("die-policy")); }
int dcmi_get_npu_work_mode(int card, uint8_t* mode) {
  ON_CHIP(card, 0, *mode = Setting("work-mode"));
}

int dcmi_get_card_list(int* count, int* cards, int room) {
  return Call(__func__, [&] {
    *count = static_cast<int>(listing->unready_cards + listing->cards.size());
    if (*count > room) return kBadArgument;
    cards = std::fill_n(cards, listing->unready_cards, -1);
    for (const auto& [card, chips] : listing->cards) *cards++ = card;
    return 0;
  });
}

int dcmi_get_device_id_in_card(int card, int* chips, int* mcu, int* cpu) {
  return Call(__func__, [&] {
    if (!listing->cards.contains(card)) return kBadArgument;
    *chips = *mcu = static_cast<int>(listing->cards.at(card).size());
    *cpu = -1;
    return 0;
  });
}

int dcmi_get_device_logic_id(int* id, int card, int device) {
  ON_CHIP(card, device, *id = static_cast<int>(chip.logic_id));
}

int dcmi_get_device_phyid_from_logicid(uint32_t logic_id, uint32_t* id) {
  ON_LOGIC_ID(logic_id, *id = chip.physical_id);
}

int dcmi_get_device_chip_info(int card, int device, ChipInfo* info) {
  ON_CHIP(card, device, Describe(chip, info));
}

int dcmi_get_device_chip_info_v2(int card, int device, ChipInfoV2* info) {
  ON_CHIP(card, device, Describe(chip, &info->first));
}

int dcmi_get_device_board_info(int card, int device, Board* board) {
  ON_CHIP(card, device, *board = {.board = chip.board});
}

int dcmi_get_device_die_v2(int card, int device, int type, Die* die) {
  ON_CHIP(card, device, return FillDie(chip, type, die));
}

int dcmi_get_device_pcie_info_v2(int card, int device, Pcie* pcie) {
  ON_CHIP(card, device, *pcie = {.vendor = 0x19e5, .bus = chip.bus});
}

int dcmi_get_topo_info_by_device_id(int card, int device, int peer, int peer_device, int* type) {
  ON_CHIP(card, device, return FillLink(chip, ChipAt(peer, peer_device), type));
}

int dcmi_get_device_hbm_info(int card, int device, Hbm* hbm) {
  ON_CHIP(card, device, return FillHbm(chip, hbm));
}

int dcmi_get_device_memory_info_v3(int card, int device, Ddr* ddr) {
  return OnListed(__func__, ChipAt(card, device), [&](const Chip& chip) {
    if (!chip.inference()) return kUnsupported;
    *ddr = {.size = chip.memory, .available = chip.memory - chip.UsedMib()};
    return 0;
  });
}

int dcmi_get_device_resource_info(int card, int device, Process* processes, int* count) {
  ON_CHIP(card, device, ListProcesses(chip, processes, count));
}

int dcmi_get_device_utilization_rate(int card, int device, int /*type*/, uint32_t* percent) {
  ON_CHIP(card, device, *percent = 0);
}

int dcmi_get_device_temperature(int card, int device, int* celsius) {
  ON_CHIP(card, device, *celsius = 42);
}

int dcmi_get_device_power_info(int card, int device, int* deciwatts) {
  ON_CHIP(card, device, *deciwatts = 935; return chip.inference() ? kUnsupported : 0);
}

int dcmi_mcu_get_power_info(int card, int* deciwatts) {
  ON_CHIP(card, 0, *deciwatts = 184; return chip.inference() ? 0 : kUnsupported);
}

int dcmi_get_device_health(int card, int device, uint32_t* level) {
  ON_CHIP(card, device, ReadHealth(chip, level));
}

int dcmi_get_device_errorcode_v2(int card, int device, int* count, uint32_t* codes, uint32_t room) {
  ON_CHIP(card, device, return ListFaults(chip, count, codes, room));
}

int dcmi_get_device_errorcode_string(int card, int device, uint32_t /*code*/, char* text,
                                     int size) {
  ON_CHIP(card, device, snprintf(text, size, "simulated fault"));
}

int dcmi_subscribe_fault_event(int card, int device, Filter filter, void (*handler)(Event*)) {
  CALL(return Subscribe(card == -1 && device == -1, filter, handler));
}

int dcmi_get_device_info(int card, int device, int topic, uint32_t question, void* answer,
                         uint32_t* size) {
  ON_CHIP(card, device,
          return topic == 52 ? QueryVnpus(chip, question, answer, *size) : kUnsupported);
}

int dcmi_create_vdevice(int card, int device, CreateIn* in, CreateOut* out) {
  ON_CHIP(card, device, return CreateVnpu(chip, *in, *out));
}

int dcmi_set_destroy_vdevice(int card, int device, uint32_t id) {
  ON_CHIP(card, device, return DestroyVnpu(chip, id));
}

int dcmiv2_init() { return Initialise(__func__); }
int dcmiv2_get_driver_version(char* text, uint32_t size) { CALL(CopyVersion(text, size)); }

int dcmiv2_get_device_list(int* ids, int* count, int room) {
  return Call(__func__, [&] {
    *count = static_cast<int>(listing->cards.size());
    if (*count > room) return kBadArgument;
    for (const auto& [card, chips] : listing->cards) *ids++ = static_cast<int>(chips[0].logic_id);
    return 0;
  });
}

int dcmiv2_get_chip_phy_id_by_dev_id(int id, uint32_t* physical_id) {
  ON_LOGIC_ID(id, *physical_id = chip.physical_id);
}

int dcmiv2_get_device_chip_info(int id, ChipInfoV2* info) {
  ON_LOGIC_ID(id, Describe(chip, &info->first));
}

int dcmiv2_get_device_die_id(int id, int type, Die* die) {
  ON_LOGIC_ID(id, return FillDie(chip, type, die));
}

int dcmiv2_get_device_pcie_info(int id, Pcie* pcie) {
  ON_LOGIC_ID(id, *pcie = {.vendor = 0x19e5, .bus = chip.bus});
}

int dcmiv2_get_topo_info_by_device_id(int id, int peer, int* type) {
  ON_LOGIC_ID(id, return FillLink(chip, ChipWith(peer), type));
}

int dcmiv2_get_device_proc_mem_info(int id, Process* processes, int* count) {
  ON_LOGIC_ID(id, ListProcesses(chip, processes, count));
}

int dcmiv2_get_device_utilization_rate(int id, int /*type*/, uint32_t* percent) {
  ON_LOGIC_ID(id, *percent = 0);
}

int dcmiv2_get_device_hbm_info(int id, Hbm* hbm) { ON_LOGIC_ID(id, return FillHbm(chip, hbm)); }
int dcmiv2_get_device_temperature(int id, int* celsius) { ON_LOGIC_ID(id, *celsius = 42); }
int dcmiv2_get_device_power_info(int id, int* deciwatts) { ON_LOGIC_ID(id, *deciwatts = 935); }
int dcmiv2_get_device_health(int id, uint32_t* level) { ON_LOGIC_ID(id, ReadHealth(chip, level)); }

int dcmiv2_get_device_error_code_list(int id, int* count, uint32_t* codes, uint32_t room) {
  ON_LOGIC_ID(id, return ListFaults(chip, count, codes, room));
}

int dcmiv2_get_device_error_info(int id, uint32_t /*code*/, char* text, int size) {
  ON_LOGIC_ID(id, snprintf(text, size, "simulated fault"));
}

int dcmiv2_subscribe_fault_event(int id, Filter filter, void (*handler)(Event*)) {
  CALL(return Subscribe(id == -1, filter, handler));
}

}  // extern "C"

}  // namespace accelslice::sim::ascend
