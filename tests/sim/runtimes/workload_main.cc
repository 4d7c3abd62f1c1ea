// Built twice: linked to the workload and its runtimes, and loading them as Python loads a wheel's.

#include <dlfcn.h>

#include "tests/sim/runtimes/workload.h"

int main(int argc, char** argv) {
#ifdef WHEEL
  // Until the wheel is loaded, no runtime may seem to be there.
  for (const char* name : {"hipMalloc", "cuGetProcAddress_v2"}) {
    if (dlsym(RTLD_DEFAULT, name) != nullptr || dlerror() == nullptr) return 3;
  }
  void* wheel = dlopen("libworkload.so", RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<decltype(&RunWorkload)>(dlsym(wheel, "RunWorkload"))(argc, argv);
#else
  return RunWorkload(argc, argv);
#endif
}
