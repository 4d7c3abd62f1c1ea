#include "backends/kunlun/probe.h"

#include "backends/kunlun/names.h"
#include "hal/status.h"

namespace accelslice::kunlun {
namespace {

constexpr uint32_t kRunning = 201;
constexpr std::pair<uint32_t, const char*> kFaults[] = {
    {205, "is being reset"},
    {207, "is in the error state"},
    {208, "is handling an exception"},
};

Health Unknown(const absl::Status& status) {
  return Health::Unknown(std::string(status.message()));
}

Health CheckState(const Xpuml& xpuml, const PciAddress& function) {
  const absl::StatusOr<uint32_t> state = xpuml.State(function);
  if (absl::IsUnimplemented(state.status())) return {};
  if (!state.ok()) return Unknown(state.status());
  if (*state == kRunning) return {};
  for (const auto& [code, meaning] : kFaults) {
    if (*state == code) return Health::Unhealthy(absl::StrCat(function.ToString(), " ", meaning));
  }
  return Health::Unknown(absl::StrCat(function.ToString(), " is in state ", *state));
}

Health CheckCard(const HostRoot& root, const Xpuml& xpuml, const PciAddress& card) {
  if (Health health = CheckState(xpuml, card); !health.healthy()) return health;
  if (const uint64_t errors = xpuml.UncorrectedErrors(card).value_or(0); errors > 0) {
    return Health::Unhealthy(absl::StrCat("uncorrected ECC errors: ", errors));
  }
  if (root.Exists(kControlNode)) return {};
  return Health::Unhealthy(absl::StrCat(kControlNode, " is missing"));
}

// A sum is known only if all its parts are.
template <typename T>
void Add(std::optional<T>& sum, const std::optional<T>& part) {
  sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
}

// `workers` are the functions that hold the card's memory and queues.
void MeasureFunctions(const Xpuml& xpuml, const std::vector<PciAddress>& workers, int split,
                      Device& device) {
  device.readings = {.memory_used = Mebibytes(), .utilization_percent = 0};
  for (int index = 0; index < std::ssize(workers); ++index) {
    Consumption& own = device.consumption_by_partition[MeasuredName(split, index)];
    if (const auto memory = xpuml.MemoryInfo(workers[index]); memory.ok()) {
      own.memory_used = memory->used;
    }
    if (const auto busy = xpuml.UtilizationPercent(workers[index]); busy.ok()) {
      own.utilization_percent = *busy / static_cast<double>(workers.size());
    }
    Add(device.readings.memory_used, own.memory_used);
    Add(device.readings.utilization_percent, own.utilization_percent);
  }
}

std::optional<std::map<int, Consumption>> MeasureProcesses(const Xpuml& xpuml,
                                                           const std::vector<PciAddress>& workers) {
  std::map<int, Consumption> processes;
  for (const PciAddress& function : workers) {
    const auto used = xpuml.MemoryByProcess(function);
    if (!used.ok()) return std::nullopt;
    for (const auto& [pid, memory] : *used) {
      processes[pid].memory_used = processes[pid].memory_used.value_or(Mebibytes()) + memory;
    }
  }
  return processes;
}

void Measure(const Xpuml& xpuml, const Chip& chip, const std::vector<PciAddress>& functions,
             Device& device) {
  const PciAddress& card = device.pci_address;
  const std::vector<PciAddress> workers = functions.empty() ? std::vector{card} : functions;
  MeasureFunctions(xpuml, workers, static_cast<int>(functions.size()), device);
  device.consumption_by_process = MeasureProcesses(xpuml, workers);
  if (const auto celsius = xpuml.Celsius(card); celsius.ok()) {
    device.readings.temperature_celsius = *celsius;
  }
  if (const auto power = xpuml.Power(card); power.ok()) {
    device.readings.power_watts = *power / chip.power_units_per_watt;
  }
}

}  // namespace

absl::StatusOr<int> ReadFunctionCount(const HostRoot& root, const PciAddress& card) {
  const absl::StatusOr<int64_t> count = root.ReadNumber(card.SysfsPath("sriov_numvfs"));
  if (absl::IsNotFound(count.status())) return 0;
  RETURN_IF_ERROR(count.status());
  return static_cast<int>(*count);
}

std::vector<PciAddress> VirtualFunctions(const HostRoot& root, const PciAddress& card) {
  std::vector<PciAddress> functions;
  while (true) {
    const std::string link = card.SysfsPath(absl::StrCat("virtfn", functions.size()));
    const absl::StatusOr<PciAddress> address = PciAddress::Parse(root.LinkName(link).value_or(""));
    if (!address.ok()) return functions;
    functions.push_back(*address);
  }
}

absl::StatusOr<std::string> FindNode(const HostRoot& root, const Xpuml& xpuml, const Chip& chip,
                                     const PciAddress& function) {
  const absl::StatusOr<uint32_t> number =
      chip.minor_names_node ? xpuml.MinorNumber(function) : xpuml.NodeNumber(function);
  std::string node = absl::StrCat("/dev/xpu", number.value_or(0));
  if (!number.ok()) {
    // A release that lacks the call leaves it to the function's class device to name the node.
    const auto names = root.List(function.SysfsPath("xpu"), "xpu");
    if (!absl::IsUnimplemented(number.status()) || !names.ok() || names->size() != 1) {
      return number.status();
    }
    node = "/dev/" + names->front();
  }
  if (!root.Exists(node)) return absl::NotFoundError(absl::StrCat(node, " is missing"));
  return node;
}

void ProbeCard(const HostRoot& root, const Xpuml& xpuml, const Chip& chip, Device& device) {
  const PciAddress& card = device.pci_address;
  device.health = CheckCard(root, xpuml, card);
  const auto find_node = [&](const PciAddress& function) {
    absl::StatusOr<std::string> node = FindNode(root, xpuml, chip, function);
    if (!node.ok() && device.health.healthy()) {
      device.health = Health::Unhealthy(std::string(node.status().message()));
    }
    return node;
  };
  if (const auto node = find_node(card); node.ok()) device.device_nodes = {*node, kControlNode};

  const absl::StatusOr<int> count = ReadFunctionCount(root, card);
  if (!count.ok()) {
    device.health = Unknown(count.status());
    return;
  }
  const std::vector<PciAddress> functions = VirtualFunctions(root, card);
  Measure(xpuml, chip, functions, device);
  if (*count == 0) return;

  Attributes& partition = device.partitions[PartitionName(*count)].Set(kFunctions, *count);
  for (int index = 0; index < std::ssize(functions); ++index) {
    // An administrator may have given the function to a virtual machine.
    if (!xpuml.Lists(functions[index])) continue;
    if (const auto node = find_node(functions[index]); node.ok()) {
      partition.Set(NodeKey(index), *node);
    }
    // Unhealthy even if only unreadable, since the card's split is known and can be undone.
    if (const Health health = CheckState(xpuml, functions[index]);
        !health.healthy() && device.health.healthy()) {
      device.health = Health::Unhealthy(health.reason);
    }
  }
}

}  // namespace accelslice::kunlun
