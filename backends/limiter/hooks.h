// Puts a handler in front of a runtime's function, by whichever route a program reaches it: a
// linked call lands on our exported symbol, and an address that was looked up is swapped for one of
// ours.
#pragma once

#include <atomic>
#include <span>

namespace accelslice::limiter {

struct Hook {
  const char* name;
  // An address that calls the handler on `real`. A process can hold a few copies of a runtime, or a
  // loader and its drivers; beyond that, this returns `real` itself.
  void* (*wrap)(void* real);
};

// Each runtime's table.
std::span<const Hook> CudaHooks();
std::span<const Hook> HipHooks();
std::span<const Hook> HsaHooks();
std::span<const Hook> LevelZeroHooks();
std::span<const Hook> NvmlHooks();

// `real`, wrapped if a hook has that name.
void* Wrap(const char* name, void* real);

// The runtime's own function, also from a copy that was loaded with RTLD_LOCAL. Null if none has
// it.
void* FindReal(const char* name);

// A function of the runtime's that the limiter calls for itself. True if it is there and succeeds.
template <typename... Arguments>
struct RuntimeCall {
  bool operator()(Arguments... arguments) {
    if (address.load() == nullptr) address = FindReal(name);
    const auto function = reinterpret_cast<int (*)(Arguments...)>(address.load());
    return function != nullptr && function(arguments...) == 0;
  }

  const char* name;
  std::atomic<void*> address;
};

// `Handler` takes the real function, then that function's arguments. `Name` gives each hook its own
// addresses, and `kMissing` is the runtime's code for "not initialised".
template <typename Name, int kMissing, auto Handler>
class Hooked;

template <typename Name, int kMissing, typename... Arguments,
          int (*Handler)(int (*)(Arguments...), Arguments...)>
class Hooked<Name, kMissing, Handler> {
 public:
  static int Linked(Arguments... arguments) {
    void* real = linked_.load(std::memory_order_acquire);
    if (real == nullptr) linked_ = real = FindReal(Name::kText);
    return real == nullptr ? kMissing : Handler(reinterpret_cast<Function>(real), arguments...);
  }

  static void* Wrap(void* real) {
    constexpr Function kCalls[kCopies] = {Call<0>, Call<1>, Call<2>, Call<3>, Call<4>, Call<5>};
    for (int copy = 0; copy < kCopies; ++copy) {
      void* const call = reinterpret_cast<void*>(kCalls[copy]);
      void* taken = nullptr;
      if (real == call || reals_[copy].compare_exchange_strong(taken, real) || taken == real)
        return call;
    }
    return real;
  }

 private:
  using Function = int (*)(Arguments...);
  static constexpr int kCopies = 6;

  template <int kCopy>
  static int Call(Arguments... arguments) {
    return Handler(reinterpret_cast<Function>(reals_[kCopy].load(std::memory_order_acquire)),
                   arguments...);
  }

  static inline std::atomic<void*> linked_;
  static inline std::atomic<void*> reals_[kCopies];
};

}  // namespace accelslice::limiter

// Exports `name` as a jump through the pointer `target`, which spares spelling out its signature.
#if defined(__x86_64__)
#define LIMITER_JUMP(target) "endbr64; jmp *" target "(%rip)"
#else
#define LIMITER_JUMP(target) \
  "hint 34; adrp x16, " target "; ldr x16, [x16, :lo12:" target "]; br x16"
#endif
#define LIMITER_EXPORT(name, code)                                                        \
  asm(".pushsection .text; .p2align 4; .globl " name "; .type " name ", %function; " name \
      ": " code "; .size " name ", . - " name "; .popsection")

// A runtime's file lists its calls as X(name, handler), and expands that list with each of these.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LIMITER_DEFINE(name, ...)                                                        \
  struct name##_name {                                                                   \
    static constexpr const char* kText = #name;                                          \
  };                                                                                     \
  using name##_hook = Hooked<name##_name, kNotInitialized, __VA_ARGS__>;                 \
  [[gnu::used]] constexpr auto name##_target asm(#name "_target") = name##_hook::Linked; \
  LIMITER_EXPORT(#name, LIMITER_JUMP(#name "_target"));
#define LIMITER_ROW(name, ...) {#name, name##_hook::Wrap},
// NOLINTEND(bugprone-macro-parentheses)
