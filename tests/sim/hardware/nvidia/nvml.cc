// A stand-in for libnvidia-ml.so.1. It lists the cards that existed at the first nvmlInit_v2, in an
// order that is not that of their minors.

#include <chrono>
#include <cstdio>
#include <iterator>
#include <map>
#include <utility>

#include "tests/sim/hardware/nvidia/nvml_card.h"

namespace accelslice::sim::stand_in {
namespace {

namespace fs = std::filesystem;

constexpr int kWrongDriver = 18;
constexpr uint64_t kIdleMebibytes = 4;

int sessions = 0;
std::vector<Handle> listed;

// For each card, how many of its Xids have been delivered or came before it was registered.
using EventSet = std::map<Handle, size_t>;

bool MatchesDriver() {
  Dl_info library = {};
  dladdr(&sessions, &library);
  return fs::canonical(library.dli_fname).string().ends_with(Read(nvidia::kVersionFile));
}

struct NvmlPci {
  char legacy_bus_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};
static_assert(sizeof(NvmlPci) == 68 && offsetof(NvmlPci, bus_id) == 36);

struct NvmlMemory {
  unsigned version;
  uint64_t total, reserved, free, used;
};
static_assert(sizeof(NvmlMemory) == 40 && offsetof(NvmlMemory, total) == 8);

struct NvmlRates {
  unsigned gpu, memory;
};

struct NvmlProcess {
  unsigned pid;
  uint64_t used;
  unsigned gpu_instance, compute_instance;
};
static_assert(sizeof(NvmlProcess) == 24);

struct NvmlSample {
  unsigned pid;
  uint64_t time;
  unsigned multiprocessors, memory, encoder, decoder;
};
static_assert(sizeof(NvmlSample) == 32);

struct NvmlField {
  unsigned id, scope;
  int64_t timestamp, latency;
  int type, code;
  uint64_t value;
};
static_assert(sizeof(NvmlField) == 40 && offsetof(NvmlField, code) == 28);

struct NvmlEvent {
  Handle device;
  uint64_t type, data;
  unsigned gpu_instance, compute_instance;
};
static_assert(sizeof(NvmlEvent) == 32 && offsetof(NvmlEvent, data) == 16);

// The domain has eight digits, and letters are capitals.
NvmlPci PciOf(const std::string& address) {
  NvmlPci pci = {};
  std::sscanf(address.c_str(), "%x:%x:%x", &pci.domain, &pci.bus, &pci.device);
  std::snprintf(pci.bus_id, sizeof pci.bus_id, "%08X:%02X:%02X.0", pci.domain, pci.bus, pci.device);
  return pci;
}

int WithLink(Handle handle, unsigned link, const std::function<int(const std::string&)>& action) {
  return With(handle, [&](const Gpu& gpu) -> int {
    const std::vector<std::string> peers = gpu.Words("links");
    if (peers.empty()) return kNotSupported;
    return link < peers.size() ? action(peers[link]) : kInvalidArgument;
  });
}

}  // namespace

bool Gpu::Has(const std::string& setting) const { return Read(File(setting)) == "1"; }

std::vector<std::string> Gpu::Words(const std::string& file) const {
  std::istringstream text(Read(File(file)));
  return {std::istream_iterator<std::string>(text), {}};
}

std::vector<Process> Gpu::Processes() const {
  std::vector<Process> processes;
  std::istringstream lines(Read(File("processes")));
  for (Process it; lines >> it.pid >> it.mebibytes >> it.percent >> it.instance_start;) {
    processes.push_back(it);
  }
  return processes;
}

int With(Handle handle, const std::function<int(const Gpu&)>& action) {
  if (sessions == 0) return kUninitialized;
  if (std::ranges::count(listed, handle) == 0) return kInvalidArgument;
  Gpu gpu = {*handle};
  if (const int code = std::atoi(Read(gpu.File("code")).c_str()); code != 0) return code;
  std::istringstream record(Read(gpu.File("card")));
  record >> gpu.minor >> gpu.mebibytes >> gpu.reserved_mebibytes >> gpu.cores >> gpu.uuid;
  return std::getline(record >> std::ws, gpu.name) ? action(gpu) : kLost;
}

extern "C" {

int nvmlInit_v2() {
  if (!fs::exists(HostPath("/dev/nvidiactl"))) return kDriverNotLoaded;
  if (!MatchesDriver()) return kWrongDriver;
  if (sessions++ > 0) return kSuccess;
  listed = ListHandles(nvidia::kCards);
  std::erase_if(listed, [](Handle card) { return Read(nvidia::CardFile(*card, "card")).empty(); });
  std::ofstream(HostPath(nvidia::kSessionFile)).put('\n');
  return kSuccess;
}

int nvmlShutdown() {
  if (sessions == 0) return kUninitialized;
  if (--sessions == 0) std::remove(HostPath(nvidia::kSessionFile).c_str());
  return kSuccess;
}

int nvmlSystemGetDriverVersion(char* version, unsigned length) {
  return sessions == 0 ? kUninitialized : CopyText(Read(nvidia::kVersionFile), version, length);
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  return sessions == 0 ? kUninitialized : Give(count, listed.size());
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* handle) {
  if (index >= listed.size()) return kInvalidArgument;
  return With(listed[index], [&](const Gpu&) { return Give(handle, listed[index]); });
}

int nvmlDeviceGetUUID(Handle handle, char* uuid, unsigned length) {
  return With(handle, [&](const Gpu& gpu) { return CopyText(gpu.uuid, uuid, length); });
}

int nvmlDeviceGetName(Handle handle, char* name, unsigned length) {
  return With(handle, [&](const Gpu& gpu) { return CopyText(gpu.name, name, length); });
}

int nvmlDeviceGetMinorNumber(Handle handle, unsigned* minor) {
  return With(handle, [&](const Gpu& gpu) { return Give(minor, gpu.minor); });
}

int nvmlDeviceGetPciInfo_v3(Handle handle, NvmlPci* pci) {
  return With(handle, [&](const Gpu& gpu) { return Give(pci, PciOf(gpu.address)); });
}

int nvmlDeviceGetNumGpuCores(Handle handle, unsigned* cores) {
  return With(handle, [&](const Gpu& gpu) {
    return gpu.Has("mig") ? kNotSupported : Give(cores, gpu.cores);
  });
}

int nvmlDeviceGetPersistenceMode(Handle handle, unsigned* mode) {
  return With(handle, [&](const Gpu& gpu) { return Give(mode, gpu.Has("persistent")); });
}

int nvmlDeviceGetMemoryInfo_v2(Handle handle, NvmlMemory* memory) {
  const auto give = [&](uint64_t total, uint64_t used, uint64_t reserved = 0) {
    if (!IsVersion2(memory)) return kWrongVersion;
    if (total == 0) return kNotSupported;
    return Give(memory, NvmlMemory{memory->version, total << 20, reserved << 20,
                                   (total - reserved - used) << 20, used << 20});
  };
  if (std::ranges::count(listed, handle) == 0) return WithMigMemory(handle, give);
  return With(handle, [&](const Gpu& gpu) {
    uint64_t used = kIdleMebibytes;
    for (const Process& process : gpu.Processes()) used += process.mebibytes;
    return give(gpu.mebibytes, used, gpu.reserved_mebibytes);
  });
}

int nvmlDeviceGetComputeRunningProcesses_v3(Handle handle, unsigned* count, NvmlProcess* out) {
  return With(handle, [&](const Gpu& gpu) {
    const std::vector<Process> processes = gpu.Processes();
    if (std::exchange(*count, processes.size()) < processes.size()) return kInsufficientSize;
    for (const Process& it : processes) *out++ = {it.pid, it.mebibytes << 20, ~0U, ~0U};
    return kSuccess;
  });
}

// Only a process that has done something has a sample, which is a moment old.
int nvmlDeviceGetProcessUtilization(Handle handle, NvmlSample* out, unsigned* count,
                                    uint64_t since) {
  return With(handle, [&](const Gpu& gpu) -> int {
    if (gpu.Has("mig")) return kNotSupported;
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    const uint64_t time = now / std::chrono::microseconds(1) - 200'000;
    std::vector<Process> busy = gpu.Processes();
    std::erase_if(busy, [](const Process& it) { return it.percent == 0; });
    if (busy.empty() || time <= since) return kNotFound;
    if (std::exchange(*count, busy.size()) < busy.size()) return kInsufficientSize;
    for (const Process& it : busy) *out++ = {it.pid, time, it.percent};
    return kSuccess;
  });
}

int nvmlDeviceGetUtilizationRates(Handle handle, NvmlRates* rates) {
  return With(handle, [&](const Gpu& gpu) {
    NvmlRates sum = {};
    for (const Process& process : gpu.Processes()) sum.gpu += process.percent;
    return gpu.Has("mig") ? kNotSupported : Give(rates, sum);
  });
}

int nvmlDeviceGetTemperature(Handle handle, unsigned sensor, unsigned* celsius) {
  if (sensor != 0) return kInvalidArgument;
  return With(handle, [&](const Gpu&) { return Give(celsius, 33); });
}

int nvmlDeviceGetPowerUsage(Handle handle, unsigned* milliwatts) {
  return With(handle, [&](const Gpu&) { return Give(milliwatts, 71500); });
}

int nvmlDeviceGetNvLinkState(Handle handle, unsigned link, unsigned* active) {
  return WithLink(handle, link,
                  [&](const std::string& peer) { return Give(active, peer != "down"); });
}

int nvmlDeviceGetNvLinkRemoteDeviceType(Handle handle, unsigned link, unsigned* type) {
  return WithLink(handle, link,
                  [&](const std::string& peer) { return Give(type, peer == "switch" ? 2 : 0); });
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(Handle handle, unsigned link, NvmlPci* pci) {
  return WithLink(handle, link, [&](const std::string& peer) {
    return Give(pci, PciOf(peer == "switch" ? "ffffffff:ff:ff" : peer));
  });
}

// A socket has 128 buses, and a PCIe switch 64.
int nvmlDeviceGetTopologyCommonAncestor(Handle first, Handle second, unsigned* level) {
  return With(first, [&](const Gpu& gpu) {
    const unsigned apart = PciOf(gpu.address).bus ^ PciOf(*second).bus;
    return Give(level, apart >= 128 ? 50 : apart >= 64 ? 40 : 10);
  });
}

// The call succeeds even if no field can be read, and leaves such a field's value undefined.
int nvmlDeviceGetFieldValues(Handle handle, int count, NvmlField* fields) {
  return With(handle, [&](const Gpu& gpu) {
    const std::string action = Read(gpu.File("recovery"));
    for (NvmlField* field = fields; field < fields + count; ++field) {
      field->code = field->id == 230 && !action.empty() ? 0 : kNotSupported;
      field->value = field->code == 0 ? std::stoul(action) : 1;
    }
    return kSuccess;
  });
}

int nvmlDeviceGetRemappedRows(Handle handle, unsigned* corrected, unsigned* uncorrected,
                              unsigned* pending, unsigned* failed) {
  return With(handle, [&](const Gpu& gpu) {
    if (!gpu.Words("instances").empty()) return kNotSupported;
    *corrected = *uncorrected = *pending = 0;
    return Give(failed, gpu.Has("rows-failed"));
  });
}

int nvmlEventSetCreate(EventSet** set) {
  return sessions == 0 ? kUninitialized : Give(set, new EventSet);
}

int nvmlEventSetFree(EventSet* set) {
  delete set;
  return kSuccess;
}

int nvmlDeviceRegisterEvents(Handle handle, uint64_t types, EventSet* set) {
  return With(handle, [&](const Gpu& gpu) {
    return types == 8 ? Give(&(*set)[handle], gpu.Words("xids").size()) : kNotSupported;
  });
}

int nvmlEventSetWait_v2(EventSet* set, NvmlEvent* event, unsigned /*milliseconds*/) {
  for (auto& [handle, delivered] : *set) {
    const std::vector<std::string> xids = Gpu{*handle}.Words("xids");
    if (delivered >= xids.size()) continue;
    return Give(event, NvmlEvent{handle, 8, std::stoul(xids[delivered++]), ~0U, ~0U});
  }
  return kTimeout;
}

}  // extern "C"

}  // namespace accelslice::sim::stand_in
