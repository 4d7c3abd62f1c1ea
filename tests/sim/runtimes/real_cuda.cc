// Uses NVIDIA's real libraries, which answer with errors on a host without a card.
//   real_cuda driver    prints what the driver and NVML answer by each route
//   real_cuda RUNTIME   prints cudaMalloc's status, then the driver's functions whose addresses the
//                       runtime holds. RUNTIME is a library's name, or "static".

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>
#include <nvml.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <iostream>
#include <set>
#include <span>
#include <string>

extern "C" int cudaMalloc(void** result, size_t bytes);

namespace {

constexpr int kSkipped = 77;

template <typename Function>
Function* Find(const char* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen(library, RTLD_NOW), name));
}

void AskDriver() {
  const auto get = Find<decltype(cuGetProcAddress_v2)>("libcuda.so.1", "cuGetProcAddress_v2");
  void* by_name = nullptr;
  get("cuMemAlloc", &by_name, 12000, 0, nullptr);
  for (const auto allocate : {reinterpret_cast<decltype(&cuMemAlloc_v2)>(by_name),
                              Find<decltype(cuMemAlloc_v2)>("libcuda.so.1", "cuMemAlloc_v2")}) {
    CUdeviceptr address = 0;
    std::cout << "small " << allocate(&address, 1) << " large " << allocate(&address, 1 << 30)
              << "\n";
  }
  CUdriverProcAddressQueryResult detail = CU_GET_PROC_ADDRESS_SUCCESS;
  std::cout << "unknown " << get("cuNothing", &by_name, 12000, 0, &detail) << " "
            << (by_name != nullptr) << " " << detail << "\n";
  nvmlMemory_v2_t memory = {nvmlMemory_v2};
  std::cout << "nvml "
            << Find<decltype(nvmlDeviceGetMemoryInfo_v2)>(
                   "libnvidia-ml.so.1", "nvmlDeviceGetMemoryInfo_v2")(nullptr, &memory)
            << "\n";
}

// Reads each word that the object at `base` can write.
int PrintDriverFunctions(dl_phdr_info* object, size_t /*size*/, void* base) {
  if (object->dlpi_addr != reinterpret_cast<uintptr_t>(base)) return 0;
  std::set<std::string> names;
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    auto* const words = reinterpret_cast<void**>((object->dlpi_addr + segment.p_vaddr) & ~7UL);
    for (void* word : std::span(words, segment.p_memsz / sizeof(void*))) {
      Dl_info symbol;
      if (dladdr(word, &symbol) != 0 && symbol.dli_sname != nullptr && symbol.dli_saddr == word &&
          std::string(symbol.dli_fname).ends_with("/libcuda.so.1")) {
        names.insert(symbol.dli_sname);
      }
    }
  }
  for (const std::string& name : names) std::cout << name << "\n";
  return 1;
}

void AskRuntime(const std::string& library) {
  dlopen("libcuda.so.1", RTLD_NOW);  // Or a runtime that fails would unload it.
  const auto allocate =
      library == "static" ? cudaMalloc : Find<decltype(cudaMalloc)>(library.c_str(), "cudaMalloc");
  void* address = nullptr;
  std::cout << "status " << allocate(&address, 1) << "\n";
  Dl_info runtime;
  dladdr(reinterpret_cast<void*>(allocate), &runtime);
  dl_iterate_phdr(PrintDriverFunctions, runtime.dli_fbase);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  // As root, the driver makes device nodes.
  if (geteuid() == 0 && (unshare(CLONE_NEWNS) != 0 ||
                         mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
                         mount("none", "/dev", "tmpfs", 0, nullptr) != 0)) {
    return kSkipped;
  }
  const std::string subject = argv[1];
  subject == "driver" ? AskDriver() : AskRuntime(subject);
}
