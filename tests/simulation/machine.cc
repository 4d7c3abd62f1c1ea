#include "tests/simulation/machine.h"

#include <algorithm>
#include <thread>

#include "backends/ascend/names.h"
#include "daemon/ledger/state_format.h"
#include "hal/status.h"
#include "tests/integration/assertions.h"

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
bool Displaces(const Device& device, const Attributes& partition) {
  return std::ranges::any_of(device.partitions, [&](const auto& entry) {
    return entry.second.Text(ascend::kPlace) == partition.Text(ascend::kPlace);
  });
}

// The driver refuses a vNPU for which an administrator has left too few cores.
bool LacksRoom(const Device& device, const Attributes& partition) {
  int64_t cores = partition.Number(ascend::kAiCores);
  for (const auto& [name, other] : device.partitions) cores += other.Number(ascend::kAiCores);
  return cores > device.cores;
}

}  // namespace

void RequireOneFrontEndEach(const Records& records, const char* where) {
  const Records pods = records.Of(FrontEnd::kDevicePlugin);
  const Records claims = records.Of(FrontEnd::kDra);
  const auto check = [&](const DeviceId& id) {
    Require(!Names(pods, id), id.str(), " has holders of both front ends ", where);
  };
  for (const auto& [uid, grant] : claims.grants) {
    for (const auto& [id, address] : grant->addresses) check(id);
  }
  for (const Slice& leftover : claims.leftovers) check(leftover.device);
}

Request Dice::AnyRequest(const Device& device) {
  Request request = {Mebibytes::FromGib(1 + Below(std::max(1, device.nominal_gib >> Below(4))))};
  if (OneIn(3)) request.core_percent = 1 + Below(60);
  return request;
}

std::vector<Vendor*> ChooseVendors(uint32_t seed, std::span<const std::unique_ptr<Vendor>> vendors,
                                   Dice& dice) {
  return {dice.Among(vendors).get(), vendors[seed % vendors.size()].get()};
}

Machine::Machine(const std::vector<Vendor*>& vendors, Dice& dice, Tally& tally)
    : dice_(dice), tally_(tally) {
  for (Vendor* vendor : vendors) {
    vendors_[vendor->scanned().backend] = vendor;
    backends_[vendor->scanned().backend] = vendor->scanned();
  }
  Restart();
}

std::unique_lock<std::mutex> Machine::Lock() {
  // Without this, a thread would make hundreds of calls before another made one.
  if (shared_) std::this_thread::yield();
  return std::unique_lock(mutex_);
}

Device& Machine::DeviceOf(const DeviceId& id) {
  for (auto& [backend, scanned] : backends_) {
    const auto device = std::ranges::find(scanned.devices, id, &Device::id);
    if (device != scanned.devices.end()) return *device;
  }
  throw std::runtime_error("there is no device " + id.str());
}

std::string Machine::NewName() { return absl::StrCat("n", ++names_); }

AllocationRequest Machine::NewRequest() {
  AllocationRequest request = {.owner = {NewName()}, .front_end = ConfiguredFor(AnyDevice())};
  const bool is_claim = request.front_end == FrontEnd::kDra;
  size_t slices = 0;
  while (request.containers.empty() || dice_.OneIn(4)) {
    const Device& device = AnyDevice();
    if (ConfiguredFor(device) != request.front_end && !dice_.OneIn(6)) continue;
    ContainerRequest container = {.name = NewName(), .resource = device.resource};
    container.cdi_names = {container.name};
    if (dice_.OneIn(6)) {
      container.whole = {device.id};
    } else {
      // An init container's slice passes to the next container.
      const bool reuses =
          !is_claim && !request.containers.empty() && request.containers.back().slice &&
          request.containers.back().resource == container.resource && dice_.OneIn(3);
      container.slice = reuses ? slices - 1 : slices++;
      container.request = dice_.AnyRequest(device);
      if (is_claim) container.device = device.id;
    }
    request.containers.push_back(std::move(container));
  }
  if (is_claim && request.containers.size() > 1) request.combined_cdi_name = NewName();
  return request;
}

void Machine::Restart() {
  stored_ = loaded_ = Load();
  for (const auto& [name, spec] : specs_) {
    stored_.grants.try_emplace(spec.grant->request.owner.uid, spec.grant);
  }
  RequireOneFrontEndEach(stored_, "after a restart");
  for (const FrontEnd front_end : {FrontEnd::kDevicePlugin, FrontEnd::kDra})
    parts_.NoteLoaded(front_end, stored_.Of(front_end));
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
  for (auto& [backend, scanned] : backends_) {
    for (Device& device : scanned.devices) device.partitions.clear();
  }
  Restart();
}

void Machine::Scan(const std::string& backend) {
  ledger_->Observe(std::make_shared<BackendDevices>(backends_.at(backend)));
}

void Machine::ScanAll() {
  for (const auto& [backend, scanned] : backends_) Scan(backend);
}

void Machine::ChangeHealth(Device& device) {
  const int roll = dice_.Below(16);
  device.health = roll == 0   ? Health::Unhealthy("broken")
                  : roll == 1 ? Health::Unknown("silent")
                              : Health();
  ScanAll();
}

void Machine::SetVanished(const Device& device, bool vanished) {
  std::set<DeviceId>& ids = backends_.at(device.backend).vanished;
  ids.erase(device.id);
  if (vanished) ids.insert(device.id);
  ScanAll();
}

