#include "daemon/status/render.h"

#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"

namespace accelslice {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

api::Status Parse(const std::string& text) {
  api::Status status;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &status));
  return status;
}

api::Status Busy() {
  return Parse(R"(
    devices { id: "d1" model: "M" pci_address: "0000:63:00.0" numa_node: -1 memory_mib: 65520
              health: "unhealthy" health_reason: "reset" form: "either" nominal_memory_gib: 64
              free_memory_gib: 48 free_core_percent: 75 power_watts: 41.2
              grants { namespace: "ml" pod: "a" container: "main" memory_mib: 16380
                       core_percent: 25 memory_enforcement: "none" core_enforcement: "runtime" }
              grants { namespace: "ml" pod: "a" container: "init" borrowed_from: "main"
                       memory_mib: 16380 core_percent: 25 } }
    resources { name: "x.com/gpu" allocatable: 7 }
    waiting { namespace: "ml" pod: "b" reason: "no room" since: "2026-01-01T00:00:00Z" }
    problems: "two\nlines\033")");
}

TEST(Render, JsonHasDefaultsButNoUnknownReadings) {
  EXPECT_THAT(RenderJson(Busy()),
              AllOf(HasSubstr(R"("ready": false)"), HasSubstr(R"("cores": 0)"),
                    HasSubstr(R"("powerWatts": 41.2)"), Not(HasSubstr("temperature"))));
}

TEST(Render, DevicesJsonHasOnlyDevicesProblemsAndNotices) {
  EXPECT_EQ(RenderDevicesJson({}),
            "{\n  \"devices\": [],\n  \"problems\": [],\n  \"notices\": []\n}\n");
}

TEST(Render, ANodeWithoutAcceleratorsGetsOneLine) {
  api::Status status;
  status.set_ready(true);
  EXPECT_EQ(RenderStatus(status), "No accelerators were found on this node.\n");
  EXPECT_EQ(RenderDevices(status), RenderStatus(status));
}

TEST(Render, UnknownValuesAreDashes) {
  EXPECT_THAT(RenderDevices(Busy()),
              testing::ContainsRegex("d1 +M +0000:63:00.0 +- +65520 MiB +- +unhealthy[ -]+41 W\n"));
}

TEST(Render, StatusShowsWhoHoldsWhatAndWhoWaits) {
  EXPECT_THAT(
      RenderStatus(Busy()),
      AllOf(HasSubstr("memory [aaaaa...............] 16/64 GiB"),
            HasSubstr("\n  free to book: 48 GiB and 75%\n  measured: 41 W\n"),
            HasSubstr("d1 is unhealthy: reset\n    on it: ml/a\n"),
            HasSubstr("a  ml/a main\n       booked: 16 GiB (limit: none until a program uses"),
            HasSubstr("init\n       booked: borrows from main\n"),
            HasSubstr("not connected: x.com/gpu"),
            HasSubstr("ml/b has waited since 2026-01-01T00:00:00Z: no room"),
            HasSubstr("Problem: two\\nlines\\x1b\n")));
}

TEST(Render, ThePageHasTroubleFirstAndABarForEachPod) {
  const std::string page = RenderPage(Busy());
  EXPECT_LT(page.find("d1 is unhealthy"), page.find("ml/b has waited"));
  EXPECT_LT(page.find("ml/b has waited"), page.find("width:25%' title='ml/a'"));
  EXPECT_THAT(page, AllOf(HasSubstr("width:25%"), Not(HasSubstr("Nothing is wrong"))));
}

TEST(Render, MetricsHaveBaseUnitsAndNoUnknownReadingsOrBorrowedGrants) {
  EXPECT_THAT(RenderMetrics(Busy()),
              AllOf(HasSubstr("accelslice_device_healthy{device=\"d1\"} 0\n"),
                    HasSubstr("accelslice_device_free_memory_bytes{device=\"d1\"} 51539607552\n"),
                    HasSubstr("container=\"main\",device=\"d1\"} 0.25\n"),
                    Not(HasSubstr("celsius{")), Not(HasSubstr("\"init\""))));
}

TEST(Render, MeasuredUseStandsBesideTheLimitersCountAndOnlyWhereItIsKnown) {
  api::Status status = Busy();
  api::Grant& grant = *status.mutable_devices(0)->mutable_grants(0);
  grant.set_memory_used_mib(1024);
  EXPECT_THAT(RenderStatus(status),
              HasSubstr("(limit: runtime)\n       measured: limiter counts 1024 MiB\n"));
  EXPECT_THAT(RenderMetrics(status),
              AllOf(Not(HasSubstr("measured_bytes{")), Not(HasSubstr("over_memory{")),
                    Not(HasSubstr("utilization_ratio{"))));

  grant.set_measured_memory_mib(20480);
  grant.set_utilization_percent(20);
  grant.set_over_memory(true);
  const std::string figures = "uses 20480 MiB (above its cap), 20% busy, limiter counts 1024 MiB";
  EXPECT_THAT(RenderStatus(status), HasSubstr(figures));
  EXPECT_THAT(RenderPage(status), HasSubstr(figures));
  const std::string labels = R"({namespace="ml",pod="a",container="main",device="d1"} )";
  EXPECT_THAT(RenderMetrics(status),
              AllOf(HasSubstr("grant_memory_measured_bytes" + labels + "21474836480\n"),
                    HasSubstr("grant_memory_used_bytes" + labels + "1073741824\n"),
                    HasSubstr("grant_utilization_ratio" + labels + "0.2\n"),
                    HasSubstr("grant_over_memory" + labels + "1\n")));
}

