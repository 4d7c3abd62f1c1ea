#include "daemon/selftest/report.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/utsname.h>

#include <ctime>
#include <memory>
#include <utility>

#include "daemon/selftest/pseudonyms.h"
#include "nlohmann/json.hpp"

namespace accelslice::selftest {
namespace {

using nlohmann::json;
using Kind = HostCopy::Entry::Kind;

// A device's attributes are left out: only its backend knows which of them are serials.
json Describe(const Device& device, Pseudonyms& pseudonyms) {
  json partitions = json::array();
  for (const auto& [name, attributes] : device.partitions) {
    partitions.push_back(pseudonyms.Replace(name));
  }
  return {{"id", pseudonyms.Replace(device.id.str())},
          {"backend", device.backend},
          {"model", pseudonyms.Replace(device.model)},
          {"driverVersion", pseudonyms.Replace(device.driver_version)},
          {"resource", pseudonyms.Replace(device.resource)},
          {"form", std::string(Name(device.form))},
          {"pciAddress", device.pci_address.ToString()},
          {"numaNode", device.numa_node ? json(*device.numa_node) : json()},
          {"memoryMib", device.memory.count()},
          {"cores", device.cores},
          {"deviceNodes", device.device_nodes},
          {"health", std::string(Name(device.health.state))},
          {"partitions", partitions}};
}

std::string KernelRelease() {
  utsname system = {};
  uname(&system);
  return system.release;
}

bool Append(archive* tar, const std::string& path, const HostCopy::Entry& entry) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> header(archive_entry_new(),
                                                                        archive_entry_free);
  const size_t size = entry.kind == Kind::kFile ? entry.text.size() : 0;
  archive_entry_set_pathname(header.get(), path.substr(1).c_str());
  archive_entry_set_mtime(header.get(), std::time(nullptr), 0);
  archive_entry_set_size(header.get(), static_cast<int64_t>(size));
  switch (entry.kind) {
    case Kind::kDirectory:
      archive_entry_set_mode(header.get(), AE_IFDIR | 0755);
      break;
    case Kind::kFile:
      archive_entry_set_mode(header.get(), AE_IFREG | 0644);
      break;
    case Kind::kLink:
      archive_entry_set_mode(header.get(), AE_IFLNK | 0777);
      archive_entry_set_symlink(header.get(), entry.text.c_str());
      break;
  }
  // A warning is about a name's encoding, and the name is stored all the same.
  return archive_write_header(tar, header.get()) >= ARCHIVE_WARN &&
         (size == 0 || std::cmp_equal(archive_write_data(tar, entry.text.data(), size), size));
}

absl::Status WriteArchive(const FileDescriptor& file, const HostCopy& copy) {
  const std::unique_ptr<archive, int (*)(archive*)> tar(archive_write_new(), archive_write_free);
  bool written = archive_write_set_format_pax_restricted(tar.get()) == ARCHIVE_OK &&
                 archive_write_add_filter_gzip(tar.get()) == ARCHIVE_OK &&
                 archive_write_open_fd(tar.get(), file.get()) == ARCHIVE_OK;
  for (const auto& [path, entry] : copy.entries) {
    written = written && Append(tar.get(), path, entry);
  }
  if (written && archive_write_close(tar.get()) == ARCHIVE_OK) return absl::OkStatus();
  const int error = archive_errno(tar.get());
  return absl::ErrnoToStatus(error > 0 ? error : EIO, "cannot write the report");
}

}  // namespace

absl::Status WriteReport(const FileDescriptor& file, Results results, const HostCopy& copy,
                         const std::vector<std::string>& host_names) {
  Pseudonyms pseudonyms(copy, results.devices, host_names);
  HostCopy sent = pseudonyms.Replace(copy);
  for (Finding& finding : results.findings) {
    finding.subject = pseudonyms.Replace(finding.subject);
    finding.detail = pseudonyms.Replace(finding.detail);
  }
  json summary = {{"version", kReportVersion},
                  {"release", results.release},
                  {"kernel", pseudonyms.Replace(KernelRelease())},
                  {"write", results.wrote},
                  {"devices", json::array()},
                  {"unreadable", sent.unreadable}};
  for (const Device& device : results.devices) {
    summary["devices"].push_back(Describe(device, pseudonyms));
  }
  sent.entries["/selftest.json"] = {Kind::kFile, RenderJson(results.findings, std::move(summary))};
  return WriteArchive(file, sent);
}

}  // namespace accelslice::selftest
