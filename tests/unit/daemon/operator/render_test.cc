#include "daemon/operator/render.h"

#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"

namespace accelslice {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

api::Status Busy() {
  api::Status status;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(R"(
    devices { id: "d1" model: "M" pci_address: "0000:63:00.0" numa_node: -1 memory_mib: 65520
              health: "unhealthy" health_reason: "reset" form: "either" nominal_memory_gib: 64
              free_memory_gib: 48 free_core_percent: 75 power_watts: 41.2
              grants { namespace: "ml" pod: "a" container: "main" memory_mib: 16380
                       core_percent: 25 memory_enforcement: "none" core_enforcement: "runtime" }
              grants { namespace: "ml" pod: "a" container: "init" borrowed_from: "main" } }
    resources { name: "x.com/gpu" allocatable: 7 }
    waiting { namespace: "ml" pod: "b" reason: "no room" since: "2026-01-01T00:00:00Z" }
    problems: "two\nlines\033")",
                                                            &status));
  return status;
}

TEST(Render, JsonHasDefaultsButNoUnknownReadings) {
  EXPECT_THAT(RenderJson(Busy()),
              AllOf(HasSubstr(R"("ready": false)"), HasSubstr(R"("cores": 0)"),
                    HasSubstr(R"("powerWatts": 41.2)"), Not(HasSubstr("temperature"))));
}

TEST(Render, JsonReplacesInvalidUtf8) {
  api::Status status;
  status.add_devices()->set_model("a\xFFz");
  status.add_problems("cut\xC3");
  EXPECT_THAT(RenderJson(status), AllOf(HasSubstr("a\uFFFDz"), HasSubstr("cut\uFFFD")));
}

TEST(Render, DevicesJsonHasOnlyDevicesAndProblems) {
  EXPECT_EQ(RenderDevicesJson({}), "{\n  \"devices\": [],\n  \"problems\": []\n}\n");
}

TEST(Render, ANodeWithoutAcceleratorsGetsOneLine) {
  EXPECT_EQ(RenderStatus({}), "No accelerators were found on this node.\n");
  EXPECT_EQ(RenderDevices({}), RenderStatus({}));
}

TEST(Render, UnknownValuesAreDashes) {
  EXPECT_THAT(RenderDevices(Busy()),
              testing::ContainsRegex("d1 +M +0000:63:00.0 +- +65520 MiB +- +unhealthy[ -]+41 W\n"));
}

TEST(Render, StatusShowsWhoHoldsWhatAndWhoWaits) {
  EXPECT_THAT(
      RenderStatus(Busy()),
      AllOf(testing::ContainsRegex("1 slice +48/64 GiB +75%"), HasSubstr("d1: unhealthy: reset"),
            HasSubstr("16380 MiB (none)"), HasSubstr("init (borrows from main)"),
            HasSubstr("not connected"), HasSubstr("ml/b since 2026-01-01T00:00:00Z: no room"),
            HasSubstr("Problems:\n  two\\nlines\\x1b\n")));
}

}  // namespace
}  // namespace accelslice
