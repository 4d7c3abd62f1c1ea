#include "daemon/doctor/checks.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "hal/files.h"
#include "tests/unit/daemon/doctor/finding_matcher.h"
#include "tests/unit/file_tree.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using enum Verdict;

constexpr char kContainerd[] = "/etc/containerd/config.toml";

FileDescriptor Listen(const FileTree& tree, const std::string& path) {
  tree.Write(path, "");  // For its directories.
  tree.Remove(path);
  sockaddr_un address = {.sun_family = AF_UNIX};
  tree.Path(path).copy(address.sun_path, sizeof address.sun_path - 1);
  FileDescriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
  EXPECT_EQ(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  EXPECT_EQ(listen(listener.get(), 1), 0);
  return listener;
}

Findings Runtimes(const FileTree& tree, const std::string& cdi_dir = "/run/cdi/") {
  return CheckRuntimes(tree.root(), cdi_dir);
}

std::string Version2(const std::string& settings) {
  return "version = 2\n[plugins.'io.containerd.grpc.v1.cri']\n" + settings;
}

TEST(Doctor, CdiIsJudgedOnlyWhereTheFilesDecide) {
  const std::pair<std::string, Verdict> cases[] = {
      {"[plugins.cri]\nenable_cdi = true", kOk},
      {Version2("enable_cdi = true"), kOk},
      {Version2("enable_cdi = false"), kFailure},
      {Version2("# enable_cdi = true"), kUnknown},
      {Version2("enable_cdi = true\ncdi_spec_dirs = ['/etc/cdi']"), kFailure},
      {"version = 3", kOk},
      {"version = 4", kOk},
      {"version = 3\n[plugins.'io.containerd.cri.v1.runtime']\nenable_cdi = false", kFailure},
      {"version = [", kUnknown}};
  for (const auto& [text, verdict] : cases) {
    EXPECT_THAT(Runtimes({{kContainerd, text}}).at(0), Is(verdict, kContainerd)) << text;
  }
  EXPECT_THAT(Runtimes({}), ElementsAre(Is(kUnknown, "cannot tell")));
}

TEST(Doctor, AnImportCanHideCdiAndBringAVendorRuntime) {
  const FileTree tree = {
      {kContainerd, "imports = ['conf.d/*.toml', 'config.toml']\n" + Version2("enable_cdi = true")},
      {"/etc/containerd/conf.d/old.bak", "["},
      {"/etc/containerd/conf.d/acme.toml",
       Version2("containerd.runtimes.runc.options.BinaryName = '/bin/acme-runtime'")}};
  EXPECT_THAT(Runtimes(tree),
              ElementsAre(Is(kUnknown, "cannot tell"), Is(kWarning, "/bin/acme-runtime")));
  EXPECT_THAT(Runtimes(tree).at(0).advice, HasSubstr("in /etc/containerd/conf.d/acme.toml"));
}

TEST(Doctor, AnImportThatIsSilentOnCdiLeavesItOff) {
  const FileTree tree = {{kContainerd, "imports = ['a.toml']\n" + Version2("enable_cdi = false")},
                         {"/etc/containerd/a.toml", Version2("")}};
  EXPECT_THAT(Runtimes(tree).at(0), Is(kFailure, "CDI is off"));
}

TEST(Doctor, AnImportCanTurnTheKubernetesInterfaceOff) {
  const FileTree tree = {
      {kContainerd, "version = 3\nimports = ['a.toml']"},
      {"/etc/containerd/a.toml", "disabled_plugins = ['io.containerd.cri.v1.runtime']"}};
  EXPECT_THAT(Runtimes(tree), ElementsAre(Is(kUnknown, "found no configuration")));
}

TEST(Doctor, ANamedImportMustExistButAPatternNeedNotMatch) {
  EXPECT_THAT(Runtimes({{kContainerd, "version = 3\nimports = ['/run/cri.toml']"}}),
              ElementsAre(Is(kUnknown, "/run/cri.toml, which was not found")));
  EXPECT_THAT(Runtimes({{kContainerd, "version = 3\nimports = ['/run/*.toml']"}}),
              ElementsAre(Is(kOk, "CDI"), Is(kOk, "runc")));
}

TEST(Doctor, DockersContainerdBesideK3sIsIgnored) {
  const FileTree tree = {{kContainerd, "disabled_plugins = ['cri']"},
                         {"/var/lib/rancher/k3s/agent/etc/containerd/config.toml", "version = 3"}};
  EXPECT_THAT(Runtimes(tree), ElementsAre(Is(kOk, "k3s"), Is(kOk, "runc")));
}

TEST(Doctor, CrioDropInsOverrideItsMainFile) {
  const FileTree tree = {
      {"/etc/crio/crio.conf", "[crio.runtime]\ndefault_runtime = 'runc'\ncdi_spec_dirs = ['/x']"},
      {"/etc/crio/crio.conf.d/99-acme", "[crio.runtime]\ndefault_runtime = 'acme'"}};
  EXPECT_THAT(Runtimes(tree, "/x"), ElementsAre(Is(kOk, "/x"), Is(kWarning, "acme")));
  EXPECT_THAT(Runtimes(tree).at(0), Is(kFailure, "[/x]"));
}

TEST(Doctor, CrioDropInsMayBeNestedAndNameItsOwnCrun) {
  const FileTree tree = {{"/etc/crio/crio.conf.d/site/10-crun",
                          "[crio.runtime.runtimes.crun]\nruntime_path = '/usr/bin/crio-crun'"}};
  EXPECT_THAT(Runtimes(tree), ElementsAre(Is(kOk, "CDI"), Is(kOk, "crio-crun")));
}

TEST(Doctor, ACrioThatAppliesCdiBeforeOtherVariablesIsNamedWithItsUpgrade) {
  const auto cdi = [](const std::string& version) {
    return Runtimes({{"/etc/crio/crio.conf", ""}, {"/run/crio/version", '"' + version + '"'}})
        .at(0);
  };
  EXPECT_THAT(cdi("1.31.10+01e609c"), Is(kWarning, "CRI-O 1.31.10"));
  EXPECT_THAT(cdi("1.32.6").advice, HasSubstr("1.32.7"));
  EXPECT_THAT(cdi("1.33.0").advice, HasSubstr("1.33.3"));
  for (const char* version : {"1.31.11", "1.32.7", "1.33.3", "1.34.0", "garbled"}) {
    EXPECT_THAT(cdi(version), Is(kOk, "CDI")) << version;
  }
}

TEST(Doctor, AWrongKubeletPathIsReportedWithThePathsTried) {
  const FileTree tree;
  const auto kubelet = Listen(tree, "/var/lib/k0s/kubelet/pod-resources/kubelet.sock");
  const Findings findings = CheckKubelet(tree.root(), tree.Path("/a"), tree.Path("/b.sock"));
  EXPECT_THAT(findings, ElementsAre(Is(kFailure, "also tried " + tree.Path("/var/lib/kubelet")),
                                    Is(kFailure, "listens at " + tree.Path("/var/lib/k0s"))));
  EXPECT_THAT(findings.at(0).detail, HasSubstr(tree.Path("/a/kubelet.sock")));
}

TEST(Doctor, OnlyALiveSocketIsARivalAndItIsNotCalled) {
  const FileTree tree;
  const auto kubelet = Listen(tree, "/kubelet.sock");
  const auto ours = Listen(tree, "/accelslice-1.sock");
  const auto rival = Listen(tree, "/acme.sock");
  Listen(tree, "/dead.sock");
  EXPECT_THAT(CheckRivals(tree.Path(), {}), ElementsAre(Is(kWarning, "acme.sock")));
  EXPECT_EQ(accept(rival.get(), nullptr, nullptr), -1);
}

TEST(Doctor, APodServedByAnotherPluginIsNamed) {
  const FileTree tree = {{"/kubelet_internal_checkpoint", R"({"Data": {"PodDeviceEntries": [
      {"PodUID": "u1", "ContainerName": "c", "ResourceName": "acme.com/gpu",
       "DeviceIDs": {"0": ["theirs"]}, "AllocResp": null}]}})"}};
  Snapshot snapshot;
  snapshot.backends["acme"] =
      std::make_shared<BackendDevices>(BackendDevices{.devices = {{.resource = "acme.com/gpu"}}});
  EXPECT_THAT(CheckRivals(tree.Path(), snapshot), ElementsAre(Is(kWarning, "pod u1")));
}

