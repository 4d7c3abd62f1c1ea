#include "daemon/selftest/pseudonyms.h"

#include <vector>

#include "gtest/gtest.h"

namespace accelslice::selftest {
namespace {

HostCopy Files(const std::map<std::string, std::string>& files) {
  HostCopy copy;
  for (const auto& [path, text] : files) copy.entries[path] = {HostCopy::Entry::Kind::kFile, text};
  return copy;
}

Device Named(const std::string& id) { return {.id = DeviceId(id), .backend = "toy"}; }

TEST(Pseudonyms, ANumberGetsOneStandInInEitherBase) {
  // In hexadecimal, this serial has no letter.
  const HostCopy copy =
      Files({{"/sys/a/unique_id", "1234567890123456\n"},
             {"/sys/b/properties", "unique_id 1311768467284833366\nhive_id 0\n"}});
  Pseudonyms pseudonyms(copy, std::vector{Named("toy-1234567890123456-p3")}, {});

  EXPECT_EQ(pseudonyms.Replace(copy).entries,
            Files({{"/sys/a/unique_id", "a000000000000001\n"},
                   {"/sys/b/properties", "unique_id 11529215046068469761\nhive_id 0\n"}})
                .entries);
  EXPECT_EQ(pseudonyms.Replace("toy-1234567890123456-p3"), "toy-a000000000000001-p3");
}

TEST(Pseudonyms, SerialsStayDistinctAndAddressesStay) {
  Pseudonyms pseudonyms(
      {}, std::vector{Named("toy-AM123456"), Named("toy-AM1234567"), Named("toy-0000-00-00.0")},
      {});
  EXPECT_EQ(pseudonyms.Replace("toy-AM1234567, am123456, toy-0000-00-00.0"),
            "toy-serial2, serial1, toy-0000-00-00.0");
}

TEST(Pseudonyms, AnyUuidIsReplaced) {
  Pseudonyms pseudonyms({}, std::vector{Named("toy-GPU-5fd4a1c2-0b1e-4c3d-9a8b-7c6d5e4f3a2b")}, {});
  EXPECT_EQ(pseudonyms.Replace("MIG-11111111-2222-3333-4444-555555555555 on "
                               "GPU-5FD4A1C2-0B1E-4C3D-9A8B-7C6D5E4F3A2B"),
            "MIG-00000000-0000-0000-0000-000000000002 on GPU-00000000-0000-0000-0000-000000000001");
}

TEST(Pseudonyms, HostNamesAreReplacedAsWholeWords) {
  const std::vector<std::string> names = {"gpu.example.org\n", "", "gpu", "dev"};
  const HostCopy copy = Files({{"/dev/card", ""}, {"/etc/vdev/gpu.conf", "gpu_id 1 on GPU"}});
  Pseudonyms pseudonyms(copy, {}, names);

  EXPECT_EQ(pseudonyms.Replace("gpu.example.org has amdgpu"), "host1 has amdgpu");
  EXPECT_EQ(pseudonyms.Replace(copy).entries,
            Files({{"/dev/card", ""}, {"/etc/vdev/host1.conf", "gpu_id 1 on host1"}}).entries);
}

}  // namespace
}  // namespace accelslice::selftest
