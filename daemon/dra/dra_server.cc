#include "daemon/dra/dra_server.h"

#include <algorithm>
#include <condition_variable>

#include "absl/time/clock.h"
#include "daemon/base/log.h"
#include "daemon/dra/claim_request.h"
#include "daemon/dra/pool_health.h"
#include "daemon/ledger/refusal.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_posix.h"
#include "hal/utf8.h"
#include "proto/dra_health.grpc.pb.h"
#include "proto/dra_health_v1.grpc.pb.h"
#include "proto/dra_plugin.grpc.pb.h"
#include "proto/plugin_registration.grpc.pb.h"

namespace accelslice {
namespace {

namespace wire = ::k8s::io::kubelet::pkg::apis::dra::v1;
namespace registration = ::pluginregistration;
using Context = grpc::ServerContext;
using std::chrono::seconds;
using v1alpha1::HealthReport;

// The kubelet gives a call 45 seconds.
constexpr seconds kLongestPrepare{40};
// A stopped container's last process may take a moment to be reaped.
constexpr seconds kLongestUnprepare{2};
constexpr std::chrono::milliseconds kHealthPeriod{500};
constexpr seconds kHealthRepeat{10};

std::vector<ObjectReference> FromWire(const wire::Claims& message) {
  std::vector<ObjectReference> claims;
  for (const auto& claim : message.claims())
    claims.push_back({claim.uid(), claim.namespace_(), claim.name()});
  return claims;
}

void AddDevices(const AllocationRequest& request, const std::string& pool,
                wire::PreparedClaims::Result& result) {
  for (const PreparedDevice& prepared : PreparedDevicesOf(request)) {
    wire::PreparedClaims::Device& device = *result.add_devices();
    device.add_request_names(prepared.request);
    device.set_pool_name(pool);
    device.set_device_name(prepared.device);
    device.set_share_id(prepared.share_id);
    if (!prepared.cdi_id.empty()) device.add_cdi_device_ids(prepared.cdi_id);
  }
}

HealthReport ToWire(const std::map<std::string, Health>& by_name, const std::string& pool) {
  HealthReport report;
  for (const auto& [name, health] : by_name) {
    HealthReport::Device& device = *report.add_devices();
    device.mutable_device()->set_pool_name(pool);
    device.mutable_device()->set_device_name(name);
    if (health.state != Health::State::kUnknown)
      device.set_health(health.healthy() ? HealthReport::HEALTHY : HealthReport::UNHEALTHY);
    device.set_last_updated_time(absl::ToUnixSeconds(absl::Now()));
    device.set_message(ValidUtf8(health.reason));
  }
  return report;
}

}  // namespace

// All calls are synchronous, so each that waits has a thread of its own. The one NodeWatchResources
// serves both versions of the health service.
class DraServer::Services : public registration::Registration::Service,
                            public wire::DRAPlugin::Service,
                            public v1alpha1::DRAResourceHealth::Service,
                            public v1::DRAResourceHealth::Service {
 public:
  explicit Services(DraServer& owner)
      : owner_(owner),
        server_(grpc::ServerBuilder()
                    .AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0)
                    .RegisterService(static_cast<registration::Registration::Service*>(this))
                    .RegisterService(static_cast<wire::DRAPlugin::Service*>(this))
                    .RegisterService(static_cast<v1alpha1::DRAResourceHealth::Service*>(this))
                    .RegisterService(static_cast<v1::DRAResourceHealth::Service*>(this))
                    .BuildAndStart()) {}

  void Serve(FileDescriptor connection) {
    grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
  }

  void Stop() {
    {
      const MutexLock lock(mutex_);
      stopping_ = true;
    }
    stopped_.notify_all();
    server_->Shutdown(std::chrono::system_clock::now());
  }

  grpc::Status GetInfo(Context* /*context*/, const registration::InfoRequest* /*request*/,
                       registration::PluginInfo* reply) override {
    reply->set_type("DRAPlugin");
    reply->set_name(kDraDriver);
    for (const char* service :
         {"v1.DRAPlugin", "v1.DRAResourceHealth", "v1alpha1.DRAResourceHealth"})
      reply->add_supported_versions(service);
    return grpc::Status::OK;
  }

  grpc::Status NotifyRegistrationStatus(
      Context* /*context*/, const registration::RegistrationStatus* request,
      registration::RegistrationStatusResponse* /*reply*/) override {
    owner_.on_registration_(
        request->plugin_registered()
            ? absl::OkStatus()
            : absl::FailedPreconditionError("the kubelet refused: " + request->error()));
    return grpc::Status::OK;
  }

