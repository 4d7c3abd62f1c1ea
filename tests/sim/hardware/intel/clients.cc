#include "tests/sim/hardware/intel/clients.h"

#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"

namespace accelslice::sim {
namespace {

using std::chrono::milliseconds;

constexpr int64_t kCyclesPerMs = 19200;

int64_t Nanoseconds(milliseconds time) { return std::chrono::nanoseconds(time).count(); }

// In the largest unit that divides it.
std::string Size(Mebibytes size) {
  return size == Mebibytes() ? "0" : absl::StrCat(size.count(), " MiB");
}

// A client has further buffers that have been evicted, or have no pages yet.
std::string Region(const std::string& name, Mebibytes resident) {
  return absl::StrCat("drm-total-", name, ":\t", Size(resident + Mebibytes(64)), "\ndrm-shared-",
                      name, ":\t0\ndrm-resident-", name, ":\t", Size(resident), "\n");
}

std::string I915Fields(const IntelClient& client, bool discrete) {
  return absl::StrCat(Region("system0", Mebibytes(8)),
                      discrete ? Region("local0", client.memory) : "",
                      Region(discrete ? "stolen-local0" : "stolen-system0", Mebibytes(1)),
                      "drm-engine-copy:\t", Nanoseconds(client.copy), " ns\ndrm-engine-compute:\t",
                      Nanoseconds(client.compute), " ns\ndrm-engine-capacity-compute:\t2");
}

std::string XeFields(const IntelClient& client) {
  const auto cycles = [&](const char* name, milliseconds busy) {
    return absl::StrCat("drm-cycles-", name, ":\t", busy.count() * kCyclesPerMs,
                        "\ndrm-total-cycles-", name, ":\t", client.uptime.count() * kCyclesPerMs,
                        "\n");
  };
  return absl::StrCat(Region("gtt", Mebibytes(8)), Region("vram0", client.memory),
                      cycles("bcs", client.copy), cycles("ccs", client.compute),
                      "drm-engine-capacity-ccs:\t2");
}

void WriteSysfs(Tree& tree, const std::string& directory, const IntelClient& client) {
  tree.WriteFiles(directory + "/total_device_memory_buffer_objects",
                  {{"created_bytes", absl::StrCat((client.memory + Mebibytes(64)).bytes())},
                   {"prelim_resident_created_bytes", absl::StrCat(client.memory.bytes())}});
  tree.WriteFiles(directory, {{"busy/1", absl::StrCat(Nanoseconds(client.copy))},
                              {"busy/4", absl::StrCat(Nanoseconds(client.compute))},
                              {"pid", absl::StrCat(client.pid)}});
}

}  // namespace

void WriteIntelClient(Tree& tree, const PciAddress& function, const IntelClient& client) {
  const HostRoot& root = tree.root();
  const auto names = root.List(function.SysfsPath("drm"));
  if (!tree.Check(names.status())) return;
  const std::string card = function.SysfsPath("drm/" + names->front());
  const std::string driver = root.LinkName(function.SysfsPath("driver")).value_or("");

  std::string fdinfo = "pos:\t0\nflags:\t02100002\nmnt_id:\t26\nino:\t685\n";
  if (root.Exists(card + "/clients")) {
    WriteSysfs(tree, absl::StrCat(card, "/clients/", client.id), client);
  } else {
    absl::StrAppend(&fdinfo, "drm-driver:\t", driver, "\ndrm-client-id:\t", client.id,
                    "\ndrm-pdev:\t", function.ToString(), "\n",
                    driver == "xe" ? XeFields(client)
                                   : I915Fields(client, root.Exists(card + "/lmem_total_bytes")));
  }
  const std::string process = absl::StrCat("/proc/", client.pid);
  tree.Write(absl::StrCat(process, "/fdinfo/", client.descriptor), fdinfo);

  // Unlike those in sysfs, this link is absolute.
  const std::string link = absl::StrCat(process, "/fd/", client.descriptor);
  tree.MakeDirectory(process + "/fd");
  tree.Remove(link);
  std::error_code error;
  std::filesystem::create_symlink("/dev/dri/" + names->back(), root.Path(link), error);
  tree.Check(absl::ErrnoToStatus(error.value(), "cannot link " + link));
}

}  // namespace accelslice::sim
