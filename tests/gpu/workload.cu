// A CUDA program that obeys one line of its input at a time, and answers each with one line.
//
// - fill NAME: allocates that way until it fails or holds 6 GiB; answers the MiB and the status.
// - drain: frees it all.
// - keep: lets the default pool keep what is freed.
// - capture: with a capture under way, asks what is free and allocates; then runs the graph.
// - reset: resets the device.
// - report: answers cudaMemGetInfo's free and total, and the device's total, in MiB.
// - launch: answers the nanoseconds for one launch of an empty kernel, and for one long kernel.

#include <cuda.h>

#include <chrono>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <vector>

namespace {

constexpr size_t kMib = size_t{1} << 20;
constexpr size_t kChunk = 64 * kMib;
constexpr size_t kMost = 6144 * kMib;

void Check(int status, const char* call) {
  if (status == 0) return;
  std::cerr << call << " gave " << status << "\n";
  exit(1);
}
#define CHECK(call) Check(call, #call)

// As PyTorch reaches the driver.
void* DriverFunction(const char* name) {
  void* found = nullptr;
  CHECK(cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault));
  return found;
}
#define DRIVER(name) reinterpret_cast<decltype(&name)>(DriverFunction(#name))

__global__ void Spin(float* result, int rounds) {
  float value = threadIdx.x;
  for (int round = 0; round < rounds; ++round) value = value * 0.5F + 1;
  if (result != nullptr || value < 0) *result = value;  // The second test keeps the loop.
}

// How to free each allocation.
std::vector<std::function<int()>> held;

int Hold(int status, std::function<int()> release) {
  if (status == 0) held.push_back(release);
  return status;
}

int Linear(const std::function<int(void**)>& allocate) {
  void* address = nullptr;
  const int status = allocate(&address);
  return Hold(status, [=] { return cudaFree(address); });
}

int Asynchronous() {
  void* address = nullptr;
  const int status = cudaMallocAsync(&address, kChunk, cudaStreamPerThread);
  return Hold(status, [=] { return cudaFreeAsync(address, cudaStreamPerThread); });
}

int Array() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaArray_t array = nullptr;
  const int status = cudaMallocArray(&array, &format, 4096, 4096);
  return Hold(status, [=] { return cudaFreeArray(array); });
}

// As llama.cpp does, it releases the handle once it is mapped.
int Virtual() {
  CUmemAllocationProp properties = {};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle handle = 0;
  if (const int status = DRIVER(cuMemCreate)(&handle, kChunk, &properties, 0)) return status;
  CUdeviceptr address = 0;
  CHECK(DRIVER(cuMemAddressReserve)(&address, kChunk, 0, 0, 0));
  CHECK(DRIVER(cuMemMap)(address, kChunk, 0, handle, 0));
  CHECK(DRIVER(cuMemRelease)(handle));
  return Hold(0, [=] { return DRIVER(cuMemUnmap)(address, kChunk); });
}

int GraphNode() {
  cudaGraph_t graph = nullptr;
  CHECK(cudaGraphCreate(&graph, 0));
  cudaMemAllocNodeParams memory = {};
  memory.poolProps.allocType = cudaMemAllocationTypePinned;
  memory.poolProps.location.type = cudaMemLocationTypeDevice;
  memory.bytesize = kChunk;
  cudaGraphNode_t node = nullptr;
  if (const int status = cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &memory)) return status;
  cudaGraphExec_t runnable = nullptr;
  CHECK(cudaGraphInstantiate(&runnable, graph));
  CHECK(cudaGraphLaunch(runnable, nullptr));
  return Hold(0, [=] { return cudaFree(memory.dptr); });
}

struct Allocator {
  size_t bytes;
  std::function<int()> allocate;
};

Allocator Malloc(size_t bytes) {
  return {bytes, [=] { return Linear([=](void** out) { return cudaMalloc(out, bytes); }); }};
}

size_t pitch = 0;
const std::map<std::string, Allocator> kAllocators = {
    {"malloc", Malloc(kChunk)},
    {"uneven", Malloc(5 * kMib / 4)},
    {"managed",
     {kChunk, [] { return Linear([](void** out) { return cudaMallocManaged(out, kChunk); }); }}},
    {"pitched",
     {kChunk,
      [] { return Linear([](void** out) { return cudaMallocPitch(out, &pitch, 8000, 8192); }); }}},
    {"array", {kChunk, Array}},
    {"async", {kChunk, Asynchronous}},
    {"virtual", {kChunk, Virtual}},
    {"graph", {kChunk, GraphNode}}};

void Fill(const Allocator& allocator) {
  size_t bytes = 0;
  int status = 0;
  while (bytes < kMost && (status = allocator.allocate()) == 0) bytes += allocator.bytes;
  cudaGetLastError();
  std::cout << bytes / kMib << " " << status;
}

void Report() {
  size_t free = 0;
  size_t total = 0;
  cudaDeviceProp properties;
  CHECK(cudaMemGetInfo(&free, &total));
  CHECK(cudaGetDeviceProperties(&properties, 0));
  std::cout << free / kMib << " " << total / kMib << " " << properties.totalGlobalMem / kMib;
}

void Capture() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  Report();
  float* result = nullptr;
  CHECK(cudaMallocAsync(&result, kChunk, stream));
  Spin<<<1, 1, 0, stream>>>(result, 1);
  CHECK(cudaFreeAsync(result, stream));
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  CHECK(cudaGraphLaunch(runnable, stream));
}

long Nanoseconds(int launches, int blocks, int rounds) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < launches; ++i) Spin<<<blocks, 256>>>(nullptr, rounds);
  CHECK(cudaDeviceSynchronize());
  return (std::chrono::steady_clock::now() - start) / std::chrono::nanoseconds(launches);
}

void KeepFreedMemory() {
  cudaMemPool_t pool = nullptr;
  uint64_t all = UINT64_MAX;
  CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
  CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &all));
}

}  // namespace

int main() {
  for (std::string step; std::cin >> step; std::cout << std::endl) {
    if (const int status = cudaFree(nullptr)) {
      std::cout << "0 " << status;  // There is no room for a context.
      return 1;
    }
    if (step == "fill" && std::cin >> step) {
      Fill(kAllocators.at(step));
    } else if (step == "drain") {
      for (; !held.empty(); held.pop_back()) CHECK(held.back()());
    } else if (step == "keep") {
      KeepFreedMemory();
    } else if (step == "capture") {
      Capture();
    } else if (step == "reset") {
      held.clear();
      CHECK(cudaDeviceReset());
      continue;
    } else if (step == "report") {
      Report();
    } else if (step == "launch") {
      std::cout << Nanoseconds(20000, 1, 0) << " " << Nanoseconds(5, 4096, 100000);
    } else {
      Check(1, step.c_str());
    }
    CHECK(cudaDeviceSynchronize());
  }
}
