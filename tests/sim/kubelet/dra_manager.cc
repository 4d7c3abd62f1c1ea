#include "tests/sim/kubelet/dra_manager.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "daemon/kubelet/channel.h"
#include "hal/status.h"
#include "proto/dra_health.grpc.pb.h"
#include "proto/dra_health_v1.grpc.pb.h"
#include "proto/dra_plugin.grpc.pb.h"
#include "proto/plugin_registration.grpc.pb.h"
#include "tests/sim/kubelet/scratch_files.h"

namespace accelslice::sim {
namespace {

namespace wire = ::k8s::io::kubelet::pkg::apis::dra::v1;
using v1alpha1::HealthReport;

void Add(const std::string& name, const std::string& uid, wire::Claims& request) {
  wire::Claims::Claim& claim = *request.add_claims();
  claim.set_namespace_("default");
  claim.set_name(name);
  claim.set_uid(uid);
}

template <typename Reply>
absl::Status CheckResult(const wire::Claims::Claim& claim, const Reply& reply) {
  if (!reply.claims().contains(claim.uid()))
    return absl::InternalError("no answer for " + claim.name());
  const std::string& error = reply.claims().at(claim.uid()).error();
  return error.empty() ? absl::OkStatus() : absl::UnknownError(claim.name() + ": " + error);
}

}  // namespace

// One socket's connection.
class DraManager::Driver {
 public:
  Driver(const std::string& directory, std::string name)
      : socket(std::move(name)), channel(Dial(directory + "/" + socket)) {}
  ~Driver() {
    for (grpc::ClientContext& context : stream_contexts_) context.TryCancel();
  }

  absl::Status Register() {
    pluginregistration::Registration::Stub stub(channel);
    grpc::ClientContext contexts[2];
    for (grpc::ClientContext& context : contexts) context.set_deadline(CallDeadline());
    pluginregistration::PluginInfo info;
    RETURN_IF_ERROR(FromGrpc(stub.GetInfo(&contexts[0], {}, &info)));
    const auto serves = [&](const char* service) {
      return std::ranges::count(info.supported_versions(), service) > 0;
    };
    if (info.type() != "DRAPlugin" || info.name() != "accelslice.io" || !serves("v1.DRAPlugin"))
      return absl::InvalidArgumentError("it is not our DRA driver");
    if (serves("v1alpha1.DRAResourceHealth")) WatchHealth<v1alpha1::DRAResourceHealth>(0);
    if (serves("v1.DRAResourceHealth")) WatchHealth<v1::DRAResourceHealth>(1);
    pluginregistration::RegistrationStatus status;
    status.set_plugin_registered(true);
    pluginregistration::RegistrationStatusResponse ignored;
    return FromGrpc(stub.NotifyRegistrationStatus(&contexts[1], status, &ignored));
  }

  // A real kubelet opens one version's stream. This opens both, and is silent unless they agree.
  std::string HealthOf(const std::string& device) {
    const MutexLock lock(mutex_);
    return health_[0][device] == health_[1][device] ? health_[0][device] : "";
  }

  const std::string socket;
  const std::shared_ptr<grpc::Channel> channel;

 private:
  template <typename Service>
  void WatchHealth(int version) {
    streams_[version] = std::jthread([this, version] {
      typename Service::Stub stub(channel);
      const auto stream = stub.NodeWatchResources(&stream_contexts_[version], {});
      for (HealthReport report; stream->Read(&report);) {
        const MutexLock lock(mutex_);
        health_[version].clear();
        for (const HealthReport::Device& device : report.devices()) {
          if (device.device().pool_name() == ControlPlane::kNodeName)
            health_[version][device.device().device_name()] =
                HealthReport::Health_Name(device.health());
        }
      }
      stream->Finish();
    });
  }

  Mutex mutex_;
  std::map<std::string, std::string> health_[2] ABSL_GUARDED_BY(mutex_);
  grpc::ClientContext stream_contexts_[2];
  std::jthread streams_[2];
};

DraManager::DraManager(std::string registry_directory, ControlPlane& control_plane,
                       Runtime& runtime)
    : directory_(std::move(registry_directory)), control_plane_(control_plane), runtime_(runtime) {}

DraManager::~DraManager() = default;

absl::Status DraManager::Start() {
  RETURN_IF_ERROR(MakeDirectories(directory_));
  watcher_ = std::jthread([this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(20)))
      FollowSockets();
  });
  for (const nlohmann::json& slice : control_plane_.List("resourceslices"))
    control_plane_.Delete("resourceslices", slice["metadata"]["name"]);
  return absl::OkStatus();
}

