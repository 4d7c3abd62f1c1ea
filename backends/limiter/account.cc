#include "backends/limiter/account.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "hal/limiter.h"
#include "hal/limiter_attachment.h"

namespace accelslice::limiter {
namespace {

// The byte whose lock lets one process at a time make a last attempt.
constexpr off_t kLastAttemptByte = kMaxProcesses;
// The offset by which we know our descriptor from another that has taken its number.
constexpr off_t kOurOffset = 0x6163'656c;

std::atomic_ref<uint64_t> Shared(uint64_t& word) { return std::atomic_ref(word); }

void Raise(uint64_t& word, uint64_t value) {
  uint64_t seen = Shared(word).load();
  while (seen < value && !Shared(word).compare_exchange_weak(seen, value)) {
  }
}

// The first call takes the loader's lock, so it must not come while ours is held.
const char* LibraryPath() {
  static constinit std::atomic<const char*> path;
  if (Dl_info self; path.load() == nullptr) {
    path = dladdr(reinterpret_cast<void*>(&LibraryPath), &self) != 0 ? self.dli_fname : "";
  }
  return path.load();
}

// A file beside the library.
class File {
 public:
  File(const char* name, int flags) {
    const char* library = LibraryPath();
    const char* slash = strrchr(library, '/');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s",
             slash != nullptr ? static_cast<int>(slash + 1 - library) : 0, library, name);
    descriptor_ = open(path, flags | O_CLOEXEC);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (is_open()) close(descriptor_);
  }

  bool is_open() const { return descriptor_ >= 0; }
  int get() const { return descriptor_; }

  // Held until this object and whatever else keeps the file open are gone.
  bool Lock(off_t byte, int command = F_OFD_SETLK) const {
    const struct flock range = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return TEMP_FAILURE_RETRY(fcntl(descriptor_, command, &range)) == 0;
  }

  // A stacked file system, such as overlayfs, maps the file beneath it, which has no lock.
  bool MappingKeepsLocks() const {
    struct statfs system;
    if (fstatfs(descriptor_, &system) != 0) return false;
    return system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
           system.f_type == BTRFS_SUPER_MAGIC || system.f_type == TMPFS_MAGIC;
  }

  // Null on failure.
  Counters* Map() const {
    if (lseek(descriptor_, 0, SEEK_END) < static_cast<off_t>(sizeof(Counters))) return nullptr;
    void* mapped =
        mmap(nullptr, sizeof(Counters), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
    return mapped == MAP_FAILED ? nullptr : static_cast<Counters*>(mapped);
  }

 private:
  int descriptor_;
};

// Zero if there is none.
uint64_t ReadLimit() {
  char text[19] = {};
  const ssize_t length = read(File(kLimitFile, O_RDONLY).get(), text, sizeof text - 1);
  uint64_t limit = 0;
  for (ssize_t i = 0; i < length && text[i] >= '0' && text[i] <= '9'; ++i) {
    limit = 10 * limit + (text[i] - '0');
  }
  return limit;
}

// This process's side of the account. Not thread-safe.
class Account {
 public:
  // Whether there is a cap to enforce.
  bool Attach();
  // Takes another slot if the program has closed the descriptor that held this one.
  void RegainSlot();
  // A child has none of its parent's device memory, nor its locks.
  void StartAfresh();

  bool Reserve(uint64_t bytes);
  void Unreserve(uint64_t bytes);
  uint64_t Free();
  uint64_t limit() const { return limit_; }

  AllocationTable table;
  AllocationTable mappings;  // The owner of each is its handle.

 private:
  void Open();
  void TakeSlot();
  bool KeepLocks(const File& file);
  void UseSlot(uint32_t slot);
  void CountApart();
  bool TryReserve(uint64_t bytes);
  uint64_t SlotsInUse() const;
  uint64_t Total() const;
  void ReclaimFromTheDead();