  grpc::Status NodePrepareResources(Context* context, const wire::Claims* request,
                                    wire::PreparedClaims* reply) override {
    const TimePoint started = SteadyClock::now();
    const std::vector<ObjectReference> claims = FromWire(*request);
    const auto results = owner_.preparer_.Prepare(claims, PausesOf(*context, kLongestPrepare));
    bool ok = true;
    for (size_t i = 0; i < claims.size(); ++i) {
      wire::PreparedClaims::Result& result = (*reply->mutable_claims())[claims[i].uid] = {};
      if (!results[i].ok()) {
        result.set_error(ValidUtf8(results[i].status().message()));
        ok &= RefusalOf(results[i].status()) == Refusal::kNoRoom;  // Ordinary waiting.
        continue;
      }
      AddDevices(*results[i], owner_.node_name_, result);
      // Making the sandbox usually takes longer than this, but nothing promises that it does.
      owner_.unread_.AwaitRead(results[i]->SpecNames(), owner_.config_.Get()->cdi_settle_time);
    }
    owner_.calls_.Record("NodePrepareResources", started, ok);
    return grpc::Status::OK;
  }

  grpc::Status NodeUnprepareResources(Context* context, const wire::Claims* request,
                                      wire::UnpreparedClaims* reply) override {
    const TimePoint started = SteadyClock::now();
    const std::vector<ObjectReference> claims = FromWire(*request);
    const auto results = owner_.preparer_.Unprepare(claims, PausesOf(*context, kLongestUnprepare));
    for (size_t i = 0; i < claims.size(); ++i) {
      (*reply->mutable_claims())[claims[i].uid].set_error(ValidUtf8(results[i].message()));
      if (!results[i].ok())
        Log(LogLevel::kWarning, "claim ", claims[i].Describe(),
            " stays prepared: ", results[i].message());
    }
    owner_.calls_.Record("NodeUnprepareResources", started,
                         std::ranges::all_of(results, &absl::Status::ok));
    return grpc::Status::OK;
  }

  grpc::Status NodeWatchResources(Context* context, const v1alpha1::HealthRequest* /*request*/,
                                  grpc::ServerWriter<HealthReport>* stream) override {
    std::shared_ptr<const Snapshot> seen;
    std::map<std::string, Health> health;
    TimePoint due;
    do {
      const std::shared_ptr<const Snapshot> now = owner_.ledger_.snapshot();
      if (!seen || seen->hardware_version != now->hardware_version ||
          seen->records != now->records) {
        seen = now;
        if (const auto before = std::exchange(health, PoolHealth(*now)); before != health) due = {};
      }
      if (SteadyClock::now() < due) continue;
      if (!stream->Write(ToWire(health, owner_.node_name_))) break;
      due = SteadyClock::now() + kHealthRepeat;
    } while (Sleep(*context, kHealthPeriod));
    return grpc::Status::OK;
  }

 private:
  // They end in time for the reason to reach the caller.
  ClaimPreparer::Pause PausesOf(const Context& context, Duration longest) {
    const Duration left = context.deadline() - std::chrono::system_clock::now();
    const TimePoint deadline = SteadyClock::now() + std::min(longest, left - left / 9);
    return [this, &context, deadline](Duration length) {
      return SteadyClock::now() + length < deadline && Sleep(context, length);
    };
  }

  // False if the server is stopping or the caller has left.
  bool Sleep(const Context& context, Duration length) {
    const TimePoint end = SteadyClock::now() + length;
    const MutexLock lock(mutex_);
    while (!stopping_ && SteadyClock::now() < end) stopped_.wait_until(mutex_, end);
    return !stopping_ && !context.IsCancelled();
  }

  DraServer& owner_;
  Mutex mutex_;
  std::condition_variable_any stopped_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  const std::unique_ptr<grpc::Server> server_;
};

DraServer::DraServer(std::string node_name, const Ledger& ledger, ClaimPreparer& preparer,
                     UnreadSpecs& unread, const LiveConfig& config, OnRegistration on_registration)
    : node_name_(std::move(node_name)),
      ledger_(ledger),
      preparer_(preparer),
      unread_(unread),
      config_(config),
      on_registration_(std::move(on_registration)) {}

DraServer::~DraServer() {
  if (services_ != nullptr) services_->Stop();
}

void DraServer::Serve(FileDescriptor connection) {
  const MutexLock lock(mutex_);
  if (services_ == nullptr) services_ = std::make_unique<Services>(*this);
  services_->Serve(std::move(connection));
}

}  // namespace accelslice
