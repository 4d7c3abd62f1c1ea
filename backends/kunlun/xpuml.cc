#include "backends/kunlun/xpuml.h"

#include <algorithm>
#include <cstddef>

#include "hal/status.h"
#include "hal/vendor_call.h"

namespace accelslice::kunlun {
namespace {

struct PciInfo {
  uint32_t domain, bus, device, function;
  uint64_t unread[14];
};
static_assert(sizeof(PciInfo) == 128 && offsetof(PciInfo, function) == 12);

struct MemoryBytes {
  uint64_t page_size, total, free, used;
  uint64_t unread[12];
};
static_assert(sizeof(MemoryBytes) == 128 && offsetof(MemoryBytes, total) == 8 &&
              offsetof(MemoryBytes, used) == 24);

struct Utilization {
  uint32_t xpu;
  uint64_t unread[15];
};
static_assert(sizeof(Utilization) == 128 && offsetof(Utilization, xpu) == 0);

struct ProcessInfo {
  uint32_t own_pid;  // In the process's own namespace.
  uint64_t used, unread_l3;
  uint32_t host_pid;
  uint64_t unread[12];
};
static_assert(sizeof(ProcessInfo) == 128 && offsetof(ProcessInfo, used) == 8 &&
              offsetof(ProcessInfo, host_pid) == 24);

constexpr char kGetDriverVersion[] = "xpumlSystemGetDriverVersion";
constexpr char kGetSerial[] = "xpumlDeviceGetSerial";
constexpr char kGetId[] = "xpumlDeviceGetId";
constexpr char kGetMinorNumber[] = "xpumlDeviceGetMinorNumber";
constexpr char kGetState[] = "xpumlDeviceGetState";
constexpr char kGetEccErrors[] = "xpumlDeviceGetTotalEccErrors";
constexpr char kGetMemoryInfo[] = "xpumlDeviceGetMemoryInfo";
constexpr char kGetUtilization[] = "xpumlDeviceGetUtilizationRates";
constexpr char kGetTemperature[] = "xpumlDeviceGetTemperature";
constexpr char kGetPowerUsage[] = "xpumlDeviceGetPowerUsage";
constexpr char kSetVfNum[] = "xpumlDeviceSetSriovVfNum";

// The library's releases differ in which of these they have.
constexpr const char* kOptionalSymbols[] = {
    kGetDriverVersion, kGetSerial,      kGetId,          kGetMinorNumber, kGetState, kGetEccErrors,
    kGetMemoryInfo,    kGetUtilization, kGetTemperature, kGetPowerUsage,  kSetVfNum};

using enum absl::StatusCode;

constexpr ReturnCode kReturnCodes[] = {
    {2, kInvalidArgument, "invalid argument"},
    {3, kUnimplemented, "not supported"},
    {4, kPermissionDenied, "no permission"},
    {9, kUnavailable, "the kunlun driver is not loaded"},
    {10, kUnavailable, "timed out"},
    {13, kUnimplemented, "not implemented"},
    {15, kUnavailable, "the card is lost"},
    {16, kUnavailable, "the card needs a reset"},
    {17, kPermissionDenied, "access to /dev/xpuctrl is blocked"},
    {18, kFailedPrecondition, "the library does not match the driver"},
    {19, kFailedPrecondition, "the card is in use"},
    {23, kResourceExhausted, "insufficient resources"},
};

constexpr uint32_t kTextLength = 96;

}  // namespace

template <typename... Args>
absl::Status Xpuml::Call(const char* symbol, Args... args) const {
  ASSIGN_OR_RETURN(const auto entry, library_.Function<int(Args...)>(symbol));
  return StatusOf(symbol, entry(args...), kReturnCodes);
}

template <typename... Args>
absl::Status Xpuml::CallOn(const PciAddress& function, const char* symbol, Args... args) const {
  if (!Lists(function)) {
    return absl::NotFoundError(absl::StrCat("libxpuml does not list ", function.ToString()));
  }
  return Call(symbol, handles_.at(function), args...);
}

template <typename Result, typename... Args>
absl::StatusOr<Result> Xpuml::Get(const PciAddress& function, const char* symbol,
                                  Args... args) const {
  Result result = {};
  RETURN_IF_ERROR(CallOn(function, symbol, args..., &result));
  return result;
}

std::vector<std::string> Xpuml::OwnDirectories(const Settings& settings) {
  const auto chosen = settings.find(kLibraryPathSetting);
  if (chosen == settings.end()) {
    return {"/usr/local/xpu/lib64", "/usr/local/xpu/lib", "/usr/local/xpu/so"};
  }
  const std::string& home = chosen->second;
  return {home, home + "/lib64", home + "/lib", home + "/so"};
}

absl::StatusOr<std::unique_ptr<Xpuml>> Xpuml::Open(const HostRoot& root, const Settings& settings) {
  std::vector<std::string> paths = OwnDirectories(settings);
  if (!settings.contains(kLibraryPathSetting)) {
    // Ahead of so/, which may be a workload's runtime and of another release than the driver.
    paths.insert(paths.end() - 1,
                 {"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64"});
  }
  for (std::string& path : paths) path += "/libxpuml.so.1";
  ASSIGN_OR_RETURN(SharedLibrary library, SharedLibrary::Open(root, paths));
  RETURN_IF_ERROR(library.Function<int()>("xpumlShutdown").status());
  std::unique_ptr<Xpuml> xpuml(new Xpuml(std::move(library)));
  RETURN_IF_ERROR(xpuml->Call("xpumlInit"));
  xpuml->initialized_ = true;
  RETURN_IF_ERROR(xpuml->ListDevices());
  for (const char* symbol : kOptionalSymbols) {
    const absl::Status found = xpuml->library_.Function<int()>(symbol).status();
    if (!found.ok()) xpuml->problems_.emplace_back(found.message());
  }
  return xpuml;
}

Xpuml::~Xpuml() {
  if (initialized_) Call("xpumlShutdown").IgnoreError();
}

absl::Status Xpuml::ListDevices() {
  uint32_t count = 0;
  RETURN_IF_ERROR(Call("xpumlDeviceGetCount", &count));
  for (uint32_t index = 0; index < count; ++index) {
    void* handle = nullptr;
    PciInfo pci = {};
    absl::Status status = Call("xpumlDeviceGetHandleByIndex", index, &handle);
    if (status.ok()) status = Call("xpumlDeviceGetPciInfo", handle, &pci);
    if (absl::IsUnimplemented(status)) return status;
    if (status.ok()) {
      handles_[{pci.domain, pci.bus, pci.device, pci.function}] = handle;
    } else {
      problems_.emplace_back(absl::StrCat("libxpuml's device ", index, ": ", status.message()));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Xpuml::DriverVersion() const {
  char text[kTextLength] = {};
  RETURN_IF_ERROR(Call(kGetDriverVersion, text, kTextLength));
  return TextOf(text);
}

absl::StatusOr<std::string> Xpuml::Serial(const PciAddress& function) const {
  char text[kTextLength] = {};
  RETURN_IF_ERROR(CallOn(function, kGetSerial, text, kTextLength));
  return TextOf(text);
}

absl::StatusOr<uint32_t> Xpuml::NodeNumber(const PciAddress& function) const {
  return Get<uint32_t>(function, kGetId);
}

absl::StatusOr<uint32_t> Xpuml::MinorNumber(const PciAddress& function) const {
  return Get<uint32_t>(function, kGetMinorNumber);
}

absl::StatusOr<uint32_t> Xpuml::State(const PciAddress& function) const {
  return Get<uint32_t>(function, kGetState);
}

absl::StatusOr<uint64_t> Xpuml::UncorrectedErrors(const PciAddress& function) const {
  constexpr int kUncorrected = 1;
  constexpr int kSinceDriverLoad = 0;
  return Get<uint64_t>(function, kGetEccErrors, kUncorrected, kSinceDriverLoad);
}

absl::StatusOr<Xpuml::Memory> Xpuml::MemoryInfo(const PciAddress& function) const {
  ASSIGN_OR_RETURN(const MemoryBytes bytes, Get<MemoryBytes>(function, kGetMemoryInfo));
  return Memory{Mebibytes::FromBytes(bytes.total), Mebibytes::FromBytes(bytes.used)};
}

absl::StatusOr<uint32_t> Xpuml::UtilizationPercent(const PciAddress& function) const {
  ASSIGN_OR_RETURN(const Utilization rates, Get<Utilization>(function, kGetUtilization));
  return rates.xpu;
}

absl::StatusOr<std::map<int, Mebibytes>> Xpuml::MemoryByProcess(const PciAddress& function) const {
  constexpr uint32_t kMostProcesses = 100;
  std::vector<ProcessInfo> processes(kMostProcesses);
  uint32_t count = kMostProcesses;
  RETURN_IF_ERROR(
      CallOn(function, "xpumlDeviceGetComputeRunningProcesses", &count, processes.data()));
  processes.resize(std::min(count, kMostProcesses));
  std::map<int, Mebibytes> used;
  for (const ProcessInfo& process : processes) {
    if (process.host_pid == 0) return absl::UnimplementedError("libxpuml gives no host process id");
    used[static_cast<int>(process.host_pid)] += Mebibytes::FromBytes(process.used);
  }
  return used;
}

absl::StatusOr<uint32_t> Xpuml::Celsius(const PciAddress& function) const {
  constexpr int kDieSensor = 0;
  return Get<uint32_t>(function, kGetTemperature, kDieSensor);
}

absl::StatusOr<uint32_t> Xpuml::Power(const PciAddress& function) const {
  return Get<uint32_t>(function, kGetPowerUsage);
}

absl::Status Xpuml::SetFunctionCount(const PciAddress& card, int count) const {
  return CallOn(card, kSetVfNum, count);
}

}  // namespace accelslice::kunlun
