#include "hal/driver.h"

#include "gtest/gtest.h"

namespace accelslice {
namespace {

TEST(ScanResult, BytesThatAreNotUtf8AreReplacedAndTheRestStays) {
  ScanResult scan = {.devices = {{.model = "é\xFFz", .partitions = {{"v\xFE", {}}}}},
                     .problems = {Problem("cut\xC3")}};
  scan.devices[0].attributes.Set("chip_name", "\xFF");
  MakeValidUtf8(scan);
  EXPECT_EQ(scan.devices[0].model, "é\uFFFDz");
  EXPECT_TRUE(scan.devices[0].partitions.contains("v\uFFFD"));
  EXPECT_EQ(scan.devices[0].attributes.Text("chip_name"), "\uFFFD");
  EXPECT_EQ(scan.problems[0].text, "cut\uFFFD");
}

}  // namespace
}  // namespace accelslice
