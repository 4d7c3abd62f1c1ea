// A stand-in for libxpuml.so.1. It lists the functions that existed at the last xpumlInit.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <set>
#include <vector>

#include "tests/sim/hardware/kunlun/state.h"
#include "tests/sim/hardware/stand_in.h"

namespace {

namespace fs = std::filesystem;
namespace xpu = accelslice::sim::xpu;
using accelslice::sim::stand_in::HostPath;
using accelslice::sim::stand_in::Read;

enum Result {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kLost = 15,
  kInUse = 19,
  kInsufficientResources = 23,
};

// The library's state in this process. A handle points into `addresses`, which only grows.
int sessions = 0;
std::set<std::string> addresses;
std::vector<const std::string*> listed;

struct Function {
  std::string card;
  unsigned state = 0;
  unsigned node = 0;
  unsigned minor = 0;
  uint64_t mebibytes = 0;
  unsigned power = 0;
  std::string serial;
};

// Blocks while the function's card hangs.
template <typename Action>
Result With(const std::string* handle, Action action) {
  if (sessions == 0) return kUninitialized;
  if (std::ranges::count(listed, handle) == 0) return kInvalidArgument;
  Function function{.card = handle->substr(0, handle->size() - 1) + "0"};
  std::istringstream(Read(xpu::CardFile(function.card, "state"))) >> function.state;
  std::istringstream record(Read(xpu::kFunctions + ("/" + *handle)));
  record >> function.node >> function.minor >> function.mebibytes >> function.power >>
      function.serial;
  return record ? action(function) : kLost;
}

template <typename Value, typename Compute>
Result Report(const std::string* handle, Value* out, Compute compute) {
  return With(handle, [&](const Function& function) {
    *out = compute(function);
    return kSuccess;
  });
}

Result CopyText(const std::string& text, char* buffer, unsigned length) {
  if (text.size() >= length) return kInsufficientSize;
  std::copy_n(text.c_str(), text.size() + 1, buffer);
  return kSuccess;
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

extern "C" {

Result xpumlInit() {
  if (!fs::exists(HostPath("/dev/xpuctrl"))) return kDriverNotLoaded;
  std::set<std::string> present;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(HostPath(xpu::kFunctions), missing)) {
    present.insert(entry.path().filename());
  }
  listed.clear();
  for (const std::string& address : present) listed.push_back(&*addresses.insert(address).first);
  ++sessions;
  return kSuccess;
}

Result xpumlShutdown() {
  if (sessions == 0) return kUninitialized;
  --sessions;
  return kSuccess;
}

Result xpumlSystemGetDriverVersion(char* version, unsigned length) {
  return sessions == 0 ? kUninitialized : CopyText(Read(xpu::kVersionFile), version, length);
}

Result xpumlDeviceGetCount(unsigned* count) {
  if (sessions == 0) return kUninitialized;
  *count = listed.size();
  return kSuccess;
}

Result xpumlDeviceGetHandleByIndex(unsigned index, const std::string** handle) {
  if (sessions == 0) return kUninitialized;
  if (index >= listed.size()) return kInvalidArgument;
  *handle = listed[index];
  return kSuccess;
}

Result xpumlDeviceGetPciInfo(const std::string* handle, XpuPci* out) {
  return Report(handle, out, [&](const Function&) {
    XpuPci pci = {};
    std::sscanf(handle->c_str(), "%x:%x:%x.%x", &pci.domain, &pci.bus, &pci.device, &pci.function);
    std::snprintf(pci.bus_id, sizeof pci.bus_id, "%08X:%02X:%02X.%X", pci.domain, pci.bus,
                  pci.device, pci.function);
    return pci;
  });
}

Result xpumlDeviceGetSerial(const std::string* handle, char* serial, unsigned length) {
  return With(handle, [&](const Function& it) { return CopyText(it.serial, serial, length); });
}

Result xpumlDeviceGetId(const std::string* handle, int* id) {
  return Report(handle, id, [](const Function& it) { return static_cast<int>(it.node); });
}

Result xpumlDeviceGetMinorNumber(const std::string* handle, unsigned* minor) {
  return Report(handle, minor, [](const Function& it) { return it.minor; });
}

Result xpumlDeviceGetState(const std::string* handle, unsigned* state) {
  return Report(handle, state, [](const Function& it) { return it.state; });
}

Result xpumlDeviceGetTotalEccErrors(const std::string* handle, int uncorrected, int /*aggregate*/,
                                    uint64_t* count) {
  return Report(handle, count, [&](const Function& it) {
    return uncorrected == 1 ? std::stoull(Read(xpu::CardFile(it.card, "ecc"))) : 0;
  });
}

Result xpumlDeviceGetMemoryInfo(const std::string* handle, XpuMemory* memory) {
  return Report(handle, memory, [](const Function& it) {
    return XpuMemory{.global = {32768, it.mebibytes << 20, it.mebibytes << 20, 0}};
  });
}

Result xpumlDeviceGetUtilizationRates(const std::string* handle, XpuRates* rates) {
  return Report(handle, rates, [](const Function&) { return XpuRates(); });
}

Result xpumlDeviceGetTemperature(const std::string* handle, int sensor, unsigned* celsius) {
  if (sensor != 0) return kInvalidArgument;
  return Report(handle, celsius, [](const Function&) { return 37U; });
}

Result xpumlDeviceGetPowerUsage(const std::string* handle, unsigned* power) {
  return Report(handle, power, [](const Function& it) { return it.power; });
}

// The simulated kernel makes the functions a moment later.
Result xpumlDeviceSetSriovVfNum(const std::string* handle, int count) {
  return With(handle, [&](const Function& it) {
    const std::string sysfs = "/sys/bus/pci/devices/" + it.card;
    if (*handle != it.card || count < 0 || count > std::stoi(Read(sysfs + "/sriov_totalvfs"))) {
      return kInvalidArgument;
    }
    if (fs::exists(HostPath(xpu::CardFile(it.card, "busy")))) return kInUse;
    if (std::ssize(listed) + count > xpu::kMostDevices) return kInsufficientResources;
    std::ofstream(HostPath(sysfs + "/sriov_numvfs")) << count << '\n';
    return kSuccess;
  });
}

}  // extern "C"
