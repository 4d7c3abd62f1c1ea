// A CUDA pool with a release threshold keeps freed memory for its next allocation, so that memory
// stays in the account of the pool's device. Thread-safe.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <span>

#include "backends/limiter/account.h"
#include "backends/limiter/hooks.h"

namespace accelslice::limiter {

inline constinit RuntimeCall<void*, int, uint64_t*> get_pool_attribute{"cuMemPoolGetAttribute"};
inline constinit RuntimeCall<void*, size_t> trim_pool{"cuMemPoolTrimTo"};
inline constinit RuntimeCall<int*> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};

class KeepingPools {
 public:
  static KeepingPools& On(Device device) { return Everywhere()[device]; }

  void Add(void* pool) {
    Remove(pool);
    pthread_mutex_lock(&mutex_);
    if (count_ < kCapacity) pools_[count_++] = pool;
    pthread_mutex_unlock(&mutex_);
  }

  void Remove(void* pool) {
    pthread_mutex_lock(&mutex_);
    for (int i = 0; i < count_; ++i) {
      if (pools_[i] == pool) pools_[i] = pools_[--count_];
    }
    pthread_mutex_unlock(&mutex_);
  }

  // Takes over reserved bytes that have gone back to a pool.
  void Keep(uint64_t bytes) {
    if (count_ == 0) return Unreserve(device(), bytes);
    kept_ += bytes;
  }

  // Hands out up to that many, still reserved.
  uint64_t Reuse(uint64_t bytes) {
    uint64_t kept = kept_.load();
    while (kept != 0 && !kept_.compare_exchange_weak(kept, kept > bytes ? kept - bytes : 0)) {
    }
    return kept < bytes ? kept : bytes;
  }

  // The driver too empties a process's pools before it lets an allocation fail.
  void MakeRoomFor(uint64_t bytes) {
    if (kept_ != 0 && CapFree(device(), bytes) < bytes) GiveBackReleased(/*trim=*/true);
  }

  // Asks the pools what they still keep, and gives the rest back to the account.
  void GiveBackReleased(bool trim = false) {
    constexpr int kReservedNow = 5;
    constexpr int kUsedNow = 7;
    constexpr int kRelaxed = 2;
    const uint64_t kept = kept_.load();
    if (kept == 0) return;
    // In any other mode, these calls would ruin a graph that is being captured.
    int mode = kRelaxed;
    exchange_capture_mode(&mode);
    uint64_t idle = 0;
    pthread_mutex_lock(&mutex_);
    for (void* pool : std::span(pools_, count_)) {
      if (trim) trim_pool(pool, 0);
      uint64_t reserved = 0;
      uint64_t used = 0;
      get_pool_attribute(pool, kReservedNow, &reserved);
      get_pool_attribute(pool, kUsedNow, &used);
      if (reserved > used) idle += reserved - used;
    }
    pthread_mutex_unlock(&mutex_);
    exchange_capture_mode(&mode);
    if (idle < kept) Unreserve(device(), Reuse(kept - idle));
  }

 private:
  static constexpr int kCapacity = 64;  // What further pools keep stops counting at a query.

  static KeepingPools* Everywhere() {
    static constinit KeepingPools by_device[kDeviceValues];
    return by_device;
  }
  Device device() const { return static_cast<Device>(this - Everywhere()); }

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  void* pools_[kCapacity] = {};
  std::atomic<int> count_;
  std::atomic<uint64_t> kept_;
};

}  // namespace accelslice::limiter