void Machine::Move(const Device& device) {
  std::set<DeviceId>& ids = backends_.at(device.backend).given_to_dra;
  if (ids.erase(device.id) == 0) ids.insert(device.id);
  ++tally_[absl::StrCat("moves to ", Name(ConfiguredFor(device)),
                        Names(stored_, device.id) ? " with holders" : " while idle")];
  ScanAll();
}

void Machine::PartitionByHand(const Device& device) {
  if (Names(stored_, device.id) || Names(*ledger_->snapshot()->records, device.id)) return;
  PlanByHand({&device}, "");
  Scan(device.backend);
}

void Machine::PlanByHand(const DeviceUsage& usage, const std::string& other_than) {
  Device& device = DeviceOf(usage.device->id);
  if (!device.unsliceable.empty()) return;
  const absl::StatusOr<Slice> slice =
      backends_.at(device.backend).planner->Plan(dice_.AnyRequest(device), usage, {&usage, 1});
  if (!slice.ok() || slice->partition.empty() || slice->partition == other_than) return;
  device.partitions[slice->partition] = vendors_.at(device.backend)->PartitionOf(*slice);
  foreign_.push_back(*slice);
  ++tally_["partitions by an administrator"];
}

void Machine::DestroyByHand() {
  if (foreign_.empty()) return;
  Device& device = DeviceOf(foreign_.front().device);
  device.partitions.erase(foreign_.front().partition);
  foreign_.erase(foreign_.begin());
  Scan(device.backend);
}

absl::Status Machine::Attempt(const char* call, const std::function<void()>& effect) {
  if (dead_) return absl::AbortedError("the daemon is dead");
  if (fault_odds_ == 0 || !dice_.OneIn(fault_odds_)) {
    effect();
    return absl::OkStatus();
  }
  dead_ = !shared_ && dice_.OneIn(2);
  const bool late = dice_.OneIn(2);
  if (late) effect();
  ++tally_[absl::StrCat(call, dead_ ? ": crashes " : ": errors ", late ? "after" : "before")];
  return absl::ResourceExhaustedError("the disk is full, or the driver failed");
}

void Machine::RequireStored(const Slice& slice) const {
  Require(
      std::ranges::count(SlicesOn(slice.device, stored_), slice.partition, &Slice::partition) > 0,
      slice.partition, " of ", slice.device.str(), " was changed with no intent on disk");
}

absl::Status Machine::Save(const Records& records) {
  const std::unique_lock lock = Lock();
  return parts_.Save(records, [&](FrontEnd front_end, const Records& part) {
    const bool of_claims = front_end == FrontEnd::kDra;
    return Attempt(of_claims ? "save claims" : "save pods", [&] {
      stored_ = stored_.Of(of_claims ? FrontEnd::kDevicePlugin : FrontEnd::kDra);
      stored_.Merge(part);
      RequireOneFrontEndEach(stored_, "on disk");
    });
  });
}

absl::Status Machine::CreatePartition(const std::string& backend, const Slice& slice) {
  const std::unique_lock lock = Lock();
  Device& device = DeviceOf(slice.device);
  if (dead_ || device.health.state == Health::State::kUnknown) {
    return absl::UnavailableError("no answer");
  }
  if (device.partitions.contains(slice.partition)) return absl::OkStatus();
  // An administrator may get in between the plan and the call.
  if (fault_odds_ > 0 && dice_.OneIn(20) && SlicesOn(device.id, stored_).size() == 1) {
    PlanByHand({&device}, slice.partition);
  }
  const Attributes& partition = vendors_.at(backend)->PartitionOf(slice);
  if (!Displaces(device, partition) && LacksRoom(device, partition)) {
    Scan(backend);
    return absl::InvalidArgumentError("it has no room");
  }
  const absl::Status status = Displaces(device, partition)
                                  ? absl::AlreadyExistsError("its place is taken")
                                  : Attempt("create partition", [&] {
                                      RequireStored(slice);
                                      device.partitions[slice.partition] = partition;
                                    });
  Scan(backend);
  return status;
}

absl::Status Machine::DestroyPartition(const std::string& backend, const Slice& slice) {
  const std::unique_lock lock = Lock();
  Device& device = DeviceOf(slice.device);
  if (device.health.state == Health::State::kUnknown) return absl::UnavailableError("no answer");
  const absl::Status status = Attempt("destroy partition", [&] {
    if (device.partitions.erase(slice.partition) > 0) RequireStored(slice);
  });
  Scan(backend);
  return status;
}

absl::Status Machine::Write(const Spec& spec, absl::FunctionRef<std::string()> state) {
  const std::unique_lock lock = Lock();
  const auto present = specs_.find(spec.names.front());
  const bool usable = spec.refusal.empty();
  if (present != specs_.end() && present->second.edits == spec.edits &&
      present->second.usable == usable) {
    return absl::OkStatus();
  }
  return Attempt("write spec", [&] {
    specs_[spec.names.front()] = {Must(DecodeState(state())).grants.begin()->second, spec.edits,
                                  usable};
  });
}

absl::Status Machine::Remove(const std::string& name) {
  const std::unique_lock lock = Lock();
  return Attempt("remove spec", [&] { specs_.erase(name); });
}

}  // namespace accelslice::sim
