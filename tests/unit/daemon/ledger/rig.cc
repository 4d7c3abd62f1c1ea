#include "tests/unit/daemon/ledger/rig.h"

#include <algorithm>

#include "backends/hip/backend.h"
#include "daemon/ledger/state_format.h"
#include "daemon/system/log.h"
#include "hal/status.h"
#include "tests/sim/hardware/simulator.h"
#include "tests/unit/file_tree.h"

namespace accelslice {
namespace {

class ToyPlanner : public Planner {
 public:
  absl::StatusOr<Slice> Plan(const Request& request, const Tenancy& tenancy,
                             std::span<const Tenancy> /*host*/) const override {
    const std::vector<std::string> free = FreeQuarters(tenancy);
    if (free.empty() || request.memory > Mebibytes::FromGib(16)) {
      return absl::ResourceExhaustedError("no quarter fits");
    }
    return Slice{tenancy.device->id, Mebibytes::FromGib(16), 25, {}, {}, free.front()};
  }
  Capacity Remaining(const Tenancy& tenancy, std::span<const Tenancy> /*host*/) const override {
    const int free = static_cast<int>(FreeQuarters(tenancy).size());
    return {16 * free, 25 * free};
  }
  int LinkCost(const Device& /*a*/, const Device& /*b*/) const override { return 1; }
  ContainerEdits WholeEdits(std::span<const Device* const> /*devices*/) const override {
    return {};
  }
  absl::StatusOr<ContainerEdits> SliceEdits(const Device& /*device*/,
                                            const Slice& slice) const override {
    return ContainerEdits{.env = {{"QUARTER", slice.carving}}};
  }

 private:
  static std::vector<std::string> FreeQuarters(const Tenancy& tenancy) {
    std::vector<std::string> free = {"q0", "q1", "q2", "q3"};
    std::erase_if(free, [&](const std::string& name) {
      return tenancy.device->carvings.contains(name) ||
             std::ranges::count(tenancy.slices, name, &Slice::carving) > 0;
    });
    return free;
  }
};

}  // namespace

Fleet SimulatedFleet(const std::string& profile, size_t cards) {
  static const Backend backend = hip::MakeBackend();
  const FileTree host;
  sim::Create(profile, host.Path()).IgnoreError();
  std::vector<Device> devices = backend.make_driver(host.root(), {})->Scan().value().devices;
  devices.resize(cards);
  return {backend.name, backend.planner.get(), std::move(devices)};
}

Fleet ToyFleet(int cards) {
  static const ToyPlanner planner;
  Fleet fleet = {"toy", &planner};
  for (int i = 0; i < cards; ++i) {
    fleet.devices.push_back({.id = DeviceId(absl::StrCat("toy-", i)),
                             .backend = "toy",
                             .resource = kToy,
                             .memory = Mebibytes::FromGib(64),
                             .nominal_gib = 64});
  }
  return fleet;
}

Holder Whole(const DeviceId& id) { return {.resource = kGpu, .whole = {id}}; }

Holder Sliced(int gib, std::optional<int> core_percent, const std::string& resource) {
  return {.resource = resource, .request = {Mebibytes::FromGib(gib), core_percent}};
}

Claim PodOf(const std::string& name, std::vector<Holder> holders) {
  size_t slices = 0;
  for (size_t i = 0; i < holders.size(); ++i) {
    holders[i].container = absl::StrCat("c", i);
    if (!holders[i].whole.empty()) continue;
    holders[i].cdi_names = {absl::StrCat(name, "-c", i)};
    if (!holders[i].slice) holders[i].slice = slices++;
  }
  return {{name, "default", name}, std::move(holders)};
}

Rig::Rig(std::vector<Fleet> hardware) : fleets(std::move(hardware)), saved_(EncodeState({}, {})) {
  ConfigureLog(LogFormat::kText, LogLevel::kError);
  Restart();
}

void Rig::Restart() {
  ledger_ = std::make_unique<Ledger>(DecodeState(saved_).value(), *this, *this, *this);
  Scan();
}

void Rig::Scan() {
  for (const Fleet& fleet : fleets) ledger_->Observe(std::make_shared<Fleet>(fleet));
}

Device& Rig::DeviceOf(const DeviceId& id) {
  for (Fleet& fleet : fleets) {
    const auto device = std::ranges::find(fleet.devices, id, &Device::id);
    if (device != fleet.devices.end()) return *device;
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

absl::Status Rig::Carve(const std::string& /*backend*/, const Slice& slice) {
  if (!DeviceOf(slice.device).carvings.try_emplace(slice.carving).second) return absl::OkStatus();
  Scan();
  return driver_error;
}

absl::Status Rig::Release(const std::string& /*backend*/, const Slice& slice) {
  RETURN_IF_ERROR(driver_error);
  DeviceOf(slice.device).carvings.erase(slice.carving);
  Scan();
  return absl::OkStatus();
}

absl::StatusOr<bool> Rig::Write(const Grant& /*grant*/, const Holder& holder,
                                const ContainerEdits& edits) {
  return std::exchange(specs[holder.cdi_names.front()], edits) != edits;
}

absl::Status Rig::Remove(const Holder& holder) {
  specs.erase(holder.cdi_names.front());
  return absl::OkStatus();
}

}  // namespace accelslice
