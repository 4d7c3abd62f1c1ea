#include "backends/limiter/slice_account.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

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

  // No child inherits the mapping or the descriptor, so the locks end with this process alone. A
  // mapping is better, since a program may close or reuse any descriptor.
  bool KeepLocks(int& kept_descriptor) const {
    if (MappingKeepsLocks()) {
      Counters* mapping = Map();
      return mapping != nullptr && madvise(mapping, sizeof(Counters), MADV_DONTFORK) == 0;
    }
    if (lseek(descriptor_, kOurOffset, SEEK_SET) != kOurOffset) return false;
    kept_descriptor = fcntl(descriptor_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return kept_descriptor >= 0;
  }

 private:
  int descriptor_;
};

}  // namespace

const char* LibraryPath() {
  static constinit std::atomic<const char*> path;
  if (Dl_info self; path.load() == nullptr) {
    path = dladdr(reinterpret_cast<void*>(&LibraryPath), &self) != 0 ? self.dli_fname : "";
  }
  return path.load();
}

void ReadBesideLibrary(const char* name, char* text, size_t size) {
  const ssize_t length = read(File(name, O_RDONLY).get(), text, size - 1);
  text[length > 0 ? length : 0] = '\0';
}

void SliceAccount::Open(uint32_t index, uint64_t limit) {
  index_ = index;
  limit_ = limit;
  snprintf(file_name_, sizeof file_name_, index == 0 ? "%s" : "%s-%u", kCountersFile, index);
  counters_ = File(file_name_, O_RDWR).Map();
  if (limit_ == 0 || counters_ == nullptr) return CountApart();
  Raise(counters_->attached, kAttached);
}

void SliceAccount::RegainSlot() {
  if (slot_descriptor_ < 0 || lseek(slot_descriptor_, 0, SEEK_CUR) == kOurOffset) return;
  slot_descriptor_ = -1;
  share_ = nullptr;
  TakeSlot();
}

void SliceAccount::StartAfresh() {
  held_ = 0;
  share_ = nullptr;
  if (slot_descriptor_ >= 0) close(slot_descriptor_);
  slot_descriptor_ = -1;
  if (counts_apart_) UseSlot(0);
}

void SliceAccount::TakeSlot() {
  const File file(file_name_, O_RDWR);
  for (uint32_t slot = 0; slot < kMaxProcesses; ++slot) {
    if (file.Lock(slot)) return file.KeepLocks(slot_descriptor_) ? UseSlot(slot) : CountApart();
    if (errno != EAGAIN && errno != EACCES) return CountApart();
  }
}

void SliceAccount::UseSlot(uint32_t slot) {
  share_ = &counters_->held[slot];
  Shared(*share_).store(held_);
  Raise(counters_->slots_in_use, slot + 1);
}

// As after a chroot, or on a file system without locks.
void SliceAccount::CountApart() {
  static constinit Counters own_counters[kMaxShares] = {};
  dprintf(STDERR_FILENO,
          "accelslice: cannot use the file \"%s\" beside %s, so device memory is %s\n",
          limit_ == 0 ? kLimitFile : file_name_, LibraryPath(),
          limit_ == 0 ? "not capped" : "capped for this process and not for its container");
  if (counters_ != nullptr) Raise(counters_->attached, kCountedApart);
  counts_apart_ = true;
  counters_ = &own_counters[index_];
  UseSlot(0);
}

bool SliceAccount::Reserve(uint64_t bytes) {
  RegainSlot();
  if (share_ == nullptr) TakeSlot();
  if (bytes > limit_ || share_ == nullptr) return false;
  if (TryReserve(bytes)) return true;
  // The total may have included the dead, or another process's attempt that also failed.
  const File turn(file_name_, O_RDWR);
  turn.Lock(kLastAttemptByte, F_OFD_SETLKW);
  ReclaimFromTheDead();
  return TryReserve(bytes);
}

void SliceAccount::CountRefusal() { Shared(counters_->refused).fetch_add(1); }

// Adds first and checks afterwards, so of two processes that race, at least one sees the other.
bool SliceAccount::TryReserve(uint64_t bytes) {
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

uint64_t SliceAccount::Unreserve(uint64_t bytes) {
  RegainSlot();
  if (bytes > held_) bytes = held_;
  held_ -= bytes;
  if (share_ != nullptr) Shared(*share_).store(held_, std::memory_order_release);
  return bytes;
}

uint64_t SliceAccount::Free() {
  RegainSlot();
  ReclaimFromTheDead();
  const uint64_t total = Total();
  return total < limit_ ? limit_ - total : 0;
}

uint64_t SliceAccount::SlotsInUse() const {
  const uint64_t slots = Shared(counters_->slots_in_use).load();
  return slots < kMaxProcesses ? slots : kMaxProcesses;
}

uint64_t SliceAccount::Total() const {
  uint64_t total = 0;
  for (uint64_t slot = SlotsInUse(); slot-- > 0;) total += Shared(counters_->held[slot]).load();
  return total;
}

void SliceAccount::ReclaimFromTheDead() {
  if (counts_apart_) return;
  const File file(file_name_, O_RDWR);
  for (auto slot = static_cast<off_t>(SlotsInUse()); slot-- > 0;) {
    uint64_t& held = counters_->held[slot];
    if (Shared(held).load() != 0 && file.Lock(slot)) Shared(held).store(0);
  }
}

}  // namespace accelslice::limiter
