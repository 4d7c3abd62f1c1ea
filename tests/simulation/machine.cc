#include "tests/simulation/machine.h"

#include <algorithm>

#include "backends/ascend/names.h"
#include "daemon/ledger/state_format.h"
#include "hal/status.h"

namespace accelslice::sim {
namespace {

std::vector<const Slice*> SlicesOn(const DeviceId& id, const Records& records) {
  std::vector<const Slice*> slices;
  for (const auto& [uid, grant] : records.grants) {
    for (const Slice& slice : grant->slices) slices.push_back(&slice);
  }
  for (const Slice& slice : records.leftovers) slices.push_back(&slice);
  std::erase_if(slices, [&](const Slice* slice) { return slice->device != id; });
  return slices;
}

bool Names(const Records& records, const DeviceId& id) {
  return !SlicesOn(id, records).empty() ||
         std::ranges::any_of(records.grants, [&](const auto& entry) {
           return entry.second->addresses.contains(id);
         });
}

// A vNPU takes one of its chip's places. A split into functions has no place, and takes the card.
bool Displaces(const Device& device, const Attributes& carving) {
  return std::ranges::any_of(device.carvings, [&](const auto& entry) {
    return entry.second.Text(ascend::kPlace) == carving.Text(ascend::kPlace);
  });
}

}  // namespace

Request Dice::AnyRequest(const Device& device) {
  Request request = {Mebibytes::FromGib(1 + Below(std::max(1, device.nominal_gib >> Below(4))))};
  if (OneIn(3)) request.core_percent = 1 + Below(60);
  return request;
}

Machine::Machine(const std::vector<Vendor*>& vendors, Dice& dice, Tally& tally)
    : dice_(dice), tally_(tally) {
  for (Vendor* vendor : vendors) {
    vendors_[vendor->fleet().backend] = vendor;
    fleets_[vendor->fleet().backend] = vendor->fleet();
  }
  Restart();
}

Device& Machine::DeviceOf(const DeviceId& id) {
  for (auto& [backend, fleet] : fleets_) {
    const auto device = std::ranges::find(fleet.devices, id, &Device::id);
    if (device != fleet.devices.end()) return *device;
  }
  throw std::runtime_error("there is no device " + id.str());
}

void Machine::Restart() {
  stored_ = loaded_ = Load();
  for (const auto& [name, spec] : specs_) {
    stored_.grants.try_emplace(spec.grant->claim.pod.uid, spec.grant);
  }
  dead_ = false;
  ledger_ = std::make_unique<Ledger>(stored_, static_cast<Store&>(*this),
                                     static_cast<Hardware&>(*this), static_cast<Specs&>(*this));
}

// The format is slow, so a grant goes through it once, at the first restart that finds it.
Records Machine::Load() {
  std::vector<std::string> lines;
  for (const auto& [uid, grant] : stored_.grants) {
    if (loaded_.grants[uid] != grant) lines.push_back(EncodeGrant(*grant));
  }
  const std::vector<absl::string_view> views(lines.begin(), lines.end());
  Records records = DecodeState(EncodeState(views, stored_)).value();
  for (const auto& [uid, grant] : stored_.grants) {
    if (loaded_.grants[uid] == grant) records.grants[uid] = grant;
    Require(*records.grants.at(uid) == *grant, "the state format changed the grant of ", uid);
  }
  Require(records.leftovers == stored_.leftovers && records.cordons == stored_.cordons,
          "the state format changed the leftovers or the cordons");
  return records;
}

void Machine::Reboot() {
  specs_.clear();
  foreign_.clear();
  for (auto& [backend, fleet] : fleets_) {
    for (Device& device : fleet.devices) device.carvings.clear();
  }
  Restart();
}

void Machine::Scan(const std::string& backend) {
  ledger_->Observe(std::make_shared<Fleet>(fleets_.at(backend)));
}

void Machine::CarveByHand(const Device& device) {
  if (Names(stored_, device.id) || Names(*ledger_->snapshot()->records, device.id)) return;
  PlanByHand({&device}, "");
  Scan(device.backend);
}

void Machine::PlanByHand(const Tenancy& tenancy, const std::string& other_than) {
  Device& device = DeviceOf(tenancy.device->id);
  if (!device.unsliceable.empty()) return;
  const absl::StatusOr<Slice> slice =
      fleets_.at(device.backend).planner->Plan(dice_.AnyRequest(device), tenancy, {&tenancy, 1});
  if (!slice.ok() || slice->carving.empty() || slice->carving == other_than) return;
  device.carvings[slice->carving] = vendors_.at(device.backend)->Carving(*slice);
  foreign_.push_back(*slice);
  ++tally_["carvings by an administrator"];
}

void Machine::ReleaseByHand() {
  if (foreign_.empty()) return;
  Device& device = DeviceOf(foreign_.front().device);
  device.carvings.erase(foreign_.front().carving);
  foreign_.erase(foreign_.begin());
  Scan(device.backend);
}

absl::Status Machine::Attempt(const char* call, const std::function<void()>& effect) {
  if (dead_) return absl::AbortedError("the daemon is dead");
  if (fault_odds_ == 0 || !dice_.OneIn(fault_odds_)) {
    effect();
    return absl::OkStatus();
  }
  dead_ = dice_.OneIn(2);
  const bool late = dice_.OneIn(2);
  if (late) effect();
  ++tally_[absl::StrCat(call, dead_ ? ": crashes " : ": errors ", late ? "after" : "before")];
  return absl::ResourceExhaustedError("the disk is full, or the driver failed");
}

void Machine::RequireStored(const Slice& slice) const {
  Require(std::ranges::count(SlicesOn(slice.device, stored_), slice.carving, &Slice::carving) > 0,
          slice.carving, " of ", slice.device.str(), " was changed with no intent on disk");
}

absl::Status Machine::Save(const Records& records) {
  return Attempt("save", [&] { stored_ = records; });
}

absl::Status Machine::Carve(const std::string& backend, const Slice& slice) {
  Device& device = DeviceOf(slice.device);
  if (dead_ || device.health.state == Health::State::kUnknown) {
    return absl::UnavailableError("no answer");
  }
  if (device.carvings.contains(slice.carving)) return absl::OkStatus();
  // An administrator may get in between the plan and the call.
  if (fault_odds_ > 0 && dice_.OneIn(20) && SlicesOn(device.id, stored_).size() == 1) {
    PlanByHand({&device}, slice.carving);
  }
  const Attributes& carving = vendors_.at(backend)->Carving(slice);
  const absl::Status status = Displaces(device, carving)
                                  ? absl::AlreadyExistsError("its place is taken")
                                  : Attempt("carve", [&] {
                                      RequireStored(slice);
                                      device.carvings[slice.carving] = carving;
                                    });
  Scan(backend);
  return status;
}

absl::Status Machine::Release(const std::string& backend, const Slice& slice) {
  Device& device = DeviceOf(slice.device);
  if (device.health.state == Health::State::kUnknown) return absl::UnavailableError("no answer");
  const absl::Status status = Attempt("release", [&] {
    if (device.carvings.erase(slice.carving) > 0) RequireStored(slice);
  });
  Scan(backend);
  return status;
}

absl::StatusOr<bool> Machine::Write(const Grant& grant, const Holder& holder,
                                    const ContainerEdits& edits) {
  const auto present = specs_.find(holder.cdi_names.front());
  if (present != specs_.end() && present->second.edits == edits) return false;
  RETURN_IF_ERROR(Attempt("write spec", [&] {
    specs_[holder.cdi_names.front()] = {std::make_shared<Grant>(grant), edits};
  }));
  return true;
}

absl::Status Machine::Remove(const Holder& holder) {
  return Attempt("remove spec", [&] { specs_.erase(holder.cdi_names.front()); });
}

}  // namespace accelslice::sim