TEST(Doctor, SickDevicesAndMissingLibrariesFail) {
  Snapshot snapshot;
  EXPECT_THAT(CheckDrivers(snapshot), ElementsAre(Is(kWarning, "no accelerator")));
  snapshot.backends["acme"] = std::make_shared<BackendDevices>(BackendDevices{
      .devices = {{.health = Health::Unhealthy("too hot")}}, .problems = {Problem("no libacme")}});
  EXPECT_THAT(CheckDrivers(snapshot),
              ElementsAre(Is(kFailure, "too hot"), Is(kFailure, "no libacme")));
}

TEST(Doctor, BesideAHealthyDeviceOnlyAnUnservedCardFails) {
  Snapshot snapshot;
  snapshot.backends["acme"] = std::make_shared<BackendDevices>(
      BackendDevices{.devices = {{.pci_address = {.bus = 1}}},
                     .problems = {Problem("libacme lacks a symbol"),
                                  Problem("the slot 0000:09:00.0 has a minor alarm"),
                                  Problem("a card has no driver", PciAddress{.bus = 2})}});
  EXPECT_THAT(CheckDrivers(snapshot),
              ElementsAre(Is(kWarning, "symbol"), Is(kWarning, "minor alarm"),
                          Is(kFailure, "no driver"), Is(kOk, "healthy devices: 1")));
}

TEST(Doctor, DirectoriesAreCheckedAndNotMade) {
  const FileTree tree = {{"/file", ""}};
  EXPECT_THAT(CheckStateDirectory(tree.Path("/new/state")), ElementsAre(Is(kOk, "/new/state")));
  EXPECT_FALSE(tree.root().Exists("/new"));
  EXPECT_THAT(CheckStateDirectory(tree.Path("/file/state")), ElementsAre(Is(kFailure, "/file")));
  EXPECT_THAT(CheckCgroups(tree.Path()), ElementsAre(Is(kFailure, "no kubepods")));
}

}  // namespace
}  // namespace accelslice
