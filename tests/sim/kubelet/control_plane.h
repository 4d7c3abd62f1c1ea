// An API server for one node, as `kubectl proxy` shows it on loopback. It stores, lists and watches
// the objects that DRA needs, and like the real one drops the fields of gates that are off. It runs
// no controller and no scheduler; the test plays those. Thread-safe.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace accelslice::sim {

class ControlPlane {
 public:
  static constexpr char kNodeName[] = "node-1";

  enum class Mode {
    kServing,
    kAway,           // Every call gets 503, and the watches end.
    kForbiddingDra,  // The daemon has no rights in resource.k8s.io.
    kLackingDra,     // As before Kubernetes 1.34.
  };

  ControlPlane();
  // Waits for open connections, so stop the client first.
  ~ControlPlane();

  std::string Kubeconfig() const;
  void SetMode(Mode mode);
  // Those of consumable capacity and of partitionable devices. They start on.
  void SetGates(bool on);

  // A `resource` is as in a path, such as "pods". Names are unique whatever the namespace.

  // Creates or replaces the object, and returns it as stored. A new one gets a UID.
  nlohmann::json Put(const std::string& resource, nlohmann::json object);
  void Delete(const std::string& resource, const std::string& name);
  // Null if there is none.
  nlohmann::json Get(const std::string& resource, const std::string& name) const;
  // In the order of their names.
  std::vector<nlohmann::json> List(const std::string& resource) const;

  // The calls to resource.k8s.io so far, such as "GET resourceclaims". A dry run is "DRY".
  std::vector<std::string> DraCalls() const;

 private:
  class Impl;
  const std::unique_ptr<Impl> impl_;
};

}  // namespace accelslice::sim
