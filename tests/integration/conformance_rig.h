// The daemon's core on simulated hardware, all in the test's process, so that a test can stop it
// between any two of its steps.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "daemon/cdi/spec_directory.h"
#include "daemon/inventory/prober.h"
#include "daemon/ledger/ledger.h"
#include "daemon/ledger/state_file.h"
#include "tests/sim/hardware/kernel.h"
#include "tests/sim/hardware/simulator.h"
#include "tests/unit/file_tree.h"

namespace accelslice::sim {

// All that outlives a daemon: one vendor's cards, and the daemon's directories.
class Host {
 public:
  // By path: a file's content, a link's target, or a mark for a device node.
  using Contents = std::map<std::string, std::string>;

  explicit Host(const std::string& profile, Arrangement arrangement = Arrangement::kUsual);

  // In the order of their slots.
  const std::vector<PciAddress>& cards() const { return cards_; }
  // The one that finds the cards.
  const Backend& backend() const { return backend_; }
  HostRoot root() const { return hardware_.root(); }
  std::string state_dir() const { return directories_.Path("/state"); }
  std::string cdi_dir() const { return directories_.Path("/cdi"); }

  void Inject(Fault fault, const PciAddress& card) const;
  // The hardware's state, with what the vendor's library keeps.
  Contents Read() const;
  // A line for each path that differs from `before`.
  std::vector<std::string> ChangesSince(const Contents& before) const;

 private:
  FileTree hardware_;
  FileTree directories_;
  std::vector<PciAddress> cards_;
  std::unique_ptr<Kernel> kernel_;
  Backend backend_;
};

// The real ledger, state file, CDI directory, prober and driver, with every device in the form
// `either`. It starts as the daemon does, from what the host holds.
class Core : private Hardware, private Store, private Specs {
 public:
  explicit Core(const Host& host);

  Ledger& ledger() { return ledger_; }
  // Scans first.
  std::vector<Device> Devices() { return prober_.Probe()->devices; }
  Device DeviceAt(const PciAddress& card);

  // Each admits a pod of one container.
  absl::StatusOr<Slice> AdmitSlice(const std::string& pod, const Request& request);
  void AdmitWhole(const std::string& pod, const DeviceId& id);
  // What was last written for the pod's container.
  const ContainerEdits& EditsOf(const std::string& pod) const;
  // Ends every pod and destroys what they leave.
  absl::Status Empty();

  // Lets `steps` more changes to the disk or the hardware happen, and then none, as if killed.
  void DieAfter(int64_t steps) { steps_left_ = steps; }
  bool dead() const { return steps_left_ < 0; }

 private:
  absl::Status CreatePartition(const std::string& backend, const Slice& slice) override;
  absl::Status DestroyPartition(const std::string& backend, const Slice& slice) override;
  absl::Status Save(const Records& records) override;
  absl::Status Write(const Spec& spec, absl::FunctionRef<std::string()> state) override;
  absl::Status Remove(const std::string& name) override;

  absl::Status Step();
  Records Recover();
  ContainerRequest NewContainer(const std::string& pod) const;

  int64_t steps_left_ = INT64_MAX;
  std::map<std::string, ContainerEdits> edits_;
  std::unique_ptr<StateFile> state_;
  Clock clock_;
  Loop loop_{clock_};
  UnreadSpecs unread_{loop_};
  SpecDirectory specs_;
  Ledger ledger_;
  Prober prober_;
  std::string resource_;
};

}  // namespace accelslice::sim
