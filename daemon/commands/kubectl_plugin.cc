// The command line of `kubectl accelslice`. Exit status: 0 fine, 1 failed, 2 wrong usage.

#include <iostream>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "daemon/commands/command_line.h"
#include "daemon/commands/commands.h"
#include "daemon/kube/api_client.h"
#include "daemon/kubectl/annotator.h"
#include "daemon/kubectl/drainer.h"
#include "daemon/kubectl/explanation.h"
#include "daemon/kubectl/fleet.h"
#include "daemon/kubectl/kubectl_proxy.h"
#include "daemon/kubectl/listings.h"
#include "daemon/status/render.h"
#include "hal/status.h"

namespace accelslice {
namespace {

struct Arguments {
  std::string command;
  std::vector<std::string> kubectl_flags;
  Fleet::Options fleet;
  std::string output = "table";
  std::vector<std::string> nodes;
  std::string selector;
  std::string name_space;
  std::string pod;
  std::string node;
  std::string device;
  std::string reason;
  DrainOptions drain;
};

void AddDuration(CLI::App& command, const std::string& flag, Duration& value,
                 const std::string& help) {
  const auto parse = [flag, &value](const std::string& text) {
    absl::Duration parsed;
    if (!absl::ParseDuration(text, &parsed) || parsed < absl::ZeroDuration())
      throw CLI::ValidationError(flag, "give a duration such as 30s or 5m");
    value = absl::ToChronoMilliseconds(std::min(parsed, absl::Hours(24 * 365)));
  };
  command.add_option_function<std::string>(flag, parse, help)->type_name("DURATION");
}

void AddConnectionFlags(CLI::App& app, Arguments& arguments) {
  const std::string group = "Passed on to kubectl";
  std::vector<std::string>& passed = arguments.kubectl_flags;
  for (const std::string flag :
       {"--kubeconfig", "--context", "--cluster", "--user", "--server", "--token", "--as",
        "--as-group", "--as-uid", "--certificate-authority", "--client-certificate", "--client-key",
        "--tls-server-name"}) {
    app.add_option(flag == "--server" ? "-s,--server" : flag)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->each([flag, &passed](const std::string& value) { passed.push_back(flag + "=" + value); })
        ->group(group);
  }
  app.add_flag_callback("--insecure-skip-tls-verify",
                        [&passed] { passed.emplace_back("--insecure-skip-tls-verify"); })
      ->group(group);
  app.add_option("--daemon-namespace", arguments.fleet.daemon_namespace,
                 "Look for the daemons' pods only here");
  app.add_option("--host-service-port", arguments.fleet.host_service_port,
                 "Where daemons that run as host services listen")
      ->check(CLI::Range(1, 65535))
      ->capture_default_str();
  AddDuration(app, "--request-timeout", arguments.fleet.node_timeout,
              "How long a node may take to answer; 3s by default, and 0 for no limit");
}

void AddCommands(CLI::App& app, Arguments& arguments) {
  app.add_option("-n,--namespace", arguments.name_space, "That of the pod, or of the holders");
  const auto prints = [&](CLI::App* command) {
    command->add_option("-o,--output", arguments.output, "Tables for people, JSON for scripts")
        ->check(CLI::IsMember({"table", "json"}));
    return command;
  };
  const auto add_listing = [&](const std::string& name, const std::string& help) {
    CLI::App* command = prints(app.add_subcommand(name, help));
    CLI::Option* nodes = command->add_option("NODE", arguments.nodes, "By default, all");
    command->add_option("-l,--selector", arguments.selector, "Only nodes with these labels")
        ->excludes(nodes);
    return command;
  };
  const auto add_change = [&](const std::string& name, const std::string& help) {
    CLI::App* command = app.add_subcommand(name, help);
    command->add_option("NODE", arguments.node)->required();
    command->add_option("DEVICE", arguments.device, "An id or a PCI address")->required();
    return command;
  };

  add_listing("devices", "List the devices, with their health and free room");
  add_listing("holders", "List who has what")
      ->add_flag("-A,--all-namespaces")
      ->description("As without --namespace");
  add_listing("free", "Sum the free room by node and model");
  prints(app.add_subcommand("status", "Show all that one node's daemon knows"))
      ->add_option("NODE", arguments.node)
      ->required();
  app.add_subcommand("why", "Say why a pod waits")->add_option("POD", arguments.pod)->required();
  add_change("cordon", "Give a device no new pods; running ones stay")
      ->add_option("--reason", arguments.reason, "Shown in status");
  add_change("uncordon", "Put a cordoned device back in service");
  CLI::App* drain = add_change("drain", "Cordon a device, evict its pods, and wait for their end");
  drain->add_option("--reason", arguments.reason, "Shown in status");
  drain->add_flag("--force", arguments.drain.force, "Also evict pods that have no controller");
  AddDuration(*drain, "--timeout", arguments.drain.timeout, "When to give up; by default, never");
  add_change("dismiss", "Forget a device that is missing");
}

absl::Status PrintListing(const Arguments& arguments, Fleet& fleet) {
  ASSIGN_OR_RETURN(NodeReports reports, fleet.Read(arguments.nodes, arguments.selector));
  const bool holders = arguments.command == "holders";
  if (holders && !arguments.name_space.empty()) KeepHoldersIn(arguments.name_space, reports);
  const auto render = arguments.output == "json"    ? ReportsJson
                      : holders                     ? HoldersTable
                      : arguments.command == "free" ? RoomTable
                                                    : DevicesTable;
  const std::string text = render(reports);
  if (text.empty())
    std::cerr << "No "
              << (reports.empty() ? "daemons"
                  : holders       ? "holders"
                                  : "devices")
              << " found.\n";
  std::cout << text;
  return absl::OkStatus();
}

absl::Status PrintNodeStatus(const Arguments& arguments, Fleet& fleet) {
  ASSIGN_OR_RETURN(const api::Status status,
                   Annotate(fleet.ReadNode(arguments.node), arguments.node));
  std::cout << (arguments.output == "json" ? RenderJson(status) : RenderStatus(status));
  return absl::OkStatus();
}

absl::Status PrintWhy(const Arguments& arguments, Fleet& fleet) {
  const std::string name(absl::StripPrefix(arguments.pod, "pod/"));
  ASSIGN_OR_RETURN(const PodProgress pod, fleet.GetPod(arguments.name_space, name));
  std::cout << ExplainPod(pod,
                          pod.object.node.empty() ? fleet.Read() : fleet.Read({pod.object.node}));
  return absl::OkStatus();
}

absl::Status ChangeNode(const Arguments& arguments, const KubectlProxy& proxy, Fleet& fleet) {
  Clock clock;
  ASSIGN_OR_RETURN(const std::unique_ptr<Api> api,
                   ConnectApi(Credentials{.target = proxy.target()}, arguments.node, clock));
  const NodeAccess node = {*api, [&] { return fleet.ReadNode(arguments.node); }, clock, std::cout};
  if (arguments.command == "uncordon") return UncordonDevice(node, arguments.device);
  if (arguments.command == "dismiss") return DismissDevice(node, arguments.device);
  if (arguments.command == "cordon") return CordonDevice(node, arguments.device, arguments.reason);
  RETURN_IF_ERROR(Annotate(node.fetch_status().status(), "cannot learn who holds the device"));
  RETURN_IF_ERROR(CordonDevice(node, arguments.device, arguments.reason));
  return DrainDevice(node, arguments.device, arguments.drain);
}

absl::Status RunCommand(Arguments arguments) {
  if (arguments.command == "why" && arguments.name_space.empty()) {
    ASSIGN_OR_RETURN(arguments.name_space, ContextNamespace(arguments.kubectl_flags));
  }
  ASSIGN_OR_RETURN(const auto proxy, KubectlProxy::Start(arguments.kubectl_flags));
  Fleet fleet(proxy->target(), arguments.fleet);
  if (arguments.command == "why") return PrintWhy(arguments, fleet);
  if (arguments.command == "status") return PrintNodeStatus(arguments, fleet);
  for (const char* listing : {"devices", "holders", "free"}) {
    if (arguments.command == listing) return PrintListing(arguments, fleet);
  }
  return ChangeNode(arguments, *proxy, fleet);
}

}  // namespace

int RunKubectlPlugin(int argc, char** argv) {
  CLI::App app("Shows and maintains the accelerators of a cluster's nodes.", "kubectl accelslice");
  app.set_version_flag("--version", ACCELSLICE_VERSION);
  app.require_subcommand(0, 1)->fallthrough();
  Arguments arguments;
  AddConnectionFlags(app, arguments);
  AddCommands(app, arguments);
  try {
    app.parse(ReversedArguments(argc, argv));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kWrongUsage;
  }
  arguments.command = app.get_subcommands().front()->get_name();

  const absl::Status status = RunCommand(std::move(arguments));
  if (status.ok()) return 0;
  std::cerr << "error: " << Printable(status.message()) << "\n";
  return kFailed;
}

}  // namespace accelslice
