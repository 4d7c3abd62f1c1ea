#include "tests/sim/hardware/ascend/vnpus.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <string_view>

#include "tests/sim/hardware/stand_in.h"

namespace accelslice::sim::ascend {
namespace {

using stand_in::HostPath;

constexpr uint32_t kAutomatic = 0xffffffff;

// The board decides the templates, and not the chip's name or size.
struct Template {
  uint32_t board;
  std::string_view name;
  int cores, cpus;
};
constexpr Template kTemplates[] = {
    {0x64, "vir01", 1, 1},         {0x64, "vir02", 2, 2},       {0x64, "vir02_1c", 2, 1},
    {0x64, "vir04", 4, 4},         {0x64, "vir04_3c", 4, 3},    {0x32, "vir05_1c_16g", 5, 1},
    {0x32, "vir10_3c_32g", 10, 3}, {0x29, "vir05_1c_8g", 5, 1}, {0x29, "vir10_3c_16g", 10, 3},
};

struct Vnpu {
  uint32_t id = 0;
  const Template* shape = nullptr;
  int vgroup = 0;
};

const Template* FindTemplate(const Chip& chip, std::string_view name) {
  for (const Template& shape : kTemplates) {
    if (shape.board == chip.board && shape.name == name) return &shape;
  }
  return nullptr;
}

std::vector<Vnpu> LoadVnpus(const Chip& chip) {
  std::vector<Vnpu> vnpus;
  std::istringstream lines(stand_in::Read(chip.File("vnpus")));
  std::string shape;
  for (Vnpu vnpu; lines >> vnpu.id >> shape >> vnpu.vgroup;) {
    vnpu.shape = FindTemplate(chip, shape);
    if (vnpu.shape != nullptr) vnpus.push_back(vnpu);
  }
  return vnpus;
}

void StoreVnpus(const Chip& chip, const std::vector<Vnpu>& vnpus) {
  std::ostringstream lines;
  for (const auto& [id, shape, vgroup] : vnpus) {
    lines << id << ' ' << shape->name << ' ' << vgroup << '\n';
  }
  if (vnpus.empty()) {
    unlink(HostPath(chip.File("vnpus")).c_str());
  } else {
    stand_in::Write(chip.File("vnpus"), lines.str());
  }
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

// The library fills in the utilization before it finds that it cannot tell the memory.
int FillActivity(const Chip& chip, const Vnpu& vnpu, VnpuQuery& query) {
  uint32_t percent = 0;
  uint64_t used_kib = 0;
  std::istringstream(stand_in::Read(chip.File("vnpu" + std::to_string(vnpu.id)))) >> percent >>
      used_kib;
  std::memset(&query.resources, 0xff, sizeof query.resources);
  query.resources.utilization = percent;
  if (!chip.is_310p()) return kUnsupported;
  query.resources.memory_total = uint64_t{chip.memory} * 1024 * vnpu.shape->cores / chip.cores;
  query.resources.memory_free = query.resources.memory_total - used_kib;
  return 0;
}

}  // namespace

int CreateVnpu(const Chip& chip, const CreateIn& in, CreateOut& out) {
  if (Setting("vnpu-mode") != 0 || chip.is_910c() || chip.is_310()) return kUnsupported;
  const Template* shape = FindTemplate(chip, in.template_name);
  std::vector<Vnpu> vnpus = LoadVnpus(chip);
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
  StoreVnpus(chip, vnpus);
  // SIGKILL leaves no core file behind.
  if (Exists(StateFile("crash-after-create"))) std::raise(SIGKILL);
  out = {.id = id, .bus = chip.bus, .vgroup = static_cast<uint32_t>(*vgroup)};
  return 0;
}

int DestroyVnpu(const Chip& chip, uint32_t id) {
  constexpr uint32_t kAll = 65535;
  std::vector<Vnpu> kept;
  const std::vector<Vnpu> vnpus = LoadVnpus(chip);
  for (const Vnpu& vnpu : vnpus) {
    if (id == kAll || id == vnpu.id) {
      unlink(NodeOf(vnpu.id).c_str());
    } else {
      kept.push_back(vnpu);
    }
  }
  StoreVnpus(chip, kept);
  return id == kAll || kept.size() < vnpus.size() ? 0 : kNoDevice;
}

int QueryVnpus(const Chip& chip, uint32_t question, void* answer, uint32_t size) {
  if (chip.is_310()) return kUnsupported;
  const std::vector<Vnpu> vnpus = LoadVnpus(chip);
  if (question == 1 && size == sizeof(Totals)) {
    Totals& totals = *static_cast<Totals*>(answer);
    // A 910B's first vNPU turns a data CPU into an AI CPU.
    const uint32_t cpus = chip.cpus - (!chip.inference() && vnpus.empty() ? 1 : 0);
    totals = {.resources = ResourcesOf(chip, chip.cores, cpus)};
    for (const Vnpu& vnpu : vnpus) totals.ids[totals.count++] = vnpu.id;
    return 0;
  }
  if ((question != 0 && question != 5) || size != sizeof(VnpuQuery)) return kBadArgument;
  VnpuQuery& query = *static_cast<VnpuQuery*>(answer);
  const auto vnpu = std::ranges::find(vnpus, query.id, &Vnpu::id);
  if (vnpu == vnpus.end()) return kBadArgument;
  if (question == 5) return FillActivity(chip, *vnpu, query);
  query = {.id = vnpu->id,
           .vgroup = static_cast<uint32_t>(vnpu->vgroup),
           .resources = ResourcesOf(chip, vnpu->shape->cores, vnpu->shape->cpus)};
  vnpu->shape->name.copy(query.name, sizeof query.name);
  return 0;
}

}  // namespace accelslice::sim::ascend
