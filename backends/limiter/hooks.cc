#include "backends/limiter/hooks.h"

#include <dlfcn.h>
#include <link.h>

#include <climits>
#include <cstdio>
#include <cstring>

namespace accelslice::limiter {
namespace {

using Dlsym = void* (*)(void*, const char*);

// Every copy of a runtime has one of these in its file's name, also one that a wheel has renamed.
constexpr const char* kRuntimes[] = {"libamdhip64", "libcuda.so", "libhsa-runtime64",
                                     "libnvidia-ml", "libze_loader"};

Dlsym RealDlsym() {
  static constinit std::atomic<void*> real;
  if (real.load() == nullptr) real = dlvsym(RTLD_NEXT, "dlsym", LIMITER_DL_VERSION);
  return reinterpret_cast<Dlsym>(real.load());
}

const Hook* FindHook(const char* name) {
  if (name == nullptr) return nullptr;
  const std::span<const Hook> tables[] = {CudaHooks(), HipHooks(), HsaHooks(), LevelZeroHooks(),
                                          NvmlHooks()};
  for (const std::span<const Hook> table : tables) {
    // This runs for every dlsym of every process, and a runtime's names all start alike.
    if (strncmp(table[0].name, name, 2) != 0) continue;
    for (const Hook& hook : table) {
      if (strcmp(hook.name, name) == 0) return &hook;
    }
  }
  return nullptr;
}

bool IsOurs(void* address) {
  Dl_info ours;
  Dl_info theirs;
  return dladdr(reinterpret_cast<void*>(&IsOurs), &ours) != 0 && dladdr(address, &theirs) != 0 &&
         ours.dli_fbase == theirs.dli_fbase;
}

// One of the runtimes that are loaded. Its name is copied out, because dlopen must not be called
// from within dl_iterate_phdr.
struct LoadedRuntime {
  bool Find(int position) {
    to_skip = position;
    return dl_iterate_phdr(Visit, this) != 0;
  }

  static int Visit(dl_phdr_info* object, size_t /*size*/, void* self) {
    auto& runtime = *static_cast<LoadedRuntime*>(self);
    for (const char* stem : kRuntimes) {
      if (strstr(object->dlpi_name, stem) == nullptr || runtime.to_skip-- > 0) continue;
      snprintf(runtime.path, sizeof runtime.path, "%s", object->dlpi_name);
      return 1;
    }
    return 0;
  }

  int to_skip;
  char path[PATH_MAX];
};

// dlsym, for a name that has a hook.
void* LookUp(void* handle, const char* name) {
  void* found = RealDlsym()(handle, name);
  // Our own export must not make a runtime seem present.
  if (found != nullptr && IsOurs(found)) found = FindReal(name);
  return Wrap(name, found);
}

[[gnu::used]] Dlsym Route(void* handle, const char* name) asm("limiter_route");
Dlsym Route(void* handle, const char* name) {
  // RTLD_NEXT is how another preloaded library finds what it wraps, and is relative to that
  // library.
  return handle != RTLD_NEXT && FindHook(name) != nullptr ? LookUp : RealDlsym();
}

}  // namespace

void* Wrap(const char* name, void* real) {
  const Hook* hook = FindHook(name);
  return hook != nullptr && real != nullptr ? hook->wrap(real) : real;
}

void* FindReal(const char* name) {
  if (void* next = RealDlsym()(RTLD_NEXT, name)) return next;
  LoadedRuntime runtime;
  for (int position = 0; runtime.Find(position); ++position) {
    void* handle = dlopen(runtime.path, RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    // The handle stays open, so that the address stays good.
    if (void* found = RealDlsym()(handle, name)) return found;
    dlclose(handle);
  }
  // Leaves dlerror() with the cause.
  return RealDlsym()(RTLD_NEXT, name);
}

}  // namespace accelslice::limiter

// glibc takes the scope of a look-up from dlsym's return address, so ours must jump to it, with the
// caller's address still in place.
#if defined(__x86_64__)
LIMITER_EXPORT("dlsym",
               "endbr64; push %rdi; push %rsi; push %rax; call limiter_route; "
               "pop %rsi; pop %rsi; pop %rdi; jmp *%rax");
#else
LIMITER_EXPORT("dlsym",
               "hint 34; stp x29, x30, [sp, #-32]!; stp x0, x1, [sp, #16]; bl limiter_route; "
               "mov x16, x0; ldp x0, x1, [sp, #16]; ldp x29, x30, [sp], #32; br x16");
#endif
