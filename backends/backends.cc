#include "backends/backends.h"

#include "backends/vendors.h"

extern "C" const char limiter_image[], limiter_image_end[];
extern "C" const char hook_image[], hook_image_end[];

namespace accelslice {

std::vector<Backend> AllBackends() {
  std::vector<Backend> backends;
  backends.push_back(ascend::MakeBackend());
  backends.push_back(gaudi::MakeBackend());
  backends.push_back(hip::MakeBackend());
  backends.push_back(intel::MakeBackend());
  backends.push_back(kunlun::MakeBackend());
  backends.push_back(nvidia::MakeBackend());
  return backends;
}

limiter::Images LimiterImages() {
  return {.library = {limiter_image, limiter_image_end}, .hook = {hook_image, hook_image_end}};
}

}  // namespace accelslice
