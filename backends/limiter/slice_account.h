// This process's side of one slice's account, which it shares with every process that uses the
// slice. Not thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hal/limiter.h"

namespace accelslice::limiter {

// The first call takes the loader's lock, so it must not come while one of ours is held.
const char* LibraryPath();

// Reads a file beside the library into `text`, which ends with a zero, also on failure.
void ReadBesideLibrary(const char* name, char* text, size_t size);

class SliceAccount {
 public:
  // `index` counts the container's caps. A `limit` of zero is one that could not be read.
  void Open(uint32_t index, uint64_t limit);
  // Takes another slot if the program has closed the descriptor that held this one.
  void RegainSlot();
  // A child has none of its parent's device memory, nor its locks.
  void StartAfresh();

  // All or nothing.
  bool Reserve(uint64_t bytes);
  // Gives back as many of them as this process holds, and returns that amount.
  uint64_t Unreserve(uint64_t bytes);
  void CountRefusal();
  uint64_t Free();
  uint64_t limit() const { return limit_; }

 private:
  void TakeSlot();
  void UseSlot(uint32_t slot);
  void CountApart();
  bool TryReserve(uint64_t bytes);
  uint64_t SlotsInUse() const;
  uint64_t Total() const;
  void ReclaimFromTheDead();

  uint32_t index_ = 0;
  char file_name_[24] = {};
  bool counts_apart_ = false;
  uint64_t limit_ = 0;
  uint64_t held_ = 0;
  Counters* counters_ = nullptr;
  uint64_t* share_ = nullptr;  // Where the other processes see `held_`. Null without a slot.
  int slot_descriptor_ = -1;   // Only where a mapping cannot keep the slot's lock.
};

}  // namespace accelslice::limiter
