// A stand-in for libdcmi.so. state.h describes the files behind it.

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <optional>
#include <string_view>
#include <vector>

#include "tests/sim/hardware/ascend/dcmi_layouts.h"
#include "tests/sim/hardware/ascend/state.h"
#include "tests/sim/hardware/stand_in.h"

namespace accelslice::sim::ascend {
namespace {

using stand_in::HostPath;

constexpr int kBadArgument = -8001;
constexpr int kInternal = -8005;
constexpr int kNoDevice = -8008;
constexpr int kNotReady = -8012;
constexpr int kUnsupported = -8255;
constexpr uint32_t kAutomatic = 0xffffffff;

struct Template {
  std::string_view chip, name;
  int cores, cpus;
};
constexpr Template kTemplates[] = {
    {"310P3", "vir01", 1, 1},         {"310P3", "vir02", 2, 2},    {"310P3", "vir02_1c", 2, 1},
    {"310P3", "vir04", 4, 4},         {"310P3", "vir04_3c", 4, 3}, {"910B3", "vir05_1c_16g", 5, 1},
    {"910B3", "vir10_3c_32g", 10, 3},
};

struct Vnpu {
  uint32_t id = 0;
  const Template* shape = nullptr;
  int vgroup = 0;
};

struct Chip {
  bool inference() const { return name.starts_with("310P"); }
  std::string File(const char* file) const { return CardState(card) + "/" + file; }

  const Template* Find(std::string_view template_name) const {
    for (const Template& shape : kTemplates) {
      if (shape.chip == name && shape.name == template_name) return &shape;
    }
    return nullptr;
  }

  std::vector<Vnpu> Vnpus() const {
    std::vector<Vnpu> vnpus;
    std::istringstream lines(stand_in::Read(File("vnpus")));
    std::string shape;
    for (Vnpu vnpu; lines >> vnpu.id >> shape >> vnpu.vgroup;) {
      vnpu.shape = Find(shape);
      if (vnpu.shape != nullptr) vnpus.push_back(vnpu);
    }
    return vnpus;
  }

  void Store(const std::vector<Vnpu>& vnpus) const {
    std::ostringstream lines;
    for (const auto& [id, shape, vgroup] : vnpus) {
      lines << id << ' ' << shape->name << ' ' << vgroup << '\n';
    }
    if (vnpus.empty()) {
      unlink(HostPath(File("vnpus")).c_str());
    } else {
      stand_in::Write(File("vnpus"), lines.str());
    }
  }

