#include "backends/gaudi/host.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "backends/gaudi/names.h"
#include "hal/card_checks.h"
#include "hal/status.h"

namespace accelslice::gaudi {
namespace {

constexpr const char* kKernelDrivers[] = {"habanalabs"};
constexpr int kVendorId = 0x1da3;
constexpr int kOtherProducts[] = {0x0001, 0x0020, 0x0030};  // Goya and Greco.

struct Model {
  int device_id;
  const char* name;
  int tensor_cores;
};

constexpr Model kModels[] = {
    {0x1000, "Gaudi", 8},           {0x1010, "Gaudi", 8},    {0x1001, "Gaudi HL-2000M", 8},
    {0x1011, "Gaudi HL-2000M", 8},  {0x1020, "Gaudi 2", 24}, {0x1060, "Gaudi 3", 64},
    {0x1063, "Gaudi 3 HL-338", 64},
};

struct State {
  const char* text;
  const char* fault;  // Null for a healthy card.
};

constexpr char kOperational[] = "operational";
constexpr State kStates[] = {
    {kOperational, nullptr},
    {"in reset after device release", nullptr},  // Routine when a workload ends.
    {"in reset", "a reset is under way"},
    {"in device creation", "the driver is still setting it up"},
    {"needs reset", "it needs a hard reset"},
    {"disabled", "the driver has disabled it"},
    {"malfunction", "the driver has disabled it"},
};

// The second is OpenShift's.
constexpr const char* kHookDirectories[] = {"/usr/bin/", "/usr/local/habana/bin/"};
constexpr char kGaudinetPath[] = "/etc/habanalabs/gaudinet.json";

std::vector<std::string> Entries(const HostRoot& root, const std::string& directory,
                                 absl::string_view prefix) {
  return root.List(directory, prefix).value_or(std::vector<std::string>());
}

// The N of each accelN in `directory`.
std::vector<int> Numbers(const HostRoot& root, const std::string& directory) {
  std::vector<int> numbers;
  for (const std::string& name : Entries(root, directory, "accel")) {
    if (int n = 0; absl::SimpleAtoi(absl::StripPrefix(name, "accel"), &n)) numbers.push_back(n);
  }
  return numbers;
}

}  // namespace

std::vector<PciFunction> GaudiFunctions(PciBus& bus) {
  std::vector<PciFunction> functions = bus.Functions(kVendorId);
  std::erase_if(functions, [](const PciFunction& function) {
    return std::ranges::count(kOtherProducts, function.device_id) > 0;
  });
  return functions;
}

absl::StatusOr<int> FindNumber(const HostRoot& root, const PciAddress& address) {
  RETURN_IF_ERROR(BoundDriver(root, address, "Gaudi card", kKernelDrivers).status());
  if (const auto own = Numbers(root, address.SysfsPath("accel")); !own.empty()) return own.front();
  // On older kernels the class device is virtual, and names its card.
  for (const int number : Numbers(root, "/sys/class/accel")) {
    if (root.Read(AttributePath(number, "pci_addr")).value_or("") == address.ToString()) {
      return number;
    }
  }
  return absl::NotFoundError(absl::StrCat("the Gaudi card at ", address.ToString(),
                                          " is bound to habanalabs but is not in ",
                                          root.Path("/sys/class/accel")));
}

std::string AttributePath(int number, absl::string_view name) {
  return absl::StrCat("/sys/class/accel/accel", number, "/device/", name);
}

Device DescribeCard(const HostRoot& root, const PciFunction& function, int number) {
  const PciAddress& address = function.address;
  Device device{
      .id = DeviceId::FromAddress(kBackendName, address),
      .backend = kBackendName,
      .driver_version = root.Read("/sys/module/habanalabs/version").value_or(""),
      .resource = kResource,
      .form = Form::kWhole,
      .pci_address = address,
      .numa_node = ReadNumaNode(root, address),
      .device_nodes = {absl::StrCat(kComputeNode, number), absl::StrCat(kControlNode, number)},
  };
  device.attributes.Set(kNumber, number);

  const Model* model = std::ranges::find(kModels, function.device_id, &Model::device_id);
  if (model != std::end(kModels)) {
    device.model = model->name;
    device.cores = model->tensor_cores;
  } else {
    device.model = root.Read(AttributePath(number, "device_type")).value_or("Gaudi");
  }
  // The card's own NICs have a driver of their own. A node that is missing would fail a container.
  for (const std::string& name : Entries(root, address.SysfsPath("infiniband_verbs"), "uverbs")) {
    const std::string node = "/dev/infiniband/" + name;
    if (root.Exists(node)) device.device_nodes.push_back(node);
  }
  return device;
}

CardStatus ReadStatus(const HostRoot& root, int number) {
  const std::string path = AttributePath(number, "status");
  const absl::StatusOr<std::string> text = root.Read(path);
  if (!text.ok()) return {Health::Unknown(std::string(text.status().message()))};
  for (const State& state : kStates) {
    if (!absl::EqualsIgnoreCase(*text, state.text)) continue;
    if (state.fault != nullptr) return {Health::Unhealthy(state.fault)};
    return {.operational = absl::EqualsIgnoreCase(*text, kOperational)};
  }
  return {Health::Unknown(
      absl::StrCat(root.Path(path), " holds ", Excerpt(*text), ", not a known state"))};
}

std::optional<double> ReadTemperature(const HostRoot& root, int number) {
  const std::string directory = AttributePath(number, "hwmon");
  for (const std::string& name : Entries(root, directory, "hwmon")) {
    const auto millidegrees = root.ReadNumber(absl::StrCat(directory, "/", name, "/temp1_input"));
    if (millidegrees.ok()) return static_cast<double>(*millidegrees) / 1e3;
  }
  return std::nullopt;
}

Attributes FindScaleOut(const HostRoot& root, std::vector<Problem>& problems) {
  Attributes found;
  for (const char* directory : kHookDirectories) {
    const std::string hook = absl::StrCat(directory, kHookName);
    if (!root.Resolve(hook).ok()) continue;
    // Without this program the hook fails, and the container with it.
    const std::string helper = absl::StrCat(directory, "habana-container-cli");
    if (root.Resolve(helper).ok()) {
      found.Set(kHook, hook);
      break;
    }
    problems.emplace_back(absl::StrCat(hook, " is not used, because ", helper, " is missing"));
  }
  // An empty file breaks the collective library.
  const absl::StatusOr<std::string> gaudinet = root.Resolve(kGaudinetPath);
  std::error_code error;
  if (gaudinet.ok() && std::filesystem::file_size(root.Path(*gaudinet), error) > 0 && !error) {
    found.Set(kGaudinet, kGaudinetPath);
  }
  return found;
}

}  // namespace accelslice::gaudi