void DraManager::Stop() {
  watcher_ = {};
  const MutexLock lock(mutex_);
  driver_ = nullptr;
  for (auto& [name, info] : claims_) info.prepared = false;
}

void DraManager::ForgetClaims() {
  const MutexLock lock(mutex_);
  claims_.clear();
}

void DraManager::FollowSockets() {
  const std::vector<std::string> names =
      ListDirectory(directory_).value_or(std::vector<std::string>());
  // Under the lock, so that a driver that has been told of its registration can be called.
  const MutexLock lock(mutex_);
  if (driver_ != nullptr && std::ranges::count(names, driver_->socket) > 0) return;
  driver_ = nullptr;
  for (const std::string& name : names) {
    if (auto driver = std::make_shared<Driver>(directory_, name); driver->Register().ok())
      driver_ = driver;
  }
}

absl::StatusOr<std::shared_ptr<DraManager::Driver>> DraManager::RegisteredDriver() const {
  const MutexLock lock(mutex_);
  if (driver_ == nullptr) return absl::UnavailableError("the DRA driver is not registered");
  return driver_;
}

absl::Status DraManager::Prepare(const std::string& pod,
                                 const std::map<std::string, std::string>& claims,
                                 Duration timeout) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Driver> driver, RegisteredDriver());
  wire::Claims request;
  {
    const MutexLock lock(mutex_);
    for (const auto& [name, uid] : claims) {
      ClaimInfo& info = claims_.try_emplace(name, ClaimInfo{uid}).first->second;
      info.pods.insert(pod);
      if (!info.prepared) Add(name, uid, request);
    }
  }
  if (request.claims().empty()) return absl::OkStatus();
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + timeout);
  wire::PreparedClaims reply;
  RETURN_IF_ERROR(FromGrpc(
      wire::DRAPlugin::Stub(driver->channel).NodePrepareResources(&context, request, &reply)));
  for (const auto& claim : request.claims()) RETURN_IF_ERROR(CheckResult(claim, reply));
  const MutexLock lock(mutex_);
  for (const auto& claim : request.claims()) {
    ClaimInfo& info = claims_[claim.name()];
    info.prepared = true;
    for (const auto& device : reply.claims().at(claim.uid()).devices()) {
      info.devices.push_back({{device.request_names().begin(), device.request_names().end()},
                              device.device_name(),
                              {device.cdi_device_ids().begin(), device.cdi_device_ids().end()}});
    }
  }
  return absl::OkStatus();
}

absl::Status DraManager::Unprepare(const std::string& pod) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Driver> driver, RegisteredDriver());
  wire::Claims request;
  {
    const MutexLock lock(mutex_);
    for (auto& [name, info] : claims_) {
      if (info.pods == std::set{pod}) {
        Add(name, info.uid, request);
      } else {
        info.pods.erase(pod);
      }
    }
  }
  if (request.claims().empty()) return absl::OkStatus();
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(45));
  wire::UnpreparedClaims reply;
  RETURN_IF_ERROR(FromGrpc(
      wire::DRAPlugin::Stub(driver->channel).NodeUnprepareResources(&context, request, &reply)));
  for (const auto& claim : request.claims()) RETURN_IF_ERROR(CheckResult(claim, reply));
  const MutexLock lock(mutex_);
  for (const auto& claim : request.claims()) claims_.erase(claim.name());
  return absl::OkStatus();
}

absl::StatusOr<ContainerView> DraManager::CreateContainer(const std::vector<ClaimUse>& uses) {
  v1beta1::ContainerAllocateResponse wanted;
  {
    const MutexLock lock(mutex_);
    for (const ClaimUse& use : uses) {
      for (const Device& device : claims_.at(use.claim).devices) {
        if (!use.request.empty() && !device.requests.contains(use.request)) continue;
        for (const std::string& id : device.cdi_ids) wanted.add_cdi_devices()->set_name(id);
      }
    }
  }
  ASSIGN_OR_RETURN(ContainerView view, runtime_.CreateContainer({wanted}));
  for (const auto& [inside, on_host] : view.nodes) {
    if (std::error_code error; !std::filesystem::exists(on_host, error))
      return absl::NotFoundError("cannot find the device node " + on_host);
  }
  return view;
}

std::string DraManager::socket() const {
  const MutexLock lock(mutex_);
  return driver_ == nullptr ? "" : driver_->socket;
}

std::string DraManager::HealthOf(const std::string& claim) const {
  const MutexLock lock(mutex_);
  return driver_ == nullptr ? "" : driver_->HealthOf(claims_.at(claim).devices.at(0).name);
}

}  // namespace accelslice::sim
