// The fixture of the booking tests: a node's devices, and a pod that a scheduler has bound to it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backends/ascend/names.h"
#include "backends/ascend/planner.h"
#include "backends/kunlun/planner.h"
#include "daemon/deviceplugin/hami/annotations.h"
#include "daemon/deviceplugin/hami/pod_choices.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {

using Container = PodObject::Container;
using enum Container::Kind;

inline constexpr const char* kNpu = "huawei.com/Ascend910B3";
inline constexpr const char* kDcu = "hygon.com/dcunum";
inline constexpr const char* kXpu = "kunlunxin.com/vxpu";

struct Ask {
  int64_t mib = 0;
  int64_t percent = 0;
  int64_t count = 1;
  Container::Kind kind = kApp;
};
inline Ask Init(int64_t mib = 0) { return {.mib = mib, .kind = kInit}; }
inline Ask Sidecar(int64_t mib = 0) { return {.mib = mib, .kind = kSidecar}; }

// Two 910B3 chips "a" and "b", an MI210 "gpu", a K100 "dcu" and a P800 "xpu".
class HamiModeTest : public ::testing::Test {
 protected:
  HamiModeTest() {
    for (const char* id : {"a", "b"}) {
      Device chip = {.id = DeviceId(id),
                     .resource = "npu",
                     .memory = Mebibytes::FromGib(64),
                     .nominal_gib = 64,
                     .cores = 20};
      chip.attributes.Set(ascend::kAiCpus, 7)
          .Set(ascend::kVariant, "910B3")
          .Set(ascend::kChipName, "910B3");
      chip.attributes.Set(ascend::kPhysicalId, *id - 'a')
          .Set(ascend::kVdie, absl::StrCat("die-", id));
      npus_->devices.push_back(chip);
    }
    hip_->devices.push_back(SimulatedDevices("k100", 1).devices[0]);
    hip_->devices[0].id = DeviceId("gpu");
    hip_->devices[1].id = DeviceId("dcu");
    const BackendDevices xpus = {"kunlun", &kunlun_, {{.id = DeviceId("xpu"), .nominal_gib = 96}}};
    snapshot_.backends = {
        {"ascend", npus_}, {"hip", hip_}, {"kunlun", std::make_shared<BackendDevices>(xpus)}};
  }

  HamiPools pools() const { return HamiPoolsOf(snapshot_, Scheduler::kHami); }

  // Makes `pod_`, with containers "c0" and so on, and the kubelet's record of it.
  void Bind(const std::string& resource, const std::vector<Ask>& asks, const std::string& chosen) {
    const HamiDevice::Kind kind = pools().at(resource).kind();
    pod_ = {.pod = {"uid", "ml", "job"},
            .node = "node-1",
            .annotations = {{kind.allocated_key, chosen},
                            {kind.pending_key, chosen},
                            {kBindPhaseKey, "allocating"},
                            {kBindTimeKey, "1000"}}};
    checkpoint_.clear();
    for (const Ask& ask : asks) {
      const std::string name = absl::StrCat("c", pod_.containers.size());
      pod_.containers.push_back({name,
                                 ask.kind,
                                 {{resource, ask.count},
                                  {kind.memory_resource, ask.mib},
                                  {kind.core_resource, ask.percent}}});
      if (ask.count > 0) {
        checkpoint_["uid"].push_back({name, resource, std::vector<std::string>(ask.count, "seat")});
      }
    }
    resource_ = resource;
  }

  // A word for each container: "c0=a+b" for whole devices, "c0=a#1/16384" for slice 1 and its MiB.
  // Otherwise the reason for the refusal.
  std::string Read() {
    request_ = {};
    const absl::Status status =
        AddChosen(pod_, pools().at(resource_), checkpoint_["uid"], request_);
    if (!status.ok()) return std::string(status.message());
    std::string text;
    for (const ContainerRequest& container : request_.containers) {
      absl::StrAppend(&text, text.empty() ? "" : " ", container.name, "=");
      for (const DeviceId& id : container.whole)
        absl::StrAppend(&text, text.back() == '=' ? "" : "+", id.str());
      if (container.slice) {
        absl::StrAppend(&text, container.device.value().str(), "#", *container.slice, "/",
                        container.request.memory.count());
      }
    }
    return text;
  }
  std::string Read(const std::string& resource, const std::vector<Ask>& asks,
                   const std::string& chosen) {
    Bind(resource, asks, chosen);
    return Read();
  }

  const ascend::AscendPlanner ascend_;
  const kunlun::KunlunPlanner kunlun_;
  const std::shared_ptr<BackendDevices> npus_ =
      std::make_shared<BackendDevices>(BackendDevices{"ascend", &ascend_});
  const std::shared_ptr<BackendDevices> hip_ =
      std::make_shared<BackendDevices>(SimulatedDevices("mi210", 1));
  Snapshot snapshot_;
  std::string resource_;
  PodObject pod_;
  Checkpoint checkpoint_;
  AllocationRequest request_;
};

}  // namespace accelslice