  int card = 0;
  std::string name;
  uint32_t board = 0, cores = 0, cpus = 0, memory = 0, logic_id = 0, physical_id = 0, bus = 0;
  uint64_t serial = 0;
};

bool initialised = false;
void (*subscriber)(Event*) = nullptr;

std::string StateFile(const std::string& name) { return kState + ("/" + name); }
bool Exists(const std::string& path) { return access(HostPath(path).c_str(), F_OK) == 0; }
int Setting(const std::string& name) {
  return Exists(StateFile(name)) ? std::stoi(stand_in::Read(StateFile(name))) : 0;
}

// SIGKILL leaves no core file behind.
void CrashIf(const char* marker) {
  if (Exists(StateFile(marker))) std::raise(SIGKILL);
}

std::optional<Chip> Load(int card) {
  Chip chip{.card = card};
  if (!Exists(chip.File("chip"))) return std::nullopt;
  std::istringstream fields(stand_in::Read(chip.File("chip")));
  if (fields >> chip.name >> chip.board >> chip.cores >> chip.cpus >> chip.memory >>
      chip.logic_id >> chip.physical_id >> chip.bus >> chip.serial) {
    return chip;
  }
  return std::nullopt;
}

// Runs `body`, which returns a code or nothing, as the library's `function`.
template <typename Body, typename... Arguments>
int Call(const std::string& function, Body body, const Arguments&... arguments) {
  if (const int code = Setting("refuse-" + function)) return code;
  if (!initialised && function != "dcmi_init") return kNotReady;
  if constexpr (std::is_void_v<decltype(body(arguments...))>) {
    body(arguments...);
    return 0;
  } else {
    return body(arguments...);
  }
}

template <typename Body>
int OnChip(const char* function, int card, int device, Body body) {
  const std::optional<Chip> chip = Load(card);
  if (!chip || device != 0) return Call(function, [] { return kNoDevice; });
  return Call(function, body, *chip);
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
  unlink(HostPath(chip.File("event")).c_str());
  Event event = {.fault = {.code = code,
                           .logic_id = static_cast<uint16_t>(chip.logic_id),
                           .severity = static_cast<uint8_t>(severity),
                           .assertion = 2}};
  if (subscriber != nullptr) subscriber(&event);
}

void Describe(const Chip& chip, ChipInfo* info) {
  *info = {.type = "Ascend", .version = "V1", .cores = chip.cores};
  chip.name.copy(info->name, sizeof info->name);
}

Resources ResourcesOf(const Chip& chip, uint32_t cores, uint32_t cpus) {
  Resources resources = {.cores = static_cast<float>(cores),
                         .memory = uint64_t{chip.memory} * cores / chip.cores};
  resources.cpus = cpus;
  return resources;
}

// A 310P has four vGroups of two cores. A vNPU of one core shares one, and others need empty ones.
std::optional<int> FindVgroup(const std::vector<Vnpu>& vnpus, int cores) {
  std::array<int, 4> used = {};
  for (const Vnpu& vnpu : vnpus) used.at(vnpu.vgroup) += vnpu.shape->cores;
  const int* half_full = std::ranges::find(used, 1);
  if (cores == 1 && half_full != used.end()) return half_full - used.begin();
  int empty = 4;
  for (const int group_cores : used) empty -= (group_cores + 1) / 2;
  if (empty < (cores + 1) / 2) return std::nullopt;
  return std::ranges::find(used, 0) - used.begin();
}

std::string NodeOf(uint32_t id) { return HostPath("/dev/vdavinci" + std::to_string(id)); }

// Of the same kind as the simulator's other nodes, with a minor beyond theirs.
bool MakeNode(uint32_t id) {
  struct stat model = {};
  unlink(NodeOf(id).c_str());
  return stat(HostPath("/dev/davinci_manager").c_str(), &model) == 0 &&
         mknod(NodeOf(id).c_str(), model.st_mode, makedev(major(model.st_rdev), 4096 + id)) == 0 &&
         chmod(NodeOf(id).c_str(), 0666) == 0;
}

int Create(const Chip& chip, const CreateIn& in, CreateOut& out) {
  if (Setting("vnpu-mode") != 0 || (chip.board & 0xf0) == 0xb0) return kUnsupported;
  const Template* shape = chip.Find(in.template_name);
  std::vector<Vnpu> vnpus = chip.Vnpus();
  const auto taken = [&](uint32_t id) { return std::ranges::count(vnpus, id, &Vnpu::id) > 0; };
  const uint32_t first = 100 + 16 * chip.physical_id;
  uint32_t id = in.id == kAutomatic ? first : in.id;
  while (in.id == kAutomatic && taken(id)) ++id;
  if (shape == nullptr || id < first || id >= first + (chip.inference() ? 8 : 16) || taken(id)) {
    return kBadArgument;
  }

  uint32_t cores = shape->cores;
  uint32_t cpus = shape->cpus;
  for (const Vnpu& vnpu : vnpus) {
    cores += vnpu.shape->cores;
    cpus += vnpu.shape->cpus;
  }
  const std::optional<int> vgroup = chip.inference() ? FindVgroup(vnpus, shape->cores) : 0;
  if (cores > chip.cores || cpus > chip.cpus || !vgroup) return kBadArgument;
  if (!MakeNode(id)) return kInternal;
  vnpus.push_back({id, shape, *vgroup});
  chip.Store(vnpus);
  CrashIf("crash-after-create");
  out = {.id = id, .bus = chip.bus, .vgroup = static_cast<uint32_t>(*vgroup)};
  return 0;
}

int Destroy(const Chip& chip, uint32_t id) {
  constexpr uint32_t kAll = 65535;
  std::vector<Vnpu> kept;
  const std::vector<Vnpu> vnpus = chip.Vnpus();
  for (const Vnpu& vnpu : vnpus) {
    if (id == kAll || id == vnpu.id) {
      unlink(NodeOf(vnpu.id).c_str());
    } else {
      kept.push_back(vnpu);
    }
  }
  chip.Store(kept);
  return id == kAll || kept.size() < vnpus.size() ? 0 : kNoDevice;
}

int Query(const Chip& chip, uint32_t question, void* answer, uint32_t size) {
  const std::vector<Vnpu> vnpus = chip.Vnpus();
  if (question == 1 && size == sizeof(Totals)) {
    Totals& totals = *static_cast<Totals*>(answer);
    // A 910B's first vNPU turns a data CPU into an AI CPU.
    const uint32_t cpus = chip.cpus - (!chip.inference() && vnpus.empty() ? 1 : 0);
    totals = {.resources = ResourcesOf(chip, chip.cores, cpus)};
    for (const Vnpu& vnpu : vnpus) totals.ids[totals.count++] = vnpu.id;
    return 0;
  }
  if (question != 0 || size != sizeof(VnpuQuery)) return kBadArgument;
  VnpuQuery& query = *static_cast<VnpuQuery*>(answer);
  const auto vnpu = std::ranges::find(vnpus, query.id, &Vnpu::id);
  if (vnpu == vnpus.end()) return kBadArgument;
  query = {.id = vnpu->id,
           .vgroup = static_cast<uint32_t>(vnpu->vgroup),
           .resources = ResourcesOf(chip, vnpu->shape->cores, vnpu->shape->cpus)};
  vnpu->shape->name.copy(query.name, sizeof query.name);
  return 0;
}

}  // namespace

#define CALL(...) return Call(__func__, [&] { __VA_ARGS__; })
#define ON_CHIP(card, device, ...) \
  return OnChip(__func__, card, device, [&]([[maybe_unused]] const Chip& chip) { __VA_ARGS__; })

extern "C" {

int dcmi_init() { CALL(initialised = true); }
int dcmi_get_driver_version(char* text, uint32_t size) { CALL(snprintf(text, size, "24.1.0")); }
int dcmi_get_vdevice_mode(int* mode) { CALL(*mode = Setting("vnpu-mode")); }
int dcmi_get_vnpu_config_recover_mode(uint32_t* mode) { CALL(*mode = Setting("recover-mode")); }
int dcmi_get_npu_work_mode(int card, uint8_t* mode) {
  ON_CHIP(card, 0, *mode = Setting("work-mode"));
}

int dcmi_get_card_list(int* count, int* cards, int room) {
  return Call(__func__, [&] {
    *count = 0;
    for (int card = 0; card <= kMostCards && *count < room; ++card) {
      const std::optional<Chip> chip = Load(card);
      if (!chip) continue;
      cards[(*count)++] = card;
      DeliverEvent(*chip);
    }
  });
}

int dcmi_get_device_id_in_card(int card, int* chips, int* mcu, int* cpu) {
  ON_CHIP(card, 0, *chips = 1, *mcu = 1, *cpu = -1);
}

int dcmi_get_device_logic_id(int* id, int card, int device) {
  ON_CHIP(card, device, *id = static_cast<int>(chip.logic_id));
}

int dcmi_get_device_phyid_from_logicid(uint32_t logic_id, uint32_t* id) {
  return Call(__func__, [&] {
    for (int card = 0; card <= kMostCards; ++card) {
      const std::optional<Chip> chip = Load(card);
      if (!chip || chip->logic_id != logic_id) continue;
      *id = chip->physical_id;
      return 0;
    }
    return kNoDevice;
  });
}

int dcmi_get_device_chip_info(int card, int device, ChipInfo* info) {
  ON_CHIP(card, device, Describe(chip, info));
}

int dcmi_get_device_chip_info_v2(int card, int device, ChipInfoV2* info) {
  ON_CHIP(card, device, *info = {}, Describe(chip, &info->first));
}

int dcmi_get_device_board_info(int card, int device, Board* board) {
  ON_CHIP(card, device, *board = {.board = chip.board});
}

int dcmi_get_device_die_v2(int card, int device, int type, std::array<uint32_t, 5>* die) {
  return OnChip(__func__, card, device, [&](const Chip& chip) {
    const uint32_t high = chip.serial >> 32;
    const uint32_t low = chip.serial;
    *die = {high, low, high ^ low, high + low, low & 0xff};
    return type == 1 ? 0 : kUnsupported;
  });
}

int dcmi_get_device_pcie_info_v2(int card, int device, Pcie* pcie) {
  ON_CHIP(card, device, *pcie = {.vendor = 0x19e5, .bus = chip.bus});
}

int dcmi_get_topo_info_by_device_id(int card, int device, int peer, int /*peer_device*/,
                                    int* type) {
  return OnChip(__func__, card, device, [&](const Chip& chip) {
    *type = peer == card ? 0 : 3;
    return chip.name.starts_with("910B") || chip.name == "Ascend910" ? 0 : kUnsupported;
  });
}

int dcmi_get_device_hbm_info(int card, int device, Hbm* hbm) {
  return OnChip(__func__, card, device, [&](const Chip& chip) {
    if (chip.inference()) return kUnsupported;
    *hbm = {.size = chip.memory, .used = 3379};
    return 0;
  });
}

int dcmi_get_device_memory_info_v3(int card, int device, Ddr* ddr) {
  return OnChip(__func__, card, device, [&](const Chip& chip) {
    if (!chip.inference()) return kUnsupported;
    *ddr = {.size = chip.memory, .available = chip.memory - 1810};
    return 0;
  });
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
  ON_CHIP(card, device, *level = ReadFault(chip.File("health")).first);
}

int dcmi_get_device_errorcode_v2(int card, int device, int* count, uint32_t* codes, uint32_t room) {
  return OnChip(__func__, card, device, [&](const Chip& chip) {
    if (room == 0) return kBadArgument;
    codes[0] = ReadFault(chip.File("health")).second;
    *count = codes[0] == 0 ? 0 : 1;
    return 0;
  });
}

int dcmi_get_device_errorcode_string(int card, int device, uint32_t /*code*/, char* text,
                                     int size) {
  ON_CHIP(card, device, snprintf(text, size, "simulated fault"));
}

int dcmi_subscribe_fault_event(int card, int device, Filter filter, void (*handler)(Event*)) {
  return Call(__func__, [&] {
    if (card != -1 || device != -1 || filter.flags != 0) return kBadArgument;
    subscriber = handler;
    return 0;
  });
}

int dcmi_get_device_info(int card, int device, int topic, uint32_t question, void* answer,
                         uint32_t* size) {
  ON_CHIP(card, device, return topic == 52 ? Query(chip, question, answer, *size) : kUnsupported);
}

int dcmi_create_vdevice(int card, int device, CreateIn* in, CreateOut* out) {
  ON_CHIP(card, device, return Create(chip, *in, *out));
}

int dcmi_set_destroy_vdevice(int card, int device, uint32_t id) {
  ON_CHIP(card, device, return Destroy(chip, id));
}

}  // extern "C"

}  // namespace accelslice::sim::ascend
