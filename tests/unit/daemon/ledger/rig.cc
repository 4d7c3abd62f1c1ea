#include "tests/unit/daemon/ledger/rig.h"

#include <algorithm>

#include "backends/hip/backend.h"
#include "daemon/base/log.h"
#include "daemon/ledger/state_format.h"
#include "hal/status.h"
#include "tests/sim/hardware/simulator.h"
#include "tests/unit/file_tree.h"

namespace accelslice {
namespace {

class ToyPlanner : public Planner {
 public:
  absl::StatusOr<Slice> Plan(const Request& request, const DeviceUsage& usage,
                             std::span<const DeviceUsage> /*host*/) const override {
    const std::vector<std::string> free = FreeQuarters(usage);
    if (free.empty() || request.memory > Mebibytes::FromGib(16)) {
      return absl::ResourceExhaustedError("no quarter fits");
    }
    return Slice{usage.device->id, Mebibytes::FromGib(16), 25, {}, {}, free.front()};
  }
  Capacity Remaining(const DeviceUsage& usage,
                     std::span<const DeviceUsage> /*host*/) const override {
    const int free = static_cast<int>(FreeQuarters(usage).size());
    return {16 * free, 25 * free};
  }
  int LinkCost(const Device& /*a*/, const Device& /*b*/) const override { return 1; }
  ContainerEdits WholeEdits(std::span<const Device* const> /*devices*/) const override {
    return {};
  }
  absl::StatusOr<ContainerEdits> SliceEdits(const Device& /*device*/,
                                            const Slice& slice) const override {
    return ContainerEdits{.env = {{"QUARTER", slice.partition}}};
  }

 private:
  static std::vector<std::string> FreeQuarters(const DeviceUsage& usage) {
    std::vector<std::string> free = {"q0", "q1", "q2", "q3"};
    std::erase_if(free, [&](const std::string& name) {
      return usage.device->partitions.contains(name) ||
             std::ranges::count(usage.slices, name, &Slice::partition) > 0;
    });
    return free;
  }
};

}  // namespace

BackendDevices SimulatedDevices(const std::string& profile, size_t cards) {
  static const Backend backend = hip::MakeBackend();
  const FileTree host;
  sim::Create(profile, host.Path()).IgnoreError();
  std::vector<Device> devices = backend.make_driver(host.root(), {})->Scan().value().devices;
  devices.resize(cards);
  return {backend.name, backend.planner.get(), std::move(devices)};
}

BackendDevices ToyDevices(int cards) {
  static const ToyPlanner planner;
  BackendDevices scanned = {"toy", &planner};
  for (int i = 0; i < cards; ++i) {
    scanned.devices.push_back({.id = DeviceId(absl::StrCat("toy-", i)),
                               .backend = "toy",
                               .resource = kToy,
                               .memory = Mebibytes::FromGib(64),
                               .nominal_gib = 64});
  }
  return scanned;
}

ContainerRequest Whole(const DeviceId& id) { return {.resource = kGpu, .whole = {id}}; }

ContainerRequest Sliced(int gib, std::optional<int> core_percent, const std::string& resource) {
  return {.resource = resource, .request = {Mebibytes::FromGib(gib), core_percent}};
}

AllocationRequest PodOf(const std::string& name, std::vector<ContainerRequest> containers) {
  size_t slices = 0;
  for (size_t i = 0; i < containers.size(); ++i) {
    containers[i].name = absl::StrCat("c", i);
    if (!containers[i].whole.empty()) continue;
    containers[i].cdi_names = {absl::StrCat(name, "-c", i)};
    if (!containers[i].slice) containers[i].slice = slices++;
  }
  return {{name, "default", name}, std::move(containers)};
}

AllocationRequest ToyPod(const std::string& name) { return PodOf(name, {Sliced(16, {}, kToy)}); }

AllocationRequest ClaimOf(const std::string& name, const DeviceId& device,
                          std::vector<ContainerRequest> results) {
  AllocationRequest claim = PodOf(name, std::move(results));
  claim.front_end = FrontEnd::kDra;
  for (ContainerRequest& result : claim.containers) {
    result.cdi_names = {absl::StrCat(name, "-", result.name)};
    if (result.slice) result.device = device;
  }
  return claim;
}

AllocationRequest ToyClaim(const std::string& name) {
  return ClaimOf(name, DeviceId("toy-0"), {Sliced(16, {}, kToy)});
}

Rig::Rig(std::vector<BackendDevices> hardware)
    : backends(std::move(hardware)), saved_(EncodeState({}, {})) {
  ConfigureLog(LogFormat::kText, LogLevel::kError);
  Restart();
}

void Rig::Restart() {
  ledger_ = std::make_unique<Ledger>(DecodeState(saved_).value(), *this, *this, *this);
  Scan();
}

void Rig::Scan() {
  for (const BackendDevices& scanned : backends)
    ledger_->Observe(std::make_shared<BackendDevices>(scanned));
}

void Rig::Give(const DeviceId& id, FrontEnd front_end) {
  BackendDevices& scanned =
      *std::ranges::find(backends, DeviceOf(id).backend, &BackendDevices::backend);
  scanned.given_to_dra.erase(id);
  if (front_end == FrontEnd::kDra) scanned.given_to_dra.insert(id);
  Scan();
}

Device& Rig::DeviceOf(const DeviceId& id) {
  for (BackendDevices& scanned : backends) {
    const auto device = std::ranges::find(scanned.devices, id, &Device::id);
    if (device != scanned.devices.end()) return *device;
  }
  std::abort();
}

std::vector<Slice> Rig::SlicesOf(const std::string& pod) {
  const Grant* grant = ledger_->snapshot()->GrantOf(pod);
  return grant == nullptr ? std::vector<Slice>() : grant->slices;
}

absl::Status Rig::Save(const Records& records) {
  RETURN_IF_ERROR(disk_error);
  std::vector<std::string> grants;
  grants.reserve(records.grants.size());
  for (const auto& [uid, grant] : records.grants) grants.push_back(EncodeGrant(*grant));
  saved_ = EncodeState(std::vector<absl::string_view>(grants.begin(), grants.end()), records);
  return absl::OkStatus();
}

absl::Status Rig::CreatePartition(const std::string& /*backend*/, const Slice& slice) {
  if (!DeviceOf(slice.device).partitions.try_emplace(slice.partition).second)
    return absl::OkStatus();
  Scan();
  return driver_error;
}

absl::Status Rig::DestroyPartition(const std::string& /*backend*/, const Slice& slice) {
  RETURN_IF_ERROR(driver_error);
  DeviceOf(slice.device).partitions.erase(slice.partition);
  Scan();
  return absl::OkStatus();
}

absl::Status Rig::Write(const Spec& spec, absl::FunctionRef<std::string()> /*state*/) {
  RETURN_IF_ERROR(spec_error);
  specs[spec.names.front()] = spec.edits;
  refusals.erase(spec.names.front());
  if (!spec.refusal.empty()) refusals[spec.names.front()] = spec.refusal;
  return absl::OkStatus();
}

absl::Status Rig::Remove(const std::string& name) {
  specs.erase(name);
  refusals.erase(name);
  return absl::OkStatus();
}

}  // namespace accelslice
