#include "tests/sim/kubelet/node.h"

#include <google/protobuf/util/json_util.h>
#include <httplib.h>

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "hal/status.h"
#include "tests/sim/kubelet/await.h"
#include "tests/sim/kubelet/scratch_files.h"

namespace accelslice::sim {
namespace {

constexpr char kLoopback[] = "127.0.0.1";

absl::StatusOr<CommandResult> RunToEnd(std::vector<std::string> command) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Process> process, Process::Start(std::move(command)));
  ASSIGN_OR_RETURN(const int exit_status, process->Wait());
  return CommandResult{exit_status, process->Output(), process->Log()};
}

absl::Status Simulate(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), ACCELSLICE_BIN_DIR "/accelslice-sim");
  ASSIGN_OR_RETURN(const CommandResult result, RunToEnd(std::move(arguments)));
  if (result.exit_status == 0) return absl::OkStatus();
  return absl::InternalError("accelslice-sim failed: " + result.log);
}

// 0 until the log names one.
int PortIn(const std::string& log) {
  const std::string prefix = absl::StrCat("listening on ", kLoopback, ":");
  const size_t found = log.find(prefix);
  if (found == std::string::npos) return 0;
  return std::stoi(log.substr(found + prefix.size()));
}

}  // namespace

Node::Node(NodeSpec spec, std::string directory)
    : spec_(std::move(spec)),
      directory_(std::move(directory)),
      kubelet_(
          std::make_unique<Kubelet>(Kubelet::Options{.device_plugin_dir = device_plugin_dir(),
                                                     .pod_resources_socket = pod_resources_socket(),
                                                     .cdi_dir = cdi_dir(),
                                                     .cgroup_root = cgroup_root(),
                                                     .cgroups = spec_.cgroups})) {}

Node::~Node() {
  daemon_.reset();
  kubelet_.reset();
  RemoveTree(directory_).IgnoreError();
}

absl::StatusOr<std::unique_ptr<Node>> Node::Create(NodeSpec spec) {
  std::string directory = std::filesystem::temp_directory_path() / "accelslice-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) return ErrnoError("make", directory);
  std::unique_ptr<Node> node(new Node(std::move(spec), directory));
  RETURN_IF_ERROR(MakeDirectories(node->host_root()));
  if (!node->spec_.profile.empty()) RETURN_IF_ERROR(node->Install(node->spec_.profile));
  if (!node->spec_.config.empty())
    RETURN_IF_ERROR(PutFile(node->config_file(), node->spec_.config));
  RETURN_IF_ERROR(node->kubelet_->Start());
  return node;
}

absl::StatusOr<std::unique_ptr<Node>> Node::Start(NodeSpec spec) {
  ASSIGN_OR_RETURN(std::unique_ptr<Node> node, Create(std::move(spec)));
  RETURN_IF_ERROR(node->StartDaemon());
  return node;
}

std::vector<std::string> Node::CommandLine(std::vector<std::string> arguments) const {
  const std::string command = arguments.at(0);
  arguments.insert(arguments.begin(), ACCELSLICE_BIN_DIR "/accelslice");
  const bool meets_kubelet =
      command == "serve" || command == "doctor" || command == "await-registration";
  if (meets_kubelet || command == "devices") {
    arguments.push_back("--host-root=" + host_root());
    if (!spec_.config.empty()) arguments.push_back("--config=" + config_file());
  }
  if (command != "devices") arguments.push_back("--state-dir=" + state_dir());
  if (meets_kubelet) {
    arguments.insert(
        arguments.end(),
        {"--cgroup-root=" + cgroup_root(), "--device-plugin-dir=" + device_plugin_dir(),
         "--pod-resources-socket=" + pod_resources_socket(), "--cdi-dir=" + cdi_dir()});
  }
  // Nor may the flags of a service on this machine reach the command.
  if (command != "serve") arguments.emplace_back("--flags-file=");
  if (command == "serve") {
    arguments.push_back(absl::StrCat("--listen=", kLoopback, ":", spec_.port));
    arguments.insert(arguments.end(), spec_.flags.begin(), spec_.flags.end());
  }
  return arguments;
}

absl::Status Node::StartDaemon() {
  daemon_.reset();
  ASSIGN_OR_RETURN(std::unique_ptr<Process> daemon, Launch());
  return Adopt(std::move(daemon));
}

absl::StatusOr<std::unique_ptr<Process>> Node::Launch(const std::string& command) const {
  return Process::Start(CommandLine({command}));
}

absl::Status Node::Adopt(std::unique_ptr<Process> daemon) {
  daemon_ = std::move(daemon);
  absl::Status status = Await("the daemon to listen", [&] {
    port_ = PortIn(daemon_->Log());
    return port_ != 0 || daemon_->ExitStatus();
  });
  if (status.ok()) status = AwaitReady();
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(status.message(), "; its log:\n", daemon_->Log())};
}

absl::Status Node::AwaitReady() {
  RETURN_IF_ERROR(Await("the daemon to be ready", [&] {
    if (daemon_->ExitStatus()) return true;
    const absl::StatusOr<api::Status> status = Status();
    if (!status.ok() || !status->ready()) return false;
    std::map<std::string, int> allocatable;
    for (const api::Resource& resource : status->resources()) {
      allocatable[resource.name()] = resource.allocatable();
    }
    return allocatable == kubelet_->plugins().Allocatable();
  }));
  if (!daemon_->ExitStatus()) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("the daemon ended with status ", *daemon_->ExitStatus()));
}

std::string Node::Url() const { return absl::StrCat("http://", kLoopback, ":", port_); }

absl::StatusOr<HttpReply> Node::Get(const std::string& path) const {
  const httplib::Result result = httplib::Client(kLoopback, port_).Get(path);
  if (result) return HttpReply{result->status, result->body};
  return absl::UnavailableError(
      absl::StrCat("cannot get ", Url(), path, ": ", httplib::to_string(result.error())));
}

absl::StatusOr<api::Status> Node::Status() const {
  ASSIGN_OR_RETURN(const HttpReply reply, Get("/v1/status"));
  api::Status status;
  const auto parsed = google::protobuf::util::JsonStringToMessage(reply.body, &status);
  if (!parsed.ok()) return absl::InternalError("cannot parse /v1/status: " + parsed.ToString());
  return status;
}

absl::StatusOr<CommandResult> Node::Command(std::vector<std::string> arguments) const {
  return RunToEnd(CommandLine(std::move(arguments)));
}

absl::Status Node::Install(const std::string& profile) const {
  return Simulate({"create", profile, host_root()});
}

absl::Status Node::Inject(const std::string& fault, const std::string& pci_address) const {
  return Simulate({fault, host_root(), pci_address});
}

}  // namespace accelslice::sim
