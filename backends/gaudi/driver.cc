#include "backends/gaudi/driver.h"

#include <algorithm>
#include <utility>

#include "backends/gaudi/host.h"
#include "backends/gaudi/names.h"
#include "hal/card_checks.h"
#include "hal/status.h"

namespace accelslice::gaudi {
namespace {

template <typename T>
std::optional<T> Optional(const absl::StatusOr<T>& result) {
  return result.ok() ? std::optional(*result) : std::nullopt;
}

}  // namespace

GaudiDriver::GaudiDriver(const HostRoot& root, Settings settings, Clock::duration quiet_time)
    : root_(root), settings_(std::move(settings)), quiet_time_(quiet_time), bus_(root) {}

absl::StatusOr<ScanResult> GaudiDriver::Scan() {
  ScanResult result;
  FindCards(result.problems);
  if (cards_.empty()) {
    hlml_.reset();  // An open control node would keep the driver from being unloaded.
    return result;
  }
  if (hlml_ != nullptr) TrackEvents(result.problems);
  RETURN_IF_ERROR(OpenSession(result.problems));
  result.needs_new_worker = SessionLacksACard();

  const Attributes scale_out = FindScaleOut(root_, result.problems);
  Serials::Scan scan;
  for (auto& [address, card] : cards_) {
    Device& device = result.devices.emplace_back(Probe(card, result.problems));
    for (const auto& [key, path] : scale_out.all()) device.attributes.Set(key, path);
    scan.emplace(card.serial, address);
  }
  serials_.Saw(scan);
  for (Device& device : result.devices) {
    device.id = serials_.IdOf(cards_.at(device.pci_address).serial, device.pci_address);
  }
  return result;
}

absl::Status GaudiDriver::CreatePartition(const Device& device, const Slice& slice) {
  return UnknownPartition(device, slice);
}

absl::Status GaudiDriver::DestroyPartition(const Device& device, const Slice& slice) {
  return UnknownPartition(device, slice);
}

void GaudiDriver::FindCards(std::vector<Problem>& problems) {
  std::map<PciAddress, Card> present;
  for (const PciFunction& function : GaudiFunctions(bus_)) {
    const absl::StatusOr<int> number = FindNumber(root_, function.address);
    if (!number.ok()) {
      problems.emplace_back(number.status().message(), function.address);
    } else if (auto known = cards_.extract(function.address);
               known && known.mapped().number == *number) {
      present.insert(std::move(known));
    } else {
      present[function.address] = {function, *number};
      session_stale_ = true;
    }
  }
  if (!cards_.empty()) session_stale_ = true;
  cards_ = std::move(present);
}

absl::Status GaudiDriver::OpenSession(std::vector<Problem>& problems) {
  if (!library_) {
    absl::StatusOr<SharedLibrary> loaded = Hlml::Load(root_, settings_);
    if (!loaded.ok()) {
      // A mistake in the setting must not rename the cards.
      if (settings_.contains(kLibraryPathSetting)) return loaded.status();
      problems.emplace_back(
          absl::StrCat("cards are served without their serials, memory, utilization, power and "
                       "critical errors: ",
                       loaded.status().message()));
      return absl::OkStatus();
    }
    library_ = *std::move(loaded);
  }
  if (!session_stale_ && !SessionLacksACard()) return absl::OkStatus();
  hlml_.reset();
  // This failure can pass, as when the driver is still loading, so it renames no card either.
  ASSIGN_OR_RETURN(hlml_, Hlml::Open(*library_));
  session_stale_ = false;
  return absl::OkStatus();
}

bool GaudiDriver::SessionLacksACard() const {
  return hlml_ != nullptr && std::ranges::any_of(cards_, [&](const auto& entry) {
           return !hlml_->Lists(entry.first) && ReadStatus(root_, entry.second.number).operational;
         });
}

void GaudiDriver::TrackEvents(std::vector<Problem>& problems) {
  std::set<PciAddress> struck;
  if (const absl::Status taken = hlml_->TakeCriticalEvents(struck); !taken.ok()) {
    problems.emplace_back(absl::StrCat("critical events may be missed: ", taken.message()));
    if (absl::IsUnavailable(taken)) session_stale_ = true;
  }
  const Clock::time_point now = Clock::now();
  for (auto& [address, card] : cards_) {
    if (struck.contains(address)) {
      card.event = {now, HardResets(card)};
    } else if (card.event && (now - card.event->time >= quiet_time_ ||
                              HardResets(card) != card.event->hard_resets)) {
      card.event.reset();
    }
  }
}

std::optional<int64_t> GaudiDriver::HardResets(const Card& card) const {
  return Optional(root_.ReadNumber(AttributePath(card.number, "hard_reset_cnt")));
}

Device GaudiDriver::Probe(Card& card, std::vector<Problem>& problems) {
  Device device = DescribeCard(root_, card.function, card.number);
  const CardStatus status = ReadStatus(root_, card.number);
  if (status.operational) device.readings = Question(card, problems);
  device.consumption_by_partition[kWholeCard] = {device.readings.memory_used,
                                                 device.readings.utilization_percent};

  if (card.module) device.attributes.Set(kModule, *card.module);
  device.memory = card.memory;
  device.nominal_gib = card.memory.NearestGib();
  if (device.nominal_gib == 0) device.unsliceable = "libhlml does not give its memory size";

  if (!status.health.healthy()) {
    device.health = status.health;
  } else if (card.event) {
    device.health = Health::Unhealthy("it has reported a critical error");
  } else if (const Health nodes = CheckNodes(root_, device); !nodes.healthy()) {
    device.health = nodes;
  } else if (!card.introduced && library_) {
    // Otherwise it could be granted under an id that is about to change.
    device.health = Health::Unknown("its serial cannot be read until its reset ends");
  }
  return device;
}

// Asks all that goes through the card's firmware.
Readings GaudiDriver::Question(Card& card, std::vector<Problem>& problems) {
  const PciAddress& address = card.function.address;
  const auto note = [&](const absl::Status& status) {
    if (status.ok()) return;
    if (absl::IsUnavailable(status)) session_stale_ = true;
    // What the library lacks, it lacks for every card.
    Problem problem =
        absl::IsUnimplemented(status)
            ? Problem(status.message())
            : Problem::OfServedCard(address, Annotate(status, address.ToString()).message());
    if (std::ranges::count(problems, problem) == 0) problems.emplace_back(std::move(problem));
  };
  const auto answer = [&](const auto& result) {
    note(result.status());
    return Optional(result);
  };

  if (!card.module) card.module = answer(root_.ReadNumber(AttributePath(card.number, "module_id")));
  Readings readings{.temperature_celsius = ReadTemperature(root_, card.number)};
  if (hlml_ == nullptr) return readings;

  card.introduced = true;
  if (card.serial.empty()) card.serial = answer(hlml_->Serial(address)).value_or("");
  note(hlml_->Watch(address));
  readings.utilization_percent = answer(hlml_->UtilizationPercent(address));
  readings.power_watts = answer(hlml_->PowerWatts(address));
  if (const std::optional<Hlml::Memory> memory = answer(hlml_->MemoryOf(address))) {
    if (card.memory == Mebibytes()) card.memory = memory->total;
    readings.memory_used = memory->used;
  }
  return readings;
}

}  // namespace accelslice::gaudi
