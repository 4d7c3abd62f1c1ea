// A stand-in for libhlml.so. It lists the cards that have been set up at hlml_init, and answers for
// a card only while that card is operational.
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tests/sim/hardware/gaudi/state.h"
#include "tests/sim/hardware/nvml_like.h"

namespace accelslice::sim::stand_in {
namespace {

using gaudi::CardFile;
using gaudi::kLayoutFile;
using gaudi::RefusalFile;

constexpr int kUnknown = 49;

struct OldPciInfo {
  unsigned bus;
  char bus_id[15];
  unsigned device, domain, ids;
  char link[2][10];
};
static_assert(sizeof(OldPciInfo) == 52 && offsetof(OldPciInfo, bus_id) == 4 &&
              offsetof(OldPciInfo, device) == 20 && offsetof(OldPciInfo, link) == 32);

struct NewPciInfo {
  unsigned bus;
  char bus_id[19];
  unsigned device, domain, ids;
  char link[4][10];
  unsigned revision, subsystem;
};
static_assert(sizeof(NewPciInfo) == 84 && offsetof(NewPciInfo, bus_id) == 4 &&
              offsetof(NewPciInfo, device) == 24 && offsetof(NewPciInfo, link) == 36 &&
              offsetof(NewPciInfo, revision) == 76);

struct OldUtilization {
  unsigned aip;
};
struct NewUtilization {
  unsigned aip, memory;
};
static_assert(sizeof(OldUtilization) == 4 && sizeof(NewUtilization) == 8);

struct Memory {
  uint64_t free, total, used;
};
static_assert(sizeof(Memory) == 24 && offsetof(Memory, total) == 8);

struct Event {
  void* device;
  uint64_t type;
};
static_assert(sizeof(Event) == 16 && offsetof(Event, type) == 8);

constexpr uint64_t kCritical = 0x02;

// Each card's count of events so far.
using EventSet = std::map<Handle, int>;

bool initialized = false;
std::vector<Handle> listed;

int Number(const std::string& path) { return std::atoi(Read(path).c_str()); }
std::string StatusOf(Handle card) { return Read("/sys/bus/pci/devices/" + *card + "/status"); }
bool OldLayout() { return Read(kLayoutFile) == "old"; }

int Refusal(const char* symbol) {
  return initialized ? Number(RefusalFile(symbol)) : kUninitialized;
}

int Refusal(const char* symbol, Handle card) {
  if (const int refusal = Refusal(symbol)) return refusal;
  Read(CardFile(*card, "firmware"));
  const std::string status = StatusOf(card);
  if (status.empty()) return kLost;
  return status == "Operational" ? 0 : kUnknown;
}

template <typename Struct>
int Deliver(void* out, const Struct& value) {
  std::memcpy(out, &value, sizeof(value));
  return kSuccess;
}

template <typename Info>
Info PciInfo(const std::string& card) {
  Info info = {.ids = 0x1da31060, .link = {"0x5", "0x10"}};
  std::sscanf(card.c_str(), "%x:%x:%x", &info.domain, &info.bus, &info.device);
  card.copy(info.bus_id, sizeof(info.bus_id) - 1);
  return info;
}

}  // namespace

extern "C" {

int hlml_init() {
  if (const int refusal = Number(RefusalFile(__func__))) return refusal;
  if (initialized) return kAlreadyInitialized;
  constexpr char kDriver[] = "/sys/bus/pci/drivers/habanalabs";
  if (!std::filesystem::exists(HostPath(kDriver))) return kDriverNotLoaded;
  listed = ListHandles(kDriver);
  std::erase_if(listed, [](Handle card) { return StatusOf(card) == "In device creation"; });
  // The library's order is neither the bus's nor that of the device nodes.
  std::ranges::reverse(listed);
  initialized = true;
  return kSuccess;
}

int hlml_shutdown() {
  if (const int refusal = Refusal(__func__)) return refusal;
  initialized = false;
  return kSuccess;
}

int hlml_device_get_count(unsigned* count) {
  if (const int refusal = Refusal(__func__)) return refusal;
  *count = listed.size();
  return kSuccess;
}

int hlml_device_get_handle_by_index(unsigned index, const void** handle) {
  if (const int refusal = Refusal(__func__)) return refusal;
  if (index >= listed.size()) return kInvalidArgument;
  *handle = listed[index];
  return kSuccess;
}

int hlml_device_get_pci_info(Handle card, void* out) {
  if (const int refusal = Refusal(__func__)) return refusal;
  return OldLayout() ? Deliver(out, PciInfo<OldPciInfo>(*card))
                     : Deliver(out, PciInfo<NewPciInfo>(*card));
}

int hlml_device_get_serial(Handle card, char* out, unsigned size) {
  if (const int refusal = Refusal(__func__, card)) return refusal;
  return CopyText(Read(CardFile(*card, "serial")), out, size);
}

int hlml_device_get_memory_info(Handle card, void* out) {
  if (const int refusal = Refusal(__func__, card)) return refusal;
  constexpr uint64_t kTotal = uint64_t{128} << 30;
  constexpr uint64_t kUsed = uint64_t{672} << 20;
  return Deliver(out, Memory{kTotal - kUsed, kTotal, kUsed});
}

int hlml_device_get_utilization_rates(Handle card, void* out) {
  if (const int refusal = Refusal(__func__, card)) return refusal;
  const unsigned percent = Number(CardFile(*card, "utilization"));
  return OldLayout() ? Deliver(out, OldUtilization{percent})
                     : Deliver(out, NewUtilization{percent, 1});
}

int hlml_device_get_power_usage(Handle card, unsigned* milliwatts) {
  if (const int refusal = Refusal(__func__, card)) return refusal;
  *milliwatts = 215'000;
  return kSuccess;
}

int hlml_event_set_create(void** set) {
  if (const int refusal = Refusal(__func__)) return refusal;
  *set = new EventSet;
  return kSuccess;
}

int hlml_event_set_free(void* set) {
  delete static_cast<EventSet*>(set);
  return kSuccess;
}

int hlml_device_register_events(Handle card, uint64_t types, void* set) {
  if (const int refusal = Refusal(__func__, card)) return refusal;
  if ((types & kCritical) != 0) {
    (*static_cast<EventSet*>(set))[card] = Number(CardFile(*card, "events"));
  }
  return kSuccess;
}

int hlml_event_set_wait(void* set, void* out, unsigned /*milliseconds*/) {
  if (const int refusal = Refusal(__func__)) return refusal;
  for (auto& [card, seen] : *static_cast<EventSet*>(set)) {
    const int count = Number(CardFile(*card, "events"));
    if (std::exchange(seen, count) < count) {
      return Deliver(out, Event{const_cast<std::string*>(card), kCritical});
    }
  }
  return kTimeout;
}

}  // extern "C"

}  // namespace accelslice::sim::stand_in
