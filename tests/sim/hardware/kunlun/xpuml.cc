// A stand-in for libxpuml.so.1. It lists the functions that existed at the last xpumlInit.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <utility>
#include <vector>

#include "tests/sim/hardware/kunlun/state.h"
#include "tests/sim/hardware/nvml_like.h"

namespace accelslice::sim::stand_in {
namespace {

namespace fs = std::filesystem;

constexpr int kUnknown = 999;

int sessions = 0;
std::vector<Handle> listed;

struct Function {
  std::string card;
  unsigned state = 0;
  unsigned node = 0;
  unsigned minor = 0;
  uint64_t mebibytes = 0;
  unsigned power = 0;
  std::string serial;
};

struct Process {
  unsigned pid = 0;
  uint64_t mebibytes = 0;
  unsigned percent = 0;
};

std::vector<Process> ProcessesOn(Handle function) {
  std::vector<Process> processes;
  std::istringstream lines(Read(xpu::ProcessesFile(*function)));
  for (Process it; lines >> it.pid >> it.mebibytes >> it.percent;) processes.push_back(it);
  return processes;
}

// Blocks while the function's card hangs.
template <typename Action>
int With(Handle handle, Action action) {
  if (sessions == 0) return kUninitialized;
  if (std::ranges::count(listed, handle) == 0) return kInvalidArgument;
  Function function{.card = handle->substr(0, handle->size() - 1) + "0"};
  std::istringstream(Read(xpu::CardFile(function.card, "state"))) >> function.state;
  std::istringstream record(Read(xpu::kFunctions + ("/" + *handle)));
  record >> function.node >> function.minor >> function.mebibytes >> function.power >>
      function.serial;
  if (!record) return kLost;
  return action(function);
}

template <typename Value, typename Compute>
int Report(Handle handle, Value* out, Compute compute) {
  return With(handle, [&](const Function& function) {
    *out = compute(function);
    return kSuccess;
  });
}

}  // namespace

struct XpuPci {
  unsigned domain, bus, device, function, device_id, subsystem_id;
  char bus_id[32];
  uint64_t reserved[9];
};
static_assert(sizeof(XpuPci) == 128 && offsetof(XpuPci, bus) == 4 &&
              offsetof(XpuPci, bus_id) == 24);

struct XpuMemory {
  struct {
    uint64_t page, total, free, used;
  } global, l3;
  uint64_t reserved[8];
};
static_assert(sizeof(XpuMemory) == 128 && offsetof(XpuMemory, global.total) == 8 &&
              offsetof(XpuMemory, global.used) == 24 && offsetof(XpuMemory, l3) == 32);

struct XpuRates {
  unsigned xpu, memory;
  uint64_t reserved[15];
};
static_assert(sizeof(XpuRates) == 128 && offsetof(XpuRates, memory) == 4);

struct XpuProcess {
  unsigned pid;
  uint64_t global, l3;
  unsigned root_pid, padding;
  uint64_t reserved[12];
};
static_assert(sizeof(XpuProcess) == 128 && offsetof(XpuProcess, root_pid) == 24);

extern "C" {

int xpumlInit() {
  if (!fs::exists(HostPath("/dev/xpuctrl"))) return kDriverNotLoaded;
  listed = ListHandles(xpu::kFunctions);
  ++sessions;
  return kSuccess;
}

int xpumlShutdown() {
  if (sessions == 0) return kUninitialized;
  --sessions;
  return kSuccess;
}

int xpumlSystemGetDriverVersion(char* version, unsigned length) {
  if (sessions == 0) return kUninitialized;
  return CopyText(Read(xpu::kVersionFile), version, length);
}

int xpumlDeviceGetCount(unsigned* count) {
  if (sessions == 0) return kUninitialized;
  *count = listed.size();
  return kSuccess;
}

int xpumlDeviceGetHandleByIndex(unsigned index, Handle* handle) {
  if (sessions == 0) return kUninitialized;
  if (index >= listed.size()) return kInvalidArgument;
  *handle = listed[index];
  return kSuccess;
}

int xpumlDeviceGetPciInfo(Handle handle, XpuPci* out) {
  return Report(handle, out, [&](const Function&) {
    XpuPci pci = {};
    std::sscanf(handle->c_str(), "%x:%x:%x.%x", &pci.domain, &pci.bus, &pci.device, &pci.function);
    std::snprintf(pci.bus_id, sizeof pci.bus_id, "%08X:%02X:%02X.%X", pci.domain, pci.bus,
                  pci.device, pci.function);
    return pci;
  });
}

int xpumlDeviceGetSerial(Handle handle, char* serial, unsigned length) {
  return With(handle, [&](const Function& it) { return CopyText(it.serial, serial, length); });
}

int xpumlDeviceGetId(Handle handle, int* id) {
  return Report(handle, id, [](const Function& it) { return static_cast<int>(it.node); });
}

int xpumlDeviceGetMinorNumber(Handle handle, unsigned* minor) {
  return Report(handle, minor, [](const Function& it) { return it.minor; });
}

int xpumlDeviceGetState(Handle handle, unsigned* state) {
  return Report(handle, state, [](const Function& it) { return it.state; });
}

int xpumlDeviceGetTotalEccErrors(Handle handle, int uncorrected, int /*aggregate*/,
                                 uint64_t* count) {
  return Report(handle, count, [&](const Function& it) {
    return uncorrected == 1 ? std::stoull(Read(xpu::CardFile(it.card, "ecc"))) : 0;
  });
}

int xpumlDeviceGetMemoryInfo(Handle handle, XpuMemory* memory) {
  return Report(handle, memory, [&](const Function& it) {
    uint64_t used = 0;
    for (const Process& process : ProcessesOn(handle)) used += process.mebibytes << 20;
    return XpuMemory{.global = {32768, it.mebibytes << 20, (it.mebibytes << 20) - used, used}};
  });
}

int xpumlDeviceGetUtilizationRates(Handle handle, XpuRates* rates) {
  return Report(handle, rates, [&](const Function&) {
    XpuRates sum = {};
    for (const Process& process : ProcessesOn(handle)) sum.xpu += process.percent;
    return sum;
  });
}

// The first id is the one that the process has in its container.
int xpumlDeviceGetComputeRunningProcesses(Handle handle, unsigned* count, XpuProcess* out) {
  return With(handle, [&](const Function&) {
    const std::vector<Process> processes = ProcessesOn(handle);
    if (std::exchange(*count, processes.size()) < processes.size()) return kInsufficientSize;
    for (const Process& it : processes) *out++ = {1, it.mebibytes << 20, 0, it.pid};
    return kSuccess;
  });
}

int xpumlDeviceGetTemperature(Handle handle, int sensor, unsigned* celsius) {
  if (sensor != 0) return kInvalidArgument;
  return Report(handle, celsius, [](const Function&) { return 37U; });
}

int xpumlDeviceGetPowerUsage(Handle handle, unsigned* power) {
  return Report(handle, power, [](const Function& it) { return it.power; });
}

// The simulated kernel makes the functions a moment later.
int xpumlDeviceSetSriovVfNum(Handle handle, int count) {
  return With(handle, [&](const Function& it) -> int {
    const std::string sysfs = "/sys/bus/pci/devices/" + it.card;
    if (*handle != it.card || count < 0 || count > std::stoi(Read(sysfs + "/sriov_totalvfs"))) {
      return kInvalidArgument;
    }
    // The call's header has no code of its own for either refusal.
    if (fs::exists(HostPath(xpu::CardFile(it.card, "busy"))) ||
        std::ssize(listed) + count > xpu::kMostDevices) {
      return kUnknown;
    }
    std::ofstream(HostPath(sysfs + "/sriov_numvfs")) << count << '\n';
    return kSuccess;
  });
}

}  // extern "C"

}  // namespace accelslice::sim::stand_in
