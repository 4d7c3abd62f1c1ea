// Live allocations, by address or handle. An open-addressing table, since the limiter has no C++
// library. Not thread-safe.
#pragma once

#include <cstdint>
#include <cstdlib>

namespace accelslice::limiter {

struct Allocation {
  uint64_t bytes = 0;
  uintptr_t owner = 0;  // What it came from, such as a context.
  uint32_t device = 0;
  uint32_t references = 1;
};

class AllocationTable {
 public:
  // `key` is not zero, and not in the table. False if there is no memory to grow.
  bool Put(uintptr_t key, Allocation allocation) {
    if (4 * (count_ + 1) > 3 * capacity_ && !Grow()) return false;
    entries_[Find(key)] = {key, allocation};
    ++count_;
    return true;
  }

  // Null if the key is absent.
  Allocation* Get(uintptr_t key) {
    if (count_ == 0) return nullptr;
    Entry& entry = entries_[Find(key)];
    return entry.key == 0 ? nullptr : &entry.allocation;
  }

  // Removes the key. The result has no bytes if it is absent.
  Allocation Take(uintptr_t key) {
    if (count_ == 0) return {};
    size_t hole = Find(key);
    if (entries_[hole].key == 0) return {};
    const Allocation taken = entries_[hole].allocation;
    // Close the gap, or later entries of the same run could not be found.
    for (size_t next = After(hole); entries_[next].key != 0; next = After(next)) {
      if (Distance(Home(entries_[next].key), next) < Distance(hole, next)) continue;
      entries_[hole] = entries_[next];
      hole = next;
    }
    entries_[hole] = {};
    --count_;
    return taken;
  }

  // Removes all that `matches`, and passes each to `take`.
  template <typename Matches, typename Taker>
  void TakeAll(Matches matches, Taker take) {
    for (size_t i = 0; i < capacity_; ++i) {
      while (entries_[i].key != 0 && matches(entries_[i].allocation)) take(Take(entries_[i].key));
    }
  }

  void Clear() {
    free(entries_);
    *this = {};
  }

 private:
  struct Entry {
    uintptr_t key;
    Allocation allocation;
  };

  size_t Home(uintptr_t key) const {
    return (key * 0x9e3779b97f4a7c15) >> __builtin_clzll(capacity_ - 1);
  }
  size_t After(size_t index) const { return (index + 1) & (capacity_ - 1); }
  size_t Distance(size_t from, size_t to) const { return (to - from) & (capacity_ - 1); }

  // Where the key is, or else where it would go.
  size_t Find(uintptr_t key) const {
    size_t index = Home(key);
    while (entries_[index].key != 0 && entries_[index].key != key) index = After(index);
    return index;
  }

  bool Grow() {
    AllocationTable larger;
    larger.capacity_ = capacity_ == 0 ? 1024 : 2 * capacity_;
    larger.entries_ = static_cast<Entry*>(calloc(larger.capacity_, sizeof(Entry)));
    if (larger.entries_ == nullptr) return false;
    for (size_t i = 0; i < capacity_; ++i) {
      if (entries_[i].key != 0) larger.Put(entries_[i].key, entries_[i].allocation);
    }
    Clear();
    *this = larger;
    return true;
  }

  Entry* entries_ = nullptr;
  size_t capacity_ = 0;  // A power of two.
  size_t count_ = 0;
};

}  // namespace accelslice::limiter
