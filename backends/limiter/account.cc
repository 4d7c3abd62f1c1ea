#include "backends/limiter/account.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <initializer_list>
#include <span>

#include "backends/limiter/slice_account.h"

namespace accelslice::limiter {
namespace {

constexpr uint64_t Least(uint64_t a, uint64_t b) { return a < b ? a : b; }

// A program sees two slices on one device as one, with both their caps.
class DeviceAccount {
 public:
  void Add(SliceAccount& slice) { slices_[count_++] = &slice; }
  bool is_capped() const { return count_ > 0; }

  bool Reserve(uint64_t bytes) const {
    if (count_ == 1 ? slices_[0]->Reserve(bytes) : Spread(bytes)) return true;
    slices_[0]->CountRefusal();
    return false;
  }

  void Unreserve(uint64_t bytes) const {
    for (uint32_t i = count_; i-- > 0;) bytes -= slices_[i]->Unreserve(bytes);
  }

  uint64_t Limit() const {
    uint64_t bytes = 0;
    for (const SliceAccount* slice : slices()) bytes += slice->limit();
    return bytes;
  }

  uint64_t Free() const {
    uint64_t bytes = 0;
    for (SliceAccount* slice : slices()) bytes += slice->Free();
    return bytes;
  }

  uint64_t address = 0;

 private:
  std::span<SliceAccount* const> slices() const { return {slices_, count_}; }

  // Fills the slices in order. Another container may be using one of them meanwhile.
  bool Spread(uint64_t bytes) const {
    uint64_t taken[kMaxShares] = {};
    for (uint32_t i = 0; i < count_ && bytes > 0; ++i) {
      uint64_t part = bytes;
      while (part > 0 && !slices_[i]->Reserve(part)) {
        const uint64_t free = slices_[i]->Free();
        part = free < part ? free : 0;
      }
      bytes -= taken[i] = part;
    }
    for (uint32_t i = 0; i < count_ && bytes > 0; ++i) slices_[i]->Unreserve(taken[i]);
    return bytes == 0;
  }

  SliceAccount* slices_[kMaxShares] = {};
  uint32_t count_ = 0;
};

// Not thread-safe, but what Open has read never changes.
class Account {
 public:
  // Returns whether the container has one slice and nothing else.
  bool Open();
  void RegainSlots();
  void StartAfresh();

  std::span<const DeviceAccount> devices() const { return {devices_, device_count_}; }
  // Those that `device` may be.
  std::span<const DeviceAccount> Candidates(Device device) const {
    if (device == kUnknownDevice) return devices();
    return device < device_count_ ? devices().subspan(device, 1) : devices().first(0);
  }

  bool Reserve(Device device, uint64_t bytes) const;
  void Unreserve(Device device, uint64_t bytes) const;

  AllocationTable table;
  AllocationTable mappings;  // The owner of each is its handle.
  AllocationTable notes;     // Only the device of each counts.

 private:
  void AddShare(uint64_t address, uint64_t limit);

  SliceAccount slices_[kMaxShares];
  uint32_t slice_count_ = 0;
  DeviceAccount devices_[kMaxShares];
  uint32_t device_count_ = 0;
};

enum class Layout { kUnread, kOneSlice, kByDevice };

// The limiter is a set of C entry points, so its state has nowhere else to live.
constinit pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
constinit Account account;
constinit std::atomic<Layout> layout;

struct Locked {
  Locked() { pthread_mutex_lock(&mutex); }
  ~Locked() { pthread_mutex_unlock(&mutex); }
};

bool Account::Open() {
  pthread_atfork(
      [] {
        pthread_mutex_lock(&mutex);
        account.RegainSlots();
      },
      [] { pthread_mutex_unlock(&mutex); },
      [] {
        account.StartAfresh();
        pthread_mutex_unlock(&mutex);
      });
  char text[48 * kMaxShares];
  ReadBesideLibrary(kSharesFile, text, sizeof text);
  const char* next = text;
  uint64_t address = 0;
  for (uint32_t line = 0; line < kMaxShares && TakePciAddress(next, address); ++line) {
    next += strspn(next, " ");
    AddShare(address, TakeNumber(next, 10));
    next += strspn(next, "\n");
  }
  if (slice_count_ > 0) return false;

  device_count_ = 0;
  ReadBesideLibrary(kLimitFile, text, /*size=*/19);
  next = text;
  AddShare(0, TakeNumber(next, 10));
  // The slice then says that it has no cap.
  if (slice_count_ == 0) slices_[0].Open(0, 0);
  return true;
}

void Account::AddShare(uint64_t address, uint64_t limit) {
  uint32_t device = 0;
  while (device < device_count_ && devices_[device].address != address) ++device;
  if (device == device_count_) devices_[device_count_++].address = address;
  if (limit == 0) return;
  slices_[slice_count_].Open(slice_count_, limit);
  devices_[device].Add(slices_[slice_count_++]);
}

void Account::RegainSlots() {
  for (SliceAccount& slice : std::span(slices_, slice_count_)) slice.RegainSlot();
}

void Account::StartAfresh() {
  table.Clear();
  mappings.Clear();
  for (SliceAccount& slice : std::span(slices_, slice_count_)) slice.StartAfresh();
}

bool Account::Reserve(Device device, uint64_t bytes) const {
  const std::span<const DeviceAccount> candidates = Candidates(device);
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (!candidates[i].is_capped() || candidates[i].Reserve(bytes)) continue;
    while (i-- > 0) candidates[i].Unreserve(bytes);
    return false;
  }
  return true;
}

void Account::Unreserve(Device device, uint64_t bytes) const {
  for (const DeviceAccount& candidate : Candidates(device)) candidate.Unreserve(bytes);
}

Allocation DropReference(uintptr_t key) {
  Allocation* allocation = account.table.Get(key);
  return allocation == nullptr || --allocation->references > 0 ? Allocation()
                                                               : account.table.Take(key);
}

void SayOnceThatADeviceIsUnknown() {
  static constinit std::atomic<bool> said;
  if (said.exchange(true)) return;
  dprintf(STDERR_FILENO,
          "accelslice: cannot tell on which device some memory lies, so it counts against every "
          "slice\n");
}

}  // namespace

