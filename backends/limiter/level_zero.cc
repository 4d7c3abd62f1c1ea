// Level Zero's calls. Every loader, also one that is linked into an adapter, fetches its driver's
// function tables with dlsym, so the tables are hooked as well as the public names.

#include <dlfcn.h>

#include <atomic>
#include <cstddef>

#include "backends/limiter/account.h"
#include "backends/limiter/hooks.h"

namespace accelslice::limiter {
namespace {

constexpr int kOutOfDeviceMemory = 0x70000003;
constexpr int kNotInitialized = 0x78000001;

using Handle = void*;

// Each struct starts with its type and a pointer to extensions.
struct Header {
  int type;
  Header* next;
};
struct PhysicalMemory {
  Header header;
  uint32_t flags;
  size_t bytes;
};
struct Image {
  Header header;
  uint32_t flags, type, layout, format[5];
  uint64_t width;
  uint32_t height, depth, layers, mip_levels;
};
struct MemoryProperties {
  Header header;
  uint32_t flags, clock_rate, bus_width;
  uint64_t total;
  char name[256];
};
struct MemoryExtProperties {
  static constexpr int kType = 0x1000e;
  Header header;
  int type;
  uint64_t physical;
};
struct DeviceProperties {
  Header header;
  uint32_t type, vendor_id, device_id, flags, subdevice_id, clock_rate;
  uint64_t largest_allocation;
};
struct UsableMemory {
  static constexpr int kType = 0x20041;
  Header header;
  uint64_t free;
};
struct SysmanMemoryProperties {
  Header header;
  uint32_t type, on_subdevice, subdevice_id, location;
  uint64_t physical;
};
struct MemoryState {
  Header header;
  int health;
  uint64_t free, total;
};
// Sysman's is the same, and then has three flags.
struct PciProperties {
  Header header;
  uint32_t domain, bus, device, function;
  int64_t speed[2], flags;
};
static_assert(offsetof(PhysicalMemory, bytes) == 24 && offsetof(Image, width) == 48 &&
              sizeof(MemoryProperties) == 296 && offsetof(MemoryState, free) == 24);
static_assert(offsetof(MemoryExtProperties, physical) == 24 && offsetof(UsableMemory, free) == 16 &&
              offsetof(DeviceProperties, largest_allocation) == 40 &&
              offsetof(SysmanMemoryProperties, physical) == 32);

// Null unless the caller has chained one to `header`.
template <typename Extension>
Extension* FindExtension(const Header& header) {
  Header* link = header.next;
  while (link != nullptr && link->type != Extension::kType) link = link->next;
  return reinterpret_cast<Extension*>(link);
}

// Asks for a device's PCI address. A loader may have other handles than its drivers, so the call
// must go to the library from which the handle's own call came.
class PciQuery {
 public:
  constexpr PciQuery(const char* name, int type) : name_(name), type_(type) {}

  // A driver need not export the function, and then only its table has it.
  void AddFromTable(void* function) {
    for (std::atomic<void*>& known : from_tables_) {
      void* taken = nullptr;
      if (known.compare_exchange_strong(taken, function) || taken == function) return;
    }
  }

  template <typename Function>
  Device DeviceOf(Handle handle, Function* called) {
    return Locate([&] {
      Device device = NotedDevice(handle);
      if (device != kUnknownDevice || handle == nullptr) return device;
      const auto ask = reinterpret_cast<int (*)(Handle, PciProperties*)>(
          FindBeside(reinterpret_cast<void*>(called)));
      PciProperties pci = {{type_}};
      if (ask == nullptr || ask(handle, &pci) != 0) return device;
      device = DeviceAt(PciAddress(pci.domain, pci.bus, pci.device, pci.function));
      NoteDevice(handle, device);
      return device;
    });
  }

 private:
  void* FindBeside(void* called) const {
    Dl_info library;
    if (dladdr(called, &library) == 0) return nullptr;
    for (const std::atomic<void*>& known : from_tables_) {
      Dl_info other;
      if (dladdr(known.load(), &other) != 0 && other.dli_fbase == library.dli_fbase) return known;
    }
    // The handle stays open, so that the address stays good.
    void* handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    return handle == nullptr ? nullptr : dlsym(handle, name_);
  }

