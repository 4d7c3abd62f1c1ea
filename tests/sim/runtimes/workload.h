// A program that uses a runtime as its arguments say, and prints what happened:
//   workload ROUTE STEP...
//
// ROUTE is how it reaches each function: linked, dlsym, proc-address, old-proc-address, table or
// driver-table.
//
//   fill:NAME   allocates up to 2048 MiB, one at a time; prints the count and the last status
//   race:NAME   the same on eight threads; prints the sum
//   drain:NAME  frees them all with that call
//   ask:NAME    prints what that query reports, in MiB
//   count:NAME  the same, for a query that reports a count
//   do:NAME     makes that call, which must succeed
//   use:N       turns to device N. CUDA's current one is that of the last context made.
//   fork        runs the remaining steps in a child
//   close       closes every descriptor but the standard three
//   wait        waits for SIGUSR1
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>

namespace workload {

inline constexpr size_t kMib = size_t{1} << 20;

// The one that the calls name.
inline int device = 0;

struct Calls {
  std::map<std::string, std::function<int(void** result)>> allocate;
  std::map<std::string, std::function<int(void* allocation)>> free;
  std::map<std::string, std::function<size_t()>> ask;
  std::map<std::string, std::function<int()>> act;
};

void AddCuda(const std::string& route, Calls& calls);
void AddRocm(const std::string& route, Calls& calls);
void AddLevelZero(const std::string& route, Calls& calls);

}  // namespace workload

extern "C" int RunWorkload(int argc, char** argv);
