// One device as Volcano or HAMi counts it. Those schedulers pick devices themselves, and differ by
// vendor in nearly every name and unit.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/ledger/snapshot.h"

namespace accelslice {

struct HamiDevice {
  // What all devices of one kind have in common.
  struct Kind {
    enum class CoreUnit {
      kNone,     // A slice's shape fixes its cores.
      kPercent,  // Of the device.
      kCount,    // Of `cores`.
    };

    std::string count_resource;
    std::string memory_resource;  // In MiB for each device.
    std::string core_resource;    // In percent; empty if there is none.
    CoreUnit core_unit = CoreUnit::kNone;

    // The node's annotations. One that this kind lacks is empty, here and below.
    std::string register_key;
    std::string handshake_key;
    bool registers_as_json = true;  // Otherwise as comma-separated records.
    // The pod's annotations: the scheduler's choice, a copy to tick off, and the shapes' names.
    std::string allocated_key;
    std::string pending_key;
    std::string shapes_key;

    bool known_to_volcano = false;
    // Its part of the schedulers' device-config.yaml: the lines that it shares with other kinds of
    // its vendor, then its own.
    std::string config_heading;
    std::string config_entry;
  };

  // A fixed size of slice. The scheduler rounds a request up to the first that holds it.
  struct Shape {
    std::string name;  // As Request::shape takes it; empty where the size says all.
    Mebibytes reported;
    Mebibytes nominal;  // As Request::memory takes it.
  };

  Kind kind;
  const Device* device = nullptr;
  std::string id;  // Without ',', ':' or ';'.
  std::string type;
  int index = 0;
  std::optional<int> network;  // Its group of linked devices, where the scheduler reads that.
  int max_containers = 1;
  Mebibytes memory;  // A request for all of it is for the whole device.
  int cores = 0;
  std::vector<Shape> shapes;  // Ascending. Empty where a slice can have any size.
};

// Empty if neither scheduler knows `device`, which is one of `backend`'s. Pure.
std::optional<HamiDevice> DescribeForHami(const Device& device, const BackendDevices& backend);

}  // namespace accelslice
