#include "backends/backends.h"

#include "backends/vendors.h"

namespace accelslice {

std::vector<Backend> AllBackends() {
  std::vector<Backend> backends;
  backends.push_back(ascend::MakeBackend());
  backends.push_back(gaudi::MakeBackend());
  backends.push_back(hip::MakeBackend());
  backends.push_back(intel::MakeBackend());
  backends.push_back(kunlun::MakeBackend());
  return backends;
}

}  // namespace accelslice