  const char* name_;
  int type_;
  std::atomic<void*> from_tables_[8] = {};
};

constinit PciQuery core_pci("zeDevicePciGetPropertiesExt", 0x10008);
constinit PciQuery sysman_pci("zesDevicePciGetProperties", 0x2);

Device DeviceOfModule(Handle module) {
  return Locate([&] { return NotedDevice(module); });
}

uint64_t BytesOf(const PhysicalMemory& memory) {
  constexpr uint32_t kOnHost = 2;
  return (memory.flags & kOnHost) != 0 ? 0 : memory.bytes;
}

uint64_t BytesOf(const Image& image) {
  // By layout, from "8" to "32_32_32_32". The later ones are packed or planar, and count as four.
  constexpr uint64_t kElementBytes[] = {1, 2, 4, 2, 4, 4, 8, 8, 16};
  const uint64_t element =
      image.layout < sizeof kElementBytes / sizeof *kElementBytes ? kElementBytes[image.layout] : 4;
  return ImageBytes(element * (image.layers > 0 ? image.layers : 1), image.width, image.height,
                    image.depth, image.mip_levels);
}

template <typename... Descriptors>
int MemAlloc(int (*real)(Handle, Descriptors..., size_t, size_t, Handle, void**), Handle context,
             Descriptors... descriptors, size_t bytes, size_t alignment, Handle device,
             void** result) {
  return Allocating(
      [&] { return core_pci.DeviceOf(device, real); }, bytes, result, kOutOfDeviceMemory,
      [&] { return real(context, descriptors..., bytes, alignment, device, result); });
}

template <typename Description>
int Create(int (*real)(Handle, Handle, Description*, void**), Handle context, Handle device,
           Description* description, void** result) {
  return Allocating([&] { return core_pci.DeviceOf(device, real); },
                    description == nullptr ? 0 : BytesOf(*description), result, kOutOfDeviceMemory,
                    [&] { return real(context, device, description, result); });
}

template <typename... First>
int Free(int (*real)(First..., void*), First... first, void* allocation) {
  return Freeing(allocation, [&] { return real(first..., allocation); });
}

int DeviceGetProperties(int (*real)(Handle, DeviceProperties*), Handle device,
                        DeviceProperties* properties) {
  const int status = real(device, properties);
  if (status != 0 || properties == nullptr) return status;
  const Device own = core_pci.DeviceOf(device, real);
  properties->largest_allocation = CapTotal(own, properties->largest_allocation);
  if (auto* usable = FindExtension<UsableMemory>(properties->header)) {
    usable->free = CapFree(own, usable->free);
  }
  return status;
}

void TakeShare(uint64_t& size, uint64_t& left) {
  if (size > left) size = left;
  left -= size;
}

// Callers add up a device's memory modules, so the cap is shared out among them. SYCL prefers their
// physical sizes to their totals.
int DeviceGetMemoryProperties(int (*real)(Handle, uint32_t*, MemoryProperties*), Handle device,
                              uint32_t* count, MemoryProperties* modules) {
  const int status = real(device, count, modules);
  if (status != 0 || modules == nullptr) return status;
  uint64_t total_left = CapTotal(core_pci.DeviceOf(device, real), UINT64_MAX);
  uint64_t physical_left = total_left;
  for (MemoryProperties& module : std::span(modules, *count)) {
    TakeShare(module.total, total_left);
    if (auto* extension = FindExtension<MemoryExtProperties>(module.header)) {
      TakeShare(extension->physical, physical_left);
    }
  }
  return status;
}

int DeviceEnumMemoryModules(int (*real)(Handle, uint32_t*, Handle*), Handle device, uint32_t* count,
                            Handle* modules) {
  const int status = real(device, count, modules);
  if (status != 0 || modules == nullptr || !CountsByDevice()) return status;
  const Device own = sysman_pci.DeviceOf(device, real);
  for (Handle module : std::span(modules, *count)) NoteDevice(module, own);
  return status;
}

int MemoryGetProperties(int (*real)(Handle, SysmanMemoryProperties*), Handle module,
                        SysmanMemoryProperties* properties) {
  const int status = real(module, properties);
  if (status == 0 && properties != nullptr)
    properties->physical = CapTotal(DeviceOfModule(module), properties->physical);
  return status;
}

int MemoryGetState(int (*real)(Handle, MemoryState*), Handle module, MemoryState* state) {
  const int status = real(module, state);
  if (status != 0 || state == nullptr) return status;
  state->free = CapFree(DeviceOfModule(module), state->free);
  state->total = CapTotal(DeviceOfModule(module), state->total);
  return status;
}

struct TableEntry {
  int position;
  const char* name;
  int since_version = 0;  // An older caller's table is too short to have it.
  PciQuery* query =
      nullptr;  // For an entry that is kept for the limiter's own use, and not hooked.
};

constexpr TableEntry kMemTable[] = {{0, "zeMemAllocShared"},
                                    {1, "zeMemAllocDevice"},
                                    {3, "zeMemFree"},
                                    {9, "zeMemFreeExt", 0x10003}};
constexpr TableEntry kPhysicalMemTable[] = {{0, "zePhysicalMemCreate"},
                                            {1, "zePhysicalMemDestroy"}};
constexpr TableEntry kImageTable[] = {{1, "zeImageCreate"}, {2, "zeImageDestroy"}};
constexpr TableEntry kDeviceTable[] = {
    {2, "zeDeviceGetProperties"},
    {6, "zeDeviceGetMemoryProperties"},
    {.position = 17, .since_version = 0x10003, .query = &core_pci}};
constexpr TableEntry kSysmanDeviceTable[] = {{16, "zesDeviceEnumMemoryModules"},
                                             {.position = 4, .query = &sysman_pci}};
constexpr TableEntry kSysmanMemoryTable[] = {{0, "zesMemoryGetProperties"},
                                             {1, "zesMemoryGetState"}};

template <const auto& kEntries>
int GetTable(int (*real)(int, void**), int version, void** table) {
  const int status = real(version, table);
  if (status != 0 || table == nullptr) return status;
  for (const TableEntry& entry : kEntries) {
    if (version < entry.since_version) continue;
    void*& function = table[entry.position];
    if (entry.query != nullptr) {
      entry.query->AddFromTable(function);
    } else {
      function = Wrap(entry.name, function);
    }
  }
  return status;
}

#define LEVEL_ZERO_CALLS(X)                                     \
  X(zeMemAllocDevice, MemAlloc<void*>)                          \
  X(zeMemAllocShared, MemAlloc<void*, void*>)                   \
  X(zePhysicalMemCreate, Create<PhysicalMemory>)                \
  X(zeImageCreate, Create<Image>)                               \
  X(zeMemFree, Free<Handle>)                                    \
  X(zeMemFreeExt, Free<Handle, void*>)                          \
  X(zePhysicalMemDestroy, Free<Handle>)                         \
  X(zeImageDestroy, Free<>)                                     \
  X(zeDeviceGetProperties, DeviceGetProperties)                 \
  X(zeDeviceGetMemoryProperties, DeviceGetMemoryProperties)     \
  X(zesDeviceEnumMemoryModules, DeviceEnumMemoryModules)        \
  X(zesMemoryGetProperties, MemoryGetProperties)                \
  X(zesMemoryGetState, MemoryGetState)                          \
  X(zeGetMemProcAddrTable, GetTable<kMemTable>)                 \
  X(zeGetPhysicalMemProcAddrTable, GetTable<kPhysicalMemTable>) \
  X(zeGetImageProcAddrTable, GetTable<kImageTable>)             \
  X(zeGetDeviceProcAddrTable, GetTable<kDeviceTable>)           \
  X(zesGetDeviceProcAddrTable, GetTable<kSysmanDeviceTable>)    \
  X(zesGetMemoryProcAddrTable, GetTable<kSysmanMemoryTable>)

LEVEL_ZERO_CALLS(LIMITER_DEFINE)
constexpr Hook kHooks[] = {LEVEL_ZERO_CALLS(LIMITER_ROW)};

}  // namespace

std::span<const Hook> LevelZeroHooks() { return kHooks; }

}  // namespace accelslice::limiter
