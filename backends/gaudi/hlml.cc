#include "backends/gaudi/hlml.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "hal/status.h"
#include "hal/vendor_call.h"

namespace accelslice::gaudi {
namespace {

// Structs have grown under unchanged symbols, and the library writes as much as it knows. These
// declare only the fields that every release has in the same place, and leave room for the rest.
constexpr size_t kRoom = 512;

struct PciInfo {
  uint32_t bus;
  char bus_id[15];  // Longer in later releases.
  char room[kRoom];
};
static_assert(offsetof(PciInfo, bus_id) == 4 && sizeof(PciInfo) >= 84);

struct Utilization {
  uint32_t percent;
  char room[kRoom];
};
static_assert(offsetof(Utilization, percent) == 0 && sizeof(Utilization) >= 8);

struct MemoryInfo {
  uint64_t free;
  uint64_t total;
  uint64_t used;
  char room[kRoom];
};
static_assert(offsetof(MemoryInfo, total) == 8 && offsetof(MemoryInfo, used) == 16 &&
              offsetof(MemoryInfo, room) == 24);

struct Event {
  void* handle;
  uint64_t type;
  char room[kRoom];
};
static_assert(offsetof(Event, type) == 8 && offsetof(Event, room) == 16);

constexpr uint64_t kCriticalEvent = 0x02;

constexpr char kInit[] = "hlml_init";
constexpr char kGetCount[] = "hlml_device_get_count";
constexpr char kGetHandle[] = "hlml_device_get_handle_by_index";
constexpr char kGetPciInfo[] = "hlml_device_get_pci_info";

using enum absl::StatusCode;

constexpr ReturnCode kReturnCodes[] = {
    {1, kUnavailable, "not initialised"},
    {2, kInvalidArgument, "invalid argument"},
    {3, kUnimplemented, "not supported"},
    {5, kAlreadyExists, "already initialised"},
    {6, kNotFound, "not found"},
    {7, kOutOfRange, "buffer too small"},
    {9, kUnavailable, "the driver is not loaded"},
    {10, kDeadlineExceeded, "timed out"},
    {15, kUnavailable, "the card is lost"},
    {20, kResourceExhausted, "out of memory"},
    {21, kNotFound, "no data"},
};

}  // namespace

// The arguments' types make the signature, so each must be exactly the library's.
template <typename... Arguments>
absl::Status Hlml::Call(const char* symbol, Arguments... arguments) const {
  ASSIGN_OR_RETURN(auto* const function, library_.Function<int(Arguments...)>(symbol));
  return StatusOf(symbol, function(arguments...), kReturnCodes);
}

template <typename... Arguments>
absl::Status Hlml::Ask(const PciAddress& card, const char* symbol, Arguments... arguments) const {
  if (!Lists(card)) return absl::UnavailableError("libhlml does not list the card");
  return Call(symbol, handles_.at(card), arguments...);
}

std::string Hlml::Directory(const Settings& settings) {
  const auto chosen = settings.find(kLibraryPathSetting);
  return chosen == settings.end() ? "/usr/lib/habanalabs" : chosen->second;
}

absl::StatusOr<SharedLibrary> Hlml::Load(const HostRoot& root, const Settings& settings) {
  const std::string path = Directory(settings) + "/libhlml.so";
  if (!root.Resolve(path).ok()) {
    return absl::NotFoundError(path + " is missing; it comes with habanalabs-firmware-tools");
  }
  ASSIGN_OR_RETURN(SharedLibrary library, SharedLibrary::Open(root, {&path, 1}));
  for (const char* symbol : {kInit, kGetCount, kGetHandle, kGetPciInfo}) {
    RETURN_IF_ERROR(library.Function<int()>(symbol).status());
  }
  return library;
}

absl::StatusOr<std::unique_ptr<Hlml>> Hlml::Open(const SharedLibrary& library) {
  ASSIGN_OR_RETURN(auto* const init, library.Function<int()>(kInit));
  const absl::Status began = StatusOf(kInit, init(), kReturnCodes);
  if (!absl::IsAlreadyExists(began)) RETURN_IF_ERROR(began);
  std::unique_ptr<Hlml> hlml(new Hlml(library));
  uint32_t count = 0;
  RETURN_IF_ERROR(hlml->Call(kGetCount, &count));
  for (uint32_t index = 0; index < count; ++index) {
    void* handle = nullptr;
    const absl::Status found = hlml->Call(kGetHandle, index, &handle);
    const absl::StatusOr<PciAddress> address = found.ok() ? hlml->AddressOf(handle) : found;
    // Any other failure is one card's, and shows when that card is asked about.
    if (absl::IsUnimplemented(address.status())) return address.status();
    if (address.ok()) hlml->handles_[*address] = handle;
  }
  return hlml;
}

Hlml::~Hlml() {
  if (event_set_ != nullptr) Call("hlml_event_set_free", event_set_).IgnoreError();
  Call("hlml_shutdown").IgnoreError();
}

absl::StatusOr<PciAddress> Hlml::AddressOf(void* handle) const {
  PciInfo info = {};
  RETURN_IF_ERROR(Call(kGetPciInfo, handle, &info));
  return PciAddress::Parse(TextOf(info.bus_id));
}

absl::StatusOr<std::string> Hlml::Serial(const PciAddress& card) const {
  char serial[256] = {};
  RETURN_IF_ERROR(Ask(card, "hlml_device_get_serial", serial, uint32_t{sizeof(serial)}));
  return TextOf(serial);
}

absl::StatusOr<Hlml::Memory> Hlml::MemoryOf(const PciAddress& card) const {
  MemoryInfo info = {};
  RETURN_IF_ERROR(Ask(card, "hlml_device_get_memory_info", &info));
  return Memory{Mebibytes::FromBytes(info.total), Mebibytes::FromBytes(info.used)};
}

absl::StatusOr<double> Hlml::UtilizationPercent(const PciAddress& card) const {
  Utilization utilization = {};
  RETURN_IF_ERROR(Ask(card, "hlml_device_get_utilization_rates", &utilization));
  return std::min<double>(utilization.percent, 100);  // The library's figure can overshoot.
}

absl::StatusOr<double> Hlml::PowerWatts(const PciAddress& card) const {
  uint32_t milliwatts = 0;
  RETURN_IF_ERROR(Ask(card, "hlml_device_get_power_usage", &milliwatts));
  return milliwatts / 1e3;
}

absl::Status Hlml::Watch(const PciAddress& card) {
  if (watched_.contains(card)) return absl::OkStatus();
  if (event_set_ == nullptr) RETURN_IF_ERROR(Call("hlml_event_set_create", &event_set_));
  RETURN_IF_ERROR(Ask(card, "hlml_device_register_events", kCriticalEvent, event_set_));
  watched_.insert(card);
  return absl::OkStatus();
}

absl::Status Hlml::TakeCriticalEvents(std::set<PciAddress>& cards) const {
  constexpr uint32_t kWaitMilliseconds = 1;  // What 0 means is not documented.
  // Bounded, so that a card in an event storm cannot hold up the scan.
  for (size_t taken = 0; taken < 8 * watched_.size(); ++taken) {
    Event event = {};
    const absl::Status waited = Call("hlml_event_set_wait", event_set_, &event, kWaitMilliseconds);
    if (absl::IsDeadlineExceeded(waited)) break;
    RETURN_IF_ERROR(waited);
    if ((event.type & kCriticalEvent) == 0) continue;
    const auto known = std::ranges::find_if(
        handles_, [&](const auto& entry) { return entry.second == event.handle; });
    if (known != handles_.end()) {
      cards.insert(known->first);
    } else {
      cards.insert(watched_.begin(), watched_.end());
    }
  }
  return absl::OkStatus();
}

}  // namespace accelslice::gaudi
