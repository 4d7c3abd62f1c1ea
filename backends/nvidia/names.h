// The names that the driver and the planner share.
#pragma once

#include <string>

#include "hal/pci.h"

namespace accelslice::nvidia {

inline constexpr char kBackendName[] = "nvidia";
inline constexpr char kResource[] = "nvidia.com/gpu";

inline constexpr char kControlNode[] = "/dev/nvidiactl";
// By minor number.
inline constexpr const char* kUvmNodes[] = {"/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"};
// Where containers get the driver's libraries. NVIDIA's images have it in LD_LIBRARY_PATH.
inline constexpr char kLibraryDirectory[] = "/usr/local/nvidia/lib64";

// A device's attributes.
inline constexpr char kUuid[] = "uuid";
inline constexpr char kUvmMajor[] = "uvm_major";        // Only if the host lacks those nodes.
inline constexpr char kMigProfiles[] = "mig_profiles";  // Only in MIG mode.
// How far away `other` is over PCIe, from 0 for one board to 50 for another socket.
inline std::string PcieDistanceKey(const PciAddress& other) { return "pcie_" + other.ToString(); }

// A MIG instance's and its slice's attributes: the memory places that it takes.
inline constexpr char kStart[] = "start";
inline constexpr char kSize[] = "size";
// An instance's attributes: its id, and the numbers of the two nodes that give access to it.
inline constexpr char kGpuInstanceId[] = "gpu_instance";
inline constexpr char kCapabilityMajor[] = "capability_major";
inline constexpr char kGpuInstanceMinor[] = "gpu_instance_minor";
inline constexpr char kComputeInstanceMinor[] = "compute_instance_minor";
// The attribute of a slice outside MIG: the percentage of the cores that it asked for.
inline constexpr char kBookedCores[] = "booked_cores";

}  // namespace accelslice::nvidia
