// The device plugin's answers, as the kubelet's protocol has them. Pure.
#pragma once

#include <string>

#include "daemon/deviceplugin/allocator.h"
#include "daemon/deviceplugin/device_list.h"
#include "hal/host_root.h"
#include "proto/device_plugin.pb.h"

namespace accelslice {

v1beta1::ListAndWatchResponse ToWire(const DeviceList& list);

// `root` is the host's root as the container runtime sees it.
v1beta1::ContainerAllocateResponse ToWire(const Allocation& allocation, const std::string& resource,
                                          const HostRoot& root);

}  // namespace accelslice
