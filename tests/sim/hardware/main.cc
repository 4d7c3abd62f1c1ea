// accelslice-sim: writes a simulated host root and injects faults into it.
#include <unistd.h>

#include <iostream>
#include <memory>
#include <string>

#include "CLI/CLI.hpp"
#include "hal/status.h"
#include "tests/sim/hardware/amd/processes.h"
#include "tests/sim/hardware/kernel.h"
#include "tests/sim/hardware/profiles.h"
#include "tests/sim/hardware/simulator.h"

namespace accelslice::sim {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

struct FaultCommand {
  const char* name;
  Fault fault;
  const char* help;
};

constexpr FaultCommand kFaultCommands[] = {
    {"fail", Fault::kFail, "Make a card report uncorrectable errors"},
    {"hang", Fault::kHang, "Make reads of a card's health block"},
    {"remove", Fault::kRemove, "Take a card off the bus"},
    {"heal", Fault::kHeal, "Undo fail, hang and remove"},
};

absl::Status RunCreate(const std::string& profile, const std::string& directory) {
  ASSIGN_OR_RETURN(const std::vector<PciAddress> addresses, Create(profile, directory));
  for (const PciAddress& address : addresses) std::cout << address.ToString() << '\n';
  std::cout.flush();

  // The kernel outlives this command, so it must hold none of the caller's pipes or locks.
  closefrom(STDERR_FILENO + 1);
  ASSIGN_OR_RETURN(const std::unique_ptr<Kernel> kernel,
                   Kernel::Boot(directory, Kernel::IfTaken::kFail));
  if (!kernel->HasControls()) return absl::OkStatus();
  if (daemon(/*nochdir=*/0, /*noclose=*/0) != 0) return ErrnoError("leave a kernel on", directory);
  return kernel->Run();
}

absl::Status RunKernel(const std::string& directory) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Kernel> kernel,
                   Kernel::Boot(directory, Kernel::IfTaken::kWait));
  return kernel->Run();
}

int Main(int argc, char** argv) {
  std::string profile;
  std::string directory;
  std::string address;
  int pid = 0;
  int mib = 0;
  int percent = 0;
  absl::Status status;

  CLI::App app("Simulates a node's accelerators, for accelslice --host-root=DIR", "accelslice-sim");
  app.require_subcommand(1);
  CLI::App* create = app.add_subcommand("create", "Write a node and print its PCI addresses");
  create->add_option("PROFILE", profile, "One of " + ProfileNames())->required();
  create->add_option("DIR", directory, "A new or empty directory")->required();
  create->callback([&] { status = RunCreate(profile, directory); });
  CLI::App* run = app.add_subcommand("run", "Act on writes to sysfs until DIR is removed");
  run->add_option("DIR", directory, "A directory written by create")->required();
  run->callback([&] { status = RunKernel(directory); });

  const auto add_card_command = [&](const char* name, const char* help, auto act) {
    CLI::App* command = app.add_subcommand(name, help);
    command->add_option("DIR", directory, "A directory written by create")->required();
    command->add_option("PCI_ADDRESS", address, "The card, such as 0000:63:00.0")->required();
    return command->callback([&, act] {
      const absl::StatusOr<PciAddress> card = PciAddress::Parse(address);
      status = card.ok() ? act(*card) : card.status();
    });
  };
  for (const FaultCommand& row : kFaultCommands) {
    add_card_command(row.name, row.help, [&, fault = row.fault](const PciAddress& card) {
      return Inject(directory, fault, card);
    });
  }
  CLI::App* occupy = add_card_command(
      "occupy", "Put a process on an AMD GPU or Hygon DCU", [&](const PciAddress& card) {
        return Occupy(directory, card, pid, Mebibytes(mib), percent);
      });
  CLI::App* vacate =
      add_card_command("vacate", "Take that process off the card",
                       [&](const PciAddress& card) { return Vacate(directory, card, pid); });
  for (CLI::App* command : {occupy, vacate}) {
    command->add_option("PID", pid, "The process")->required()->check(CLI::PositiveNumber);
  }
  occupy->add_option("MIB", mib, "Its memory")->required()->check(CLI::PositiveNumber);
  occupy->add_option("PERCENT", percent, "Its share of the CUs")->check(CLI::Range(0, 100));

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (status.ok()) return 0;
  std::cerr << "accelslice-sim: " << status.message() << '\n';
  return absl::IsInvalidArgument(status) ? kWrongUsage : kFailed;
}

}  // namespace
}  // namespace accelslice::sim

int main(int argc, char** argv) { return accelslice::sim::Main(argc, argv); }
