#include "backends/nvidia/driver.h"

#include <algorithm>

#include "backends/nvidia/links.h"
#include "backends/nvidia/names.h"
#include "backends/nvidia/processes.h"
#include "hal/card_checks.h"

namespace accelslice::nvidia {
namespace {

constexpr const char* kKernelDrivers[] = {"nvidia"};

}  // namespace

absl::StatusOr<ScanResult> NvidiaDriver::Scan() {
  ScanResult result;
  const std::vector<PciAddress> bound = BoundCards(result.problems);
  if (std::exchange(bound_, bound) != bound) session_.reset();
  if (bound_.empty()) return result;

  RETURN_IF_ERROR(OpenSession());
  std::ranges::copy(session_->problems, std::back_inserter(result.problems));
  const std::vector<Event> events = session_->nvml->TakeXids();
  for (Card& card : session_->cards) {
    for (const Event& event : events) {
      if (event.card == card.handle) health_[card.device.id].NoteXid(event.xid, now_());
    }
    result.devices.push_back(Probe(card));
  }
  result.needs_new_worker = std::ranges::any_of(
      session_->problems, [](const Problem& problem) { return problem.unserved_card.has_value(); });
  if (ShouldLetGo()) session_.reset();
  return result;
}

absl::Status NvidiaDriver::CreatePartition(const Device& device, const Slice& slice) {
  ASSIGN_OR_RETURN(const Mig* mig, MigOf(device));
  if (mig == nullptr) return absl::FailedPreconditionError("the card is no longer in MIG mode");
  return mig->Create(device, slice);
}

absl::Status NvidiaDriver::DestroyPartition(const Device& device, const Slice& slice) {
  ASSIGN_OR_RETURN(const Mig* mig, MigOf(device));
  return mig == nullptr ? absl::OkStatus() : mig->Destroy(slice);
}

std::vector<PciAddress> NvidiaDriver::BoundCards(std::vector<Problem>& problems) {
  std::vector<PciAddress> bound;
  for (const PciAddress& address : GpusOn(bus_)) {
    if (root_.Exists(address.SysfsPath("physfn"))) continue;
    if (const auto driver = BoundDriver(root_, address, "GPU", kKernelDrivers); driver.ok()) {
      bound.push_back(address);
    } else {
      problems.emplace_back(driver.status().message(), address);
    }
  }
  return bound;
}

absl::Status NvidiaDriver::OpenSession() {
  if (session_) return absl::OkStatus();
  Session session;
  ASSIGN_OR_RETURN(const Installation installation, Installation::Find(root_, settings_));
  ASSIGN_OR_RETURN(session.nvml, Nvml::Open(installation.library));
  numbers_ = DeviceNumbers(root_);  // The driver may have been reloaded since the last session.
  Nvml& nvml = *session.nvml;
  ASSIGN_OR_RETURN(const std::string version, nvml.GetText(kGetDriverVersion));
  ASSIGN_OR_RETURN(const uint32_t count, nvml.Get(kGetCount));
  const std::vector<Mount> files = installation.Files(root_, version);
  if (std::ranges::count(files, absl::StrCat(kLibraryDirectory, "/libcuda.so.1"),
                         &Mount::container_path) == 0) {
    session.problems.emplace_back(
        absl::StrCat("containers cannot use CUDA: no libcuda.so.1 of version ", version,
                     " lies beside ", installation.nvml));
  }

  // NVML cannot tell the address of a card that it cannot reach.
  std::string last_failure;
  for (uint32_t index = 0; index < count; ++index) {
    absl::StatusOr<Card> card = Card::Read(root_, nvml, index);
    if (!card.ok()) {
      last_failure = absl::StrCat(": ", card.status().message());
      session.has_lost_card |= !absl::IsPermissionDenied(card.status());
      continue;
    }
    card->device.driver_version = version;
    card->device.driver_files = files;
    if (const absl::Status watched = nvml.WatchXids(card->handle); !watched.ok()) {
      session.problems.push_back(Problem::OfServedCard(
          card->device.pci_address, absl::StrCat("the Xid errors of ", card->device.id.str(),
                                                 " go unnoticed: ", watched.message())));
    }
    session.cards.push_back(*std::move(card));
  }
  const auto address_of = [](const Card& card) { return card.device.pci_address; };
  std::ranges::sort(session.cards, {}, address_of);
  for (const PciAddress& address : bound_) {
    if (std::ranges::count(session.cards, address, address_of) > 0) continue;
    session.problems.emplace_back(
        absl::StrCat("NVML does not reach the GPU at ", address.ToString(), last_failure), address);
  }
  ReadLinks(nvml, session.cards);
  session_ = std::move(session);
  return absl::OkStatus();
}

Device NvidiaDriver::Probe(Card& card) {
  const Nvml& nvml = *session_->nvml;
  Device device = card.device;
  device.readings = card.Measure(nvml);
  const Health own = health_[device.id].Check(nvml, card.handle, now_());
  for (const Health& health : {own, CheckNodes(root_, device), CheckUvm(device)}) {
    if (device.health.healthy()) device.health = health;
  }

  absl::Status status = card.ReadMode(nvml);
  if (card.mig) {
    // CUDA sees only instances there, so the card is of no use whole.
    device.form = Form::kSliced;
    device.attributes.Set(kMigProfiles, card.mig->Layout().Format());
    absl::StatusOr<Mig::Partitions> partitions = card.mig->List(numbers_);
    status.Update(partitions.status());
    if (partitions.ok()) device.partitions = *std::move(partitions);
    device.consumption_by_partition = card.mig->Measure(device.partitions);
  } else if (SeesHostProcesses(root_)) {
    device.consumption_by_process = MeasureProcesses(nvml, card.handle);
  }
  // Only that state keeps the daemon from taking unread instances for destroyed.
  if (!status.ok() && !card.mig_was_off && (card.mig || own.healthy())) {
    device.health = Health::Unknown(own.healthy() ? std::string(status.message()) : own.reason);
  }
  return device;
}

// The module makes no nodes: the first CUDA program on the host does, if one ever runs there.
Health NvidiaDriver::CheckUvm(Device& device) const {
  if (std::ranges::all_of(kUvmNodes, [&](const char* node) { return root_.Exists(node); }))
    return {};
  const std::optional<int> major = numbers_.Major("nvidia-uvm");
  if (!major) return Health::Unhealthy("CUDA needs the nvidia-uvm module; load it");
  device.attributes.Set(kUvmMajor, *major);
  return {};
}

// A card can be reset only between sessions, and only a new session finds one that was lost. But
// without persistence mode a session takes seconds to open, which is more than a scan may.
bool NvidiaDriver::ShouldLetGo() const {
  const std::vector<Card>& cards = session_->cards;
  const auto awaits_reset = [&](const Card& card) {
    return health_.at(card.device.id).awaits_reset();
  };
  const auto is_persistent = [&](const Card& card) {
    return session_->nvml->Get(kGetPersistence, card.handle).value_or(1) != 0;
  };
  return (session_->has_lost_card || std::ranges::any_of(cards, awaits_reset)) &&
         std::ranges::all_of(cards, is_persistent);
}

absl::StatusOr<const Mig*> NvidiaDriver::MigOf(const Device& device) {
  RETURN_IF_ERROR(OpenSession());
  for (Card& card : session_->cards) {
    if (card.device.id != device.id) continue;
    RETURN_IF_ERROR(card.ReadMode(*session_->nvml));
    return card.mig ? &*card.mig : nullptr;
  }
  return absl::NotFoundError("NVML does not list " + device.id.str());
}

}  // namespace accelslice::nvidia
