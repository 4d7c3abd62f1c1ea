// What each process takes of each GPU, from KFD's folder for every process that has opened it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "hal/card_probes.h"
#include "hal/device.h"
#include "hal/host_root.h"

namespace accelslice::hip {

class KfdProcesses {
 public:
  explicit KfdProcesses(const HostRoot& root);

  // Gives each device the processes that hold memory on it. With none on the host, that is one
  // listing of a directory.
  void Measure(std::vector<Device>& devices);

 private:
  using Files = std::vector<std::string>;
  using CusByFile = std::map<std::string, int64_t>;

  void SampleOccupancy(std::vector<Device>& devices);

  HostRoot root_;
  // The driver reads occupancy from the card's registers, which can hang.
  CardProbes<Files, CusByFile> samplers_;
};

}  // namespace accelslice::hip
