// The gRPC services of a DRA driver: registration, prepare and unprepare, and health. It listens on
// no socket itself, and starts no thread until it is handed a connection. Thread-safe.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "daemon/base/call_stats.h"
#include "daemon/cdi/unread_specs.h"
#include "daemon/config/live_config.h"
#include "daemon/dra/claim_preparer.h"
#include "hal/files.h"

namespace accelslice {

class DraServer {
 public:
  // Gets the kubelet's verdict on a registration, and must be quick.
  using OnRegistration = std::function<void(const absl::Status&)>;

  DraServer(std::string node_name, const Ledger& ledger, ClaimPreparer& preparer,
            UnreadSpecs& unread, const LiveConfig& config, OnRegistration on_registration);
  // Ends the streams and the waits, and waits for the calls under way.
  ~DraServer();

  void Serve(FileDescriptor connection);

  const CallStats& calls() const { return calls_; }

 private:
  class Services;

  const std::string node_name_;
  const Ledger& ledger_;
  ClaimPreparer& preparer_;
  UnreadSpecs& unread_;
  const LiveConfig& config_;
  const OnRegistration on_registration_;
  CallStats calls_;
  Mutex mutex_;
  std::unique_ptr<Services> services_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
