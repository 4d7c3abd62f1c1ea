// A Kubernetes API server of one node, over HTTPS on loopback. It lists and watches the node and
// its pods, accepts every write, and counts the calls. Thread-safe.
#pragma once

#include <memory>
#include <string>

#include "tests/sim/kubelet/pod.h"

namespace accelslice::sim {

class ApiServer {
 public:
  static constexpr char kNodeName[] = "bench";

  ApiServer();
  // Waits for open connections, so stop the client first.
  ~ApiServer();

  // The text of a kubeconfig with a token, which verifies this server.
  std::string Kubeconfig() const;
  void AddRunningPod(const std::string& uid, const Pod& pod);

  // Every request so far that was not a watch.
  int calls() const;
  int watches() const;

 private:
  class Impl;
  const std::unique_ptr<Impl> impl_;
};

}  // namespace accelslice::sim
