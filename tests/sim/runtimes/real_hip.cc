// Prints what Debian's real HIP runtime answers, which on a host without a card is mostly errors.

#include <dlfcn.h>

#include <iostream>

#include "tests/sim/runtimes/rocm.h"

int main() {
  void* address = nullptr;
  size_t free = 0;
  size_t total = 0;
  std::cout << "hipMalloc " << rocm::hipMalloc(&address, 1024) << "\n"
            << "hipFree " << rocm::hipFree(address) << "\n"
            << "hipMemGetInfo " << rocm::hipMemGetInfo(&free, &total) << "\n"
            << "hipDeviceTotalMem " << rocm::hipDeviceTotalMem(&total, 0) << "\n"
            << "has hipGetProcAddress " << (dlsym(RTLD_DEFAULT, "hipGetProcAddress") != nullptr)
            << "\n";
}
