#include "absl/strings/str_cat.h"
#include "backends/hip/kfd_topology.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/unit/file_tree.h"

namespace accelslice {
namespace {

// The text stands for the properties of a node, of its memory bank and of its link.
void Check(const std::string& text) {
  static const FileTree host;
  for (const char* folder : {"", "/mem_banks/0", "/io_links/0"}) {
    host.Write(absl::StrCat(hip::kKfdTopology, "/nodes/1", folder, "/properties"), text);
  }
  std::vector<Problem> problems;
  const absl::StatusOr<hip::KfdTopology> topology = hip::ReadKfdTopology(host.root(), problems);
  Require(topology.ok(), "a bad node does not fail the topology");
  Require(problems.empty() != (topology->cpus.empty() && topology->gpus.empty()),
          "a node is either listed or reported");
  for (const hip::KfdNode& gpu : topology->gpus) {
    Require(gpu.cus() >= 0, "a count of CUs is not negative");
    Require(hip::ReadVram(host.root(), gpu).value_or(Mebibytes()) >= Mebibytes(),
            "memory is not negative");
    Require(hip::ReadLinks(host.root(), gpu, {}, problems).size() <= 1, "a file is one link");
  }
}

}  // namespace
}  // namespace accelslice

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  accelslice::Check(std::string(data, data + size));
  return 0;
}
