// The command line. Exit status: 0 fine, 1 failed, 2 wrong usage.

#include <iostream>
#include <map>
#include <set>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/match.h"
#include "daemon/base/printable.h"
#include "daemon/base/tcp_endpoint.h"
#include "daemon/commands/command_line.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/flags_file.h"
#include "hal/status.h"

namespace accelslice {
namespace {

template <typename Enum>
void AddChoice(CLI::App& command, const std::string& flag, Enum& value,
               const std::map<std::string, Enum>& choices, const std::string& help) {
  CLI::Option* option = command.add_option_function<std::string>(
      flag, [&value, choices](const std::string& name) { value = choices.at(name); }, help);
  option->check(CLI::IsMember(choices));
  for (const auto& [name, choice] : choices) {
    if (choice == value) option->default_str(name);
  }
}

// Every command takes every flag, so that one set of arguments serves them all.
void AddFlags(CLI::App& command, Flags& flags) {
  // So that the chart's extraArgs can replace one of its own.
  command.option_defaults()->take_last();
  const auto add = [&](const std::string& flag, std::string& value, const std::string& help) {
    return command.add_option(flag, value, help)->capture_default_str();
  };
  add("--host-root", flags.host_root, "Where the host's /sys, /dev and vendor libraries are")
      ->check(CLI::ExistingDirectory);
  add("--runtime-root", flags.runtime_root, "The host root as the container runtime sees it");
  add("--cgroup-root", flags.cgroup_root, "Where the host's cgroups are mounted");
  add("--device-plugin-dir", flags.device_plugin_dir, "The kubelet's directory for plugins");
  add("--pod-resources-socket", flags.pod_resources_socket, "The kubelet's pod-resources API");
  add("--plugin-registry-dir", flags.plugin_registry_dir,
      "Where the kubelet looks for DRA drivers; by default plugins_registry beside pod-resources");
  add("--cdi-dir", flags.cdi_dir, "Where the container runtime reads CDI files");
  add("--features-dir", flags.features_dir, "Where Node Feature Discovery reads feature files");
  add("--state-dir", flags.state_dir, "Holds the ledger, the lock and the admin socket")
      ->each([&](const std::string&) { flags.state_dir_given = true; });
  add("--listen", flags.listen, "The address for read-only HTTP")
      ->check([](const std::string& address) {
        return std::string(TcpEndpoint::Parse(address).status().message());
      })
      ->each([&](const std::string&) { flags.listen_given = true; });
  add("--config", flags.config, "A YAML configuration file");
  add("--flags-file", flags.flags_file, "Where `serve` leaves its flags for the other commands");
  AddChoice(command, "--scheduler", flags.scheduler,
            {{"default", Scheduler::kDefault},
             {"volcano", Scheduler::kVolcano},
             {"hami", Scheduler::kHami}},
            "The scheduler that places pods on this node");
  add("--node-name", flags.node_name, "This node's name, for API access")->envname("NODE_NAME");
  add("--kubeconfig", flags.kubeconfig, "API credentials, in place of the pod's service account");
  command.add_flag("--take-over", flags.take_over, "Ask a daemon that serves the node to make way");
  AddChoice(command, "--output", flags.output, {{"table", Output::kTable}, {"json", Output::kJson}},
            "Tables for people, JSON for scripts");
  AddChoice(command, "--log-format", flags.log_format,
            {{"text", LogFormat::kText}, {"json", LogFormat::kJson}}, "How log lines are written");
  AddChoice(command, "--log-level", flags.log_level,
            {{"debug", LogLevel::kDebug},
             {"info", LogLevel::kInfo},
             {"warning", LogLevel::kWarning},
             {"error", LogLevel::kError}},
            "The least that is logged");
}

// Records the flags that describe the node, and not just this run.
absl::Status RecordFlags(const CLI::App& serve, const std::string& path) {
  if (path.empty()) return absl::OkStatus();
  const std::set<std::string> own = {"--flags-file", "--take-over", "--output", "--log-format",
                                     "--log-level"};
  FlagValues values;
  for (const CLI::Option* option : serve.get_options()) {
    if (!option->empty() && !own.contains(option->get_name()))
      values[option->get_name()] = option->results().back();
  }
  return WriteFlagsFile(path, values);
}

// Gives each flag that the user left out the value that the daemon has.
absl::Status InheritFlags(CLI::App& command, Flags& flags) {
  const bool named = command.count("--flags-file") > 0;
  const std::string path = named ? flags.flags_file : kUsualFlagsFile;
  if (path.empty()) return absl::OkStatus();
  const absl::StatusOr<FlagValues> values = ReadFlagsFile(path);
  if (!named && absl::IsNotFound(values.status())) return absl::OkStatus();
  RETURN_IF_ERROR(values.status());

  const Flags given = flags;
  for (const auto& [name, value] : *values) {
    CLI::Option* option = command.get_option_no_throw(name);
    if (option == nullptr || !option->empty()) continue;
    try {
      option->add_result(value)->run_callback();
    } catch (const CLI::Error& error) {
      return absl::InvalidArgumentError(absl::StrCat(path, ": ", error.what()));
    }
  }
  flags.state_dir_given = given.state_dir_given;
  flags.listen_given = given.listen_given;
  return absl::OkStatus();
}

int Run(int argc, char** argv) {
  CLI::App app("Offers a node's accelerators to the kubelet, whole or in slices.", "accelslice");
  app.set_version_flag("--version", ACCELSLICE_VERSION);
  app.require_subcommand(0, 1);

  Flags flags;
  absl::Status (*chosen)(const Flags&) = nullptr;
  const auto add = [&](const std::string& name, decltype(chosen) run, const std::string& help) {
    CLI::App* command = app.add_subcommand(name, help);
    // Setting up every command's flags would add a millisecond to the start.
    command->preparse_callback([command, &flags](size_t) { AddFlags(*command, flags); });
    return command->callback([&chosen, run] { chosen = run; });
  };
  add("serve", Serve, "Run the device plugin");
  add("devices", PrintDevices, "Take one look at the hardware; needs no daemon");
  add("doctor", Doctor, "Check what the daemon needs of this node; needs no daemon");
  CLI::App* selftest = add("selftest", SelfTest, "Try this idle node's hardware; needs no daemon");
  selftest->add_flag("--write", flags.write, "Also make and remove partitions on idle devices");
  selftest->add_option("--report", flags.report,
                       "Save the results and the sysfs files read, without serials, as a .tar.gz");
  add("status", PrintStatus, "Show who holds what, as the running daemon sees it");
  const auto takes_device = [&](CLI::App* command) {
    command->add_option("DEVICE", flags.operand, "An id or a PCI address")->required();
    return command;
  };
  takes_device(add("cordon", Cordon, "Give a device no new pods; running ones stay"))
      ->add_option("--reason", flags.reason, "Shown in status");
  takes_device(add("uncordon", Uncordon, "Put a cordoned device back in service"));
  CLI::App* drain = takes_device(add("drain", Drain, "Cordon a device, and evict its pods"));
  drain->add_option("--reason", flags.reason, "Shown in status");
  drain->add_flag("--force", flags.force, "Also evict pods that no controller would replace");
  drain->add_option("--timeout", flags.timeout, "Give up after this many seconds")
      ->check(CLI::Range(0, 1'000'000));
  takes_device(add("dismiss", Dismiss, "Forget a missing device that is gone for good"));
  add("cleanup", Cleanup, "Remove what a daemon that is gone has left on this node")
      ->add_flag("--force", flags.force, "Also while pods hold devices");
  add("scheduler-config", PrintSchedulerConfig,
      "Print the device configuration for Volcano or HAMi");
  add("await-registration", AwaitRegistration, "")->group("");
  add("worker", Work, "")->group("")->add_option("backend", flags.operand)->required();

  try {
    app.parse(ReversedArguments(argc, argv));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (chosen == nullptr) {
    std::cerr << app.help();
    return kWrongUsage;
  }

  // The other commands print what they find, and need not log it as well.
  const bool logs = chosen == Serve || flags.log_level == LogLevel::kDebug;
  ConfigureLog(flags.log_format, logs ? flags.log_level : LogLevel::kError);
  CLI::App& command = *app.get_subcommands().front();
  absl::Status status;
  if (chosen == Serve) {
    if (const absl::Status recorded = RecordFlags(command, flags.flags_file); !recorded.ok())
      Log(LogLevel::kWarning, "other commands will not find these flags: ", recorded.message());
  } else if (chosen != Work) {
    status = InheritFlags(command, flags);
  }
  if (status.ok()) status = chosen(flags);
  if (status.ok()) return 0;
  if (chosen == Serve) {
    Log(LogLevel::kError, status.message());
  } else {
    std::cerr << "accelslice: " << Printable(status.message()) << "\n";
  }
  return kFailed;
}

}  // namespace
}  // namespace accelslice

int main(int argc, char** argv) {
  const bool is_plugin = argc > 0 && absl::EndsWith(argv[0], "kubectl-accelslice");
  return is_plugin ? accelslice::RunKubectlPlugin(argc, argv) : accelslice::Run(argc, argv);
}
