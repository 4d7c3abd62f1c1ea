#include "backends/limiter/account.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "backends/limiter/allocation_table.h"
#include "backends/limiter/counters.h"
#include "backends/limiter/old_glibc.h"

namespace accelslice::limiter {
namespace {

// The byte whose lock lets one process at a time make a last attempt.
constexpr off_t kLastAttemptByte = kMaxProcesses;

std::atomic_ref<uint64_t> Shared(uint64_t& word) { return std::atomic_ref(word); }

void Raise(uint64_t& word, uint64_t value) {
  uint64_t seen = Shared(word).load();
  while (seen < value && !Shared(word).compare_exchange_weak(seen, value)) {
  }
}

int OpenBesideLibrary(const char* name, int flags) {
  Dl_info self;
  if (dladdr(reinterpret_cast<void*>(&OpenBesideLibrary), &self) == 0) return -1;
  const char* slash = strrchr(self.dli_fname, '/');
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%.*s%s",
           slash != nullptr ? static_cast<int>(slash + 1 - self.dli_fname) : 0, self.dli_fname,
           name);
  return open(path, flags | O_CLOEXEC);
}

// Zero if there is none.
uint64_t ReadLimit() {
  const int file = OpenBesideLibrary(kLimitFile, O_RDONLY);
  if (file < 0) return 0;
  char text[19] = {};
  const ssize_t length = read(file, text, sizeof text - 1);
  close(file);
  uint64_t limit = 0;
  for (ssize_t i = 0; i < length && text[i] >= '0' && text[i] <= '9'; ++i)
    limit = 10 * limit + (text[i] - '0');
  return limit;
}

// This process's side of the account. Not thread-safe.
class Account {
 public:
  // Whether there is a cap to enforce.
  bool Attach();
  // A child has none of its parent's device memory, nor its locks.
  void StartAfresh() {
    table.Clear();
    share_ = nullptr;
  }

  bool Reserve(uint64_t bytes);
  void Unreserve(uint64_t bytes);
  uint64_t Free();
  uint64_t limit() const { return limit_; }

  AllocationTable table;

 private:
  void Open();
  bool Lock(int command, int type, off_t byte) const;
  bool TakeSlot();
  bool TryReserve(uint64_t bytes);
  uint64_t SlotsInUse() const;
  uint64_t Total() const;
  void ReclaimFromTheDead();

  bool opened_ = false;
  uint64_t limit_ = 0;
  int file_ = -1;
  Counters* counters_ = nullptr;
  uint64_t* share_ = nullptr;
};

// The limiter is a set of C entry points, so its state has nowhere else to live.
constinit pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
constinit Account account;

struct Locked {
  Locked() { pthread_mutex_lock(&mutex); }
  ~Locked() { pthread_mutex_unlock(&mutex); }
};

bool Account::Attach() {
  if (!opened_) Open();
  return counters_ != nullptr;
}

void Account::Open() {
  opened_ = true;
  pthread_atfork([] { pthread_mutex_lock(&mutex); }, [] { pthread_mutex_unlock(&mutex); },
                 [] {
                   account.StartAfresh();
                   pthread_mutex_unlock(&mutex);
                 });
  limit_ = ReadLimit();
  if (limit_ == 0) return;
  file_ = OpenBesideLibrary(kCountersFile, O_RDWR);
  if (file_ < 0 || lseek(file_, 0, SEEK_END) < static_cast<off_t>(sizeof(Counters))) return;
  void* mapped = mmap(nullptr, sizeof(Counters), PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0);
  if (mapped == MAP_FAILED) return;
  counters_ = static_cast<Counters*>(mapped);
  Shared(counters_->attached).store(1);
}

bool Account::Lock(int command, int type, off_t byte) const {
  struct flock range = {};
  range.l_type = static_cast<int16_t>(type);
  range.l_start = byte;
  range.l_len = 1;
  return TEMP_FAILURE_RETRY(fcntl(file_, command, &range)) == 0;
}

bool Account::TakeSlot() {
  for (uint32_t slot = 0; share_ == nullptr && slot < kMaxProcesses; ++slot) {
    if (!Lock(F_SETLK, F_WRLCK, slot)) continue;
    share_ = &counters_->held[slot];
    Shared(*share_).store(0);
    Raise(counters_->slots_in_use, slot + 1);
  }
  return share_ != nullptr;
}

bool Account::Reserve(uint64_t bytes) {
  if (bytes <= limit_ && TakeSlot()) {
    if (TryReserve(bytes)) return true;
    // The total may have included the dead, or another process's attempt that also failed.
    Lock(F_SETLKW, F_WRLCK, kLastAttemptByte);
    ReclaimFromTheDead();
    const bool reserved = TryReserve(bytes);
    Lock(F_SETLK, F_UNLCK, kLastAttemptByte);
    if (reserved) return true;
  }
  Shared(counters_->refused).fetch_add(1);
  return false;
}

// Adds first and checks afterwards, so of two processes that race, at least one sees the other.
bool Account::TryReserve(uint64_t bytes) {
  if (Total() + bytes > limit_) return false;
  Shared(*share_).fetch_add(bytes);
  const uint64_t total = Total();
  if (total > limit_) {
    Unreserve(bytes);
    return false;
  }
  if (total > Shared(counters_->peak).load() && total != Shared(*share_).load()) {
    // A peak must not count what the dead have left.
    ReclaimFromTheDead();
    Raise(counters_->peak, Total() < total ? Total() : total);
  } else {
    Raise(counters_->peak, total);
  }
  return true;
}

void Account::Unreserve(uint64_t bytes) {
  if (share_ == nullptr) return;
  const uint64_t held = Shared(*share_).load();
  Shared(*share_).store(held > bytes ? held - bytes : 0, std::memory_order_release);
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
  for (auto slot = static_cast<off_t>(SlotsInUse()); slot-- > 0;) {
    uint64_t& held = counters_->held[slot];
    if (&held == share_ || Shared(held).load() == 0 || !Lock(F_SETLK, F_WRLCK, slot)) continue;
    Shared(held).store(0);
    Lock(F_SETLK, F_UNLCK, slot);
  }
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

void Remember(uintptr_t key, uint64_t bytes) {
  if (bytes == 0) return;
  const Locked locked;
  // An address that comes again was freed by a route that we do not see.
  account.Unreserve(account.table.Take(key));
  if (!account.table.Put(key, bytes)) account.Unreserve(bytes);
}

uint64_t Forget(uintptr_t key) {
  const Locked locked;
  return account.table.Take(key);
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
