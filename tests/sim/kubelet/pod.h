// What a pod asks for, and what its containers get. A pod is one expression:
//   Pod{"train", {Init("fetch"), App("main", {{"example.com/card", 2}})}}
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace accelslice::sim {

// A count for each resource name.
using Limits = std::map<std::string, int>;

struct Container {
  enum class Kind { kInit, kSidecar, kApp };

  Kind kind = Kind::kApp;
  std::string name;
  Limits limits;
  std::map<std::string, std::string> env;
};

inline Container Init(std::string name, Limits limits = {}) {
  return {Container::Kind::kInit, std::move(name), std::move(limits)};
}
inline Container Sidecar(std::string name, Limits limits = {}) {
  return {Container::Kind::kSidecar, std::move(name), std::move(limits)};
}
inline Container App(std::string name, Limits limits = {}) {
  return {Container::Kind::kApp, std::move(name), std::move(limits)};
}

enum class QosClass { kGuaranteed, kBurstable, kBestEffort };

struct Pod {
  std::string name;  // Unique on the node, whatever the namespace.
  // In starting order: init containers and sidecars come before app containers.
  std::vector<Container> containers;
  QosClass qos = QosClass::kBestEffort;
  std::string pod_namespace = "default";
};

// What the runtime would add to a container.
struct ContainerView {
  std::map<std::string, std::string> env;
  // Both map a path in the container to one on the host.
  std::map<std::string, std::string> nodes;
  std::map<std::string, std::string> mounts;

  bool operator==(const ContainerView&) const = default;
};

// By container name.
using PodView = std::map<std::string, ContainerView>;

}  // namespace accelslice::sim