  bool opened_ = false;
  bool counts_apart_ = false;
  uint64_t limit_ = 0;
  uint64_t held_ = 0;
  Counters* counters_ = nullptr;
  uint64_t* share_ = nullptr;  // Where the other processes see `held_`. Null without a slot.
  int slot_descriptor_ = -1;   // Only where a mapping cannot keep the slot's lock.
};

// The limiter is a set of C entry points, so its state has nowhere else to live.
constinit pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
constinit Account account;

struct Locked {
  Locked() {
    LibraryPath();
    pthread_mutex_lock(&mutex);
  }
  ~Locked() { pthread_mutex_unlock(&mutex); }
};

bool Account::Attach() {
  if (!opened_) Open();
  RegainSlot();
  return limit_ != 0;
}

void Account::RegainSlot() {
  if (slot_descriptor_ < 0 || lseek(slot_descriptor_, 0, SEEK_CUR) == kOurOffset) return;
  slot_descriptor_ = -1;
  share_ = nullptr;
  TakeSlot();
}

void Account::StartAfresh() {
  table.Clear();
  mappings.Clear();
  held_ = 0;
  share_ = nullptr;
  if (slot_descriptor_ >= 0) close(slot_descriptor_);
  slot_descriptor_ = -1;
  if (counts_apart_) UseSlot(0);
}

void Account::Open() {
  opened_ = true;
  pthread_atfork(
      [] {
        pthread_mutex_lock(&mutex);
        account.RegainSlot();
      },
      [] { pthread_mutex_unlock(&mutex); },
      [] {
        account.StartAfresh();
        pthread_mutex_unlock(&mutex);
      });
  limit_ = ReadLimit();
  counters_ = File(kCountersFile, O_RDWR).Map();
  if (limit_ == 0 || counters_ == nullptr) return CountApart();
  Raise(counters_->attached, kAttached);
}

void Account::TakeSlot() {
  const File file(kCountersFile, O_RDWR);
  for (uint32_t slot = 0; slot < kMaxProcesses; ++slot) {
    if (file.Lock(slot)) return KeepLocks(file) ? UseSlot(slot) : CountApart();
    if (errno != EAGAIN && errno != EACCES) return CountApart();
  }
}

// No child inherits the mapping or the descriptor, so the locks end with this process alone. A
// mapping is better, since a program may close or reuse any descriptor.
bool Account::KeepLocks(const File& file) {
  if (file.MappingKeepsLocks()) {
    Counters* mapping = file.Map();
    return mapping != nullptr && madvise(mapping, sizeof(Counters), MADV_DONTFORK) == 0;
  }
  if (lseek(file.get(), kOurOffset, SEEK_SET) != kOurOffset) return false;
  slot_descriptor_ = fcntl(file.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  return slot_descriptor_ >= 0;
}

void Account::UseSlot(uint32_t slot) {
  share_ = &counters_->held[slot];
  Shared(*share_).store(held_);
  Raise(counters_->slots_in_use, slot + 1);
}

// As after a chroot, or on a file system without locks.
void Account::CountApart() {
  static constinit Counters own_counters = {};
  dprintf(STDERR_FILENO,
          "accelslice: cannot use the file \"%s\" beside %s, so device memory is %s\n",
          limit_ == 0 ? kLimitFile : kCountersFile, LibraryPath(),
          limit_ == 0 ? "not capped" : "capped for this process and not for its container");
  if (counters_ != nullptr) Raise(counters_->attached, kCountedApart);
  counts_apart_ = true;
  counters_ = &own_counters;
  UseSlot(0);
}

bool Account::Reserve(uint64_t bytes) {
  if (share_ == nullptr) TakeSlot();
  if (bytes <= limit_ && share_ != nullptr) {
    if (TryReserve(bytes)) return true;
    // The total may have included the dead, or another process's attempt that also failed.
    const File turn(kCountersFile, O_RDWR);
    turn.Lock(kLastAttemptByte, F_OFD_SETLKW);
    ReclaimFromTheDead();
    if (TryReserve(bytes)) return true;
  }
  Shared(counters_->refused).fetch_add(1);
  return false;
}

// Adds first and checks afterwards, so of two processes that race, at least one sees the other.
bool Account::TryReserve(uint64_t bytes) {
  if (Total() + bytes > limit_) return false;
  Shared(*share_).store(held_ += bytes);
  const uint64_t total = Total();
  if (total > limit_) {
    Unreserve(bytes);
    return false;
  }
  if (total > Shared(counters_->peak).load() && total != held_) {
    // A peak must not count what the dead have left.
    ReclaimFromTheDead();
    Raise(counters_->peak, Total() < total ? Total() : total);
  } else {
    Raise(counters_->peak, total);
  }
  return true;
}

void Account::Unreserve(uint64_t bytes) {
  RegainSlot();
  held_ = held_ > bytes ? held_ - bytes : 0;
  if (share_ != nullptr) Shared(*share_).store(held_, std::memory_order_release);
}

uint64_t Account::Free() {
  ReclaimFromTheDead();
  const uint64_t total = Total();
  return total < limit_ ? limit_ - total : 0;
}

uint64_t Account::SlotsInUse() const {
  const uint64_t slots = Shared(counters_->slots_in_use).load();
  return slots < kMaxProcesses ? slots : kMaxProcesses;
}

uint64_t Account::Total() const {
  uint64_t total = 0;
  for (uint64_t slot = SlotsInUse(); slot-- > 0;) total += Shared(counters_->held[slot]).load();
  return total;
}

void Account::ReclaimFromTheDead() {
  if (counts_apart_) return;
  const File file(kCountersFile, O_RDWR);
  for (auto slot = static_cast<off_t>(SlotsInUse()); slot-- > 0;) {
    uint64_t& held = counters_->held[slot];
    if (Shared(held).load() != 0 && file.Lock(slot)) Shared(held).store(0);
  }
}

Allocation DropReference(uintptr_t key) {
  Allocation* allocation = account.table.Get(key);
  return allocation == nullptr || --allocation->references > 0 ? Allocation()
                                                               : account.table.Take(key);
}

}  // namespace

bool Reserve(uint64_t bytes) {
  const Locked locked;
  return !account.Attach() || account.Reserve(bytes);
}

void Unreserve(uint64_t bytes) {
  if (bytes == 0) return;
  const Locked locked;
  account.Unreserve(bytes);
}

void Remember(uintptr_t key, Allocation allocation) {
  if (allocation.bytes == 0) return;
  const Locked locked;
  // An address that comes again was freed by a route that we do not see.
  if (const uint64_t freed = account.table.Take(key).bytes; freed != 0) account.Unreserve(freed);
  if (!account.table.Put(key, {allocation.bytes, allocation.owner}))
    account.Unreserve(allocation.bytes);
}

void Retain(uintptr_t key) {
  const Locked locked;
  if (Allocation* allocation = account.table.Get(key)) ++allocation->references;
}

Allocation Forget(uintptr_t key) {
  const Locked locked;
  return DropReference(key);
}

uint64_t ForgetAllOf(uintptr_t owner) {
  const Locked locked;
  return account.table.TakeAllOf(owner);
}

void RememberMapping(uintptr_t address, uint64_t size, uintptr_t handle) {
  const Locked locked;
  if (account.mappings.Get(address) != nullptr || !account.mappings.Put(address, {size, handle}))
    return;
  if (Allocation* allocation = account.table.Get(handle)) ++allocation->references;
}

uint64_t ForgetMappings(uintptr_t address, uint64_t size) {
  const Locked locked;
  uint64_t untied = 0;
  while (const Allocation* next = account.mappings.Get(address)) {
    if (next->bytes > size) break;
    const Allocation mapping = account.mappings.Take(address);
    untied += DropReference(mapping.owner).bytes;
    address += mapping.bytes;
    size -= mapping.bytes;
  }
  return untied;
}

void ReleaseAll() {
  const Locked locked;
  account.table.Clear();
  account.Unreserve(UINT64_MAX);
}

uint64_t CapTotal(uint64_t bytes) {
  const Locked locked;
  return account.Attach() && account.limit() < bytes ? account.limit() : bytes;
}

uint64_t CapFree(uint64_t bytes) {
  const Locked locked;
  const uint64_t free = account.Attach() ? account.Free() : bytes;
  return free < bytes ? free : bytes;
}

}  // namespace accelslice::limiter