TEST(Render, ADeviceThatIsHeldBackSaysWhy) {
  api::Status status = Busy();
  status.mutable_devices(0)->set_held_back_reason("full");
  EXPECT_THAT(RenderStatus(status),
              AllOf(HasSubstr("d1 is held back: full\n"), HasSubstr("unhealthy,held back")));
  EXPECT_THAT(RenderPage(status), HasSubstr("<b class=warn>held back</b>"));
  EXPECT_THAT(RenderMetrics(status), HasSubstr("device_held_back{device=\"d1\"} 1\n"));
}

TEST(Render, WaitingForRoomIsNoTroubleButBeingStuckIs) {
  api::Status status = Parse(R"(
    ready: true
    waiting { namespace: "ml" pod: "b" reason: "no room" since: "T" }
    waiting_claims { namespace: "ml" claim: "c" pods: ["p", "q"] reason: "full" since: "T" })");
  EXPECT_THAT(RenderStatus(status),
              StartsWith("Waiting for room:\n  ml/b has waited since T: no room\n"
                         "  claim ml/c of p, q has waited since T: full\n"));
  EXPECT_THAT(RenderPage(status), AllOf(HasSubstr("Nothing is wrong"), HasSubstr("claim ml/c")));
  EXPECT_THAT(RenderMetrics(status),
              AllOf(HasSubstr("_waiting_pods 1\n"), HasSubstr("_waiting_claims 1\n"),
                    HasSubstr("_stuck_pods 0\n"), HasSubstr("_stuck_claims 0\n")));

  status.mutable_waiting_claims(0)->set_stuck(true);
  EXPECT_THAT(RenderStatus(status), StartsWith("Needs attention:\n  claim ml/c of p, q has"));
  EXPECT_THAT(RenderPage(status), Not(HasSubstr("Nothing is wrong")));
  EXPECT_THAT(RenderMetrics(status),
              AllOf(HasSubstr("_stuck_pods 0\n"), HasSubstr("_stuck_claims 1\n")));
}

TEST(Render, DraIsMentionedOnlyWhileItIsInUse) {
  EXPECT_THAT(RenderJson(Busy()), Not(HasSubstr(R"("dra")")));
  EXPECT_THAT(RenderStatus(Busy()), Not(HasSubstr("DRA")));
  EXPECT_THAT(RenderMetrics(Busy()), Not(HasSubstr("\naccelslice_dra_")));

  const api::Status status = Parse(R"(dra { registered: true whole_only_reason: "no gate" })");
  for (const std::string& text : {RenderStatus(status), RenderPage(status)}) {
    EXPECT_THAT(text, AllOf(HasSubstr("ResourceSlices are not up to date"), HasSubstr(": no gate"),
                            HasSubstr("DRA: registered, not published")));
  }
  EXPECT_THAT(RenderMetrics(status),
              AllOf(HasSubstr("_dra_registered 1\n"), HasSubstr("_dra_published 0\n"),
                    HasSubstr("_dra_whole_only 1\n")));
}

TEST(Render, EvictionsAreCountedByReason) {
  const api::Status status =
      Parse(R"(evictions { reason: "NoRoom" count: 3 } evictions { reason: "Other" })");
  EXPECT_THAT(RenderStatus(status), HasSubstr("since the daemon started: 3 NoRoom\n"));
  EXPECT_THAT(RenderMetrics(status), AllOf(HasSubstr("evictions_total{reason=\"NoRoom\"} 3\n"),
                                           HasSubstr("evictions_total{reason=\"Other\"} 0\n")));
}

TEST(Render, TheMergedConfigurationKeepsItsLines) {
  const api::Status status =
      Parse(R"(matched_nodes: ["nodes[0]", "nodes[2]"] merged_config: "models:\n  <u>: {}\n")");
  EXPECT_THAT(RenderStatus(status),
              HasSubstr("with nodes[0], nodes[2]:\n  models:\n    <u>: {}\n"));
  EXPECT_THAT(RenderPage(status), HasSubstr("models:\n  &lt;u&gt;: {}\n</pre>"));
  EXPECT_THAT(RenderPage(Busy()), Not(HasSubstr("Configuration")));
}

TEST(Render, NamelessPodsShareOneSeries) {
  api::Status status;
  api::Device& device = *status.add_devices();
  for (int i = 0; i < 2; ++i) device.add_grants()->set_core_percent(25);
  EXPECT_THAT(RenderMetrics(status), HasSubstr("pod=\"\",container=\"\",device=\"\"} 0.5\n"));
}

TEST(Render, MarkupInANameStaysText) {
  const std::string name = "<u a='$1'>\"\n\uFFFD";
  api::Status status = Busy();
  status.set_node(name);
  status.add_changes()->set_message(name);
  status.mutable_devices(0)->set_model(name);
  status.mutable_devices(0)->mutable_grants(0)->set_pod(name);
  status.mutable_devices(0)->mutable_grants(0)->set_claim(name);
  status.mutable_devices(0)->mutable_grants(0)->set_claim_uid(name);
  status.add_waiting_claims()->set_reason(name);
  EXPECT_THAT(RenderPage(status),
              AllOf(HasSubstr("&lt;u a=&#39;$1&#39;&gt;&quot;\\n\uFFFD"), Not(HasSubstr("<u "))));
  EXPECT_THAT(RenderMetrics(status), HasSubstr("pod=\"<u a='$1'>\\\"\\n\uFFFD\""));
  EXPECT_THAT(RenderStatus(status), Not(HasSubstr("\"\n")));
}

}  // namespace
}  // namespace accelslice