bool CountsByDevice() {
  if (layout.load(std::memory_order_acquire) == Layout::kUnread) {
    LibraryPath();
    const Locked locked;
    if (layout == Layout::kUnread) layout = account.Open() ? Layout::kOneSlice : Layout::kByDevice;
  }
  return layout.load(std::memory_order_relaxed) == Layout::kByDevice;
}

// A virtual function has an address of its own, on its card's bus.
Device DeviceAt(uint64_t address) {
  const std::span<const DeviceAccount> devices = account.devices();
  for (const int ignored_bits : {0, 3, 8}) {
    int matches = 0;
    Device found = kUncapped;
    for (Device device = 0; device < devices.size(); ++device) {
      if (devices[device].address >> ignored_bits != address >> ignored_bits) continue;
      ++matches;
      if (devices[device].is_capped()) found = device;
    }
    if (matches > 0) return matches == 1 || found == kUncapped ? found : kUnknownDevice;
  }
  return kUnknownDevice;
}

bool HasSeveralFunctionsAt(uint64_t address) {
  int functions = 0;
  for (const DeviceAccount& device : account.devices()) {
    if (device.address >> 3 == address >> 3) ++functions;
  }
  return functions > 1;
}

void NoteDevice(const void* handle, Device device) {
  if (handle == nullptr) return;
  const Locked locked;
  account.notes.Take(Key(handle));
  account.notes.Put(Key(handle), {.device = device});
}

Device NotedDevice(const void* handle) {
  const Locked locked;
  const Allocation* note = account.notes.Get(Key(handle));
  return note != nullptr ? note->device : kUnknownDevice;
}

bool Reserve(Device device, uint64_t bytes) {
  const Locked locked;
  return account.Reserve(device, bytes);
}

void Unreserve(Device device, uint64_t bytes) {
  if (bytes == 0) return;
  const Locked locked;
  account.Unreserve(device, bytes);
}

void Untied::GiveBack() const {
  for (Device device = 0; device < kDeviceValues; ++device) Unreserve(device, bytes_[device]);
}

void Remember(uintptr_t key, Allocation allocation) {
  if (allocation.bytes == 0) return;
  if (allocation.device == kUnknownDevice) SayOnceThatADeviceIsUnknown();
  const Locked locked;
  // An address that comes again was freed by a route that we do not see.
  if (const Allocation freed = account.table.Take(key); freed.bytes != 0)
    account.Unreserve(freed.device, freed.bytes);
  allocation.references = 1;
  if (!account.table.Put(key, allocation)) account.Unreserve(allocation.device, allocation.bytes);
}

bool IsRemembered(uintptr_t key) {
  const Locked locked;
  return account.table.Get(key) != nullptr;
}

void Retain(uintptr_t key) {
  const Locked locked;
  if (Allocation* allocation = account.table.Get(key)) ++allocation->references;
}

Allocation Forget(uintptr_t key) {
  const Locked locked;
  return DropReference(key);
}

Untied ForgetAllOf(uintptr_t owner) {
  const Locked locked;
  Untied untied;
  account.table.TakeAll([&](const Allocation& each) { return each.owner == owner; },
                        [&](const Allocation& each) { untied.Add(each); });
  return untied;
}

void RememberMapping(uintptr_t address, uint64_t size, uintptr_t handle) {
  const Locked locked;
  if (account.mappings.Get(address) != nullptr || !account.mappings.Put(address, {size, handle}))
    return;
  if (Allocation* allocation = account.table.Get(handle)) ++allocation->references;
}

Untied ForgetMappings(uintptr_t address, uint64_t size) {
  const Locked locked;
  Untied untied;
  while (const Allocation* next = account.mappings.Get(address)) {
    if (next->bytes > size) break;
    const Allocation mapping = account.mappings.Take(address);
    untied.Add(DropReference(mapping.owner));
    address += mapping.bytes;
    size -= mapping.bytes;
  }
  return untied;
}

void ReleaseAll(Device device) {
  const Locked locked;
  account.table.TakeAll([&](const Allocation& each) { return each.device == device; },
                        [&](const Allocation& each) { account.Unreserve(device, each.bytes); });
}

uint64_t CapTotal(Device device, uint64_t bytes) {
  for (const DeviceAccount& candidate : account.Candidates(device)) {
    if (candidate.is_capped()) bytes = Least(bytes, candidate.Limit());
  }
  return bytes;
}

uint64_t CapFree(Device device, uint64_t bytes) {
  const Locked locked;
  for (const DeviceAccount& candidate : account.Candidates(device)) {
    if (candidate.is_capped()) bytes = Least(bytes, candidate.Free());
  }
  return bytes;
}

}  // namespace accelslice::limiter
