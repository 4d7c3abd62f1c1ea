#include "tests/integration/node_test.h"

#include <csignal>
#include <iostream>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "hal/files.h"

namespace accelslice::sim {

std::string QuickConfig(const std::string& more) {
  return "version: 1\nprobeInterval: 100ms\n" + more;
}

std::string DeviceOf(const ContainerView& view) { return view.env.at("ACCELSLICE_DEVICES"); }

std::set<int> CusOf(const ContainerView& view) {
  const std::pair<std::string, std::string> mask = absl::StrSplit(view.env.at("HSA_CU_MASK"), ':');
  EXPECT_EQ(mask.first, "0") << "a container numbers its only GPU 0";
  std::set<int> cus;
  for (const absl::string_view range : absl::StrSplit(mask.second, ',')) {
    const std::vector<std::string> ends = absl::StrSplit(range, '-');
    for (int cu = std::stoi(ends.front()); cu <= std::stoi(ends.back()); ++cu) cus.insert(cu);
  }
  return cus;
}

void NodeTest::Create(NodeSpec spec) {
  if (spec.config.empty()) spec.config = QuickConfig();
  StopDaemon();
  node_ = Must(Node::Create(std::move(spec)));
}

void NodeTest::Start(NodeSpec spec) {
  Create(std::move(spec));
  Must(node_->StartDaemon());
}

void NodeTest::TearDown() { StopDaemon(); }

void NodeTest::StopDaemon() {
  if (node_ == nullptr || node_->daemon() == nullptr) return;
  // An orderly stop lets a sanitizer finish a report, and look for leaks.
  if (!daemon().ExitStatus()) {
    EXPECT_EQ(daemon().Stop(SIGTERM).value_or(-1), 0);
  }
  if (HasFailure()) std::cerr << "The daemon's log:\n" << daemon().Log();
}

api::Device NodeTest::Device(const std::string& id) {
  const api::Status status = Status();
  for (const api::Device& device : status.devices()) {
    if (device.id() == id) return device;
  }
  throw std::runtime_error("the status has no device " + id);
}

std::string NodeTest::Problems() { return absl::StrJoin(Status().problems(), "\n"); }

std::set<std::string> NodeTest::PodsWithGrants() {
  const api::Status status = Status();
  std::set<std::string> pods;
  for (const api::Device& device : status.devices()) {
    for (const api::Grant& grant : device.grants()) pods.insert(grant.pod());
  }
  return pods;
}

std::vector<std::string> NodeTest::CdiFiles() {
  auto files = ListDirectory(node_->cdi_dir());
  if (absl::IsNotFound(files.status())) return {};
  return Must(std::move(files));
}

}  // namespace accelslice::sim
