#include "daemon/kubectl/fleet.h"

#include <thread>

#include "absl/strings/str_cat.h"
#include "httplib.h"
#include "tests/sim/kubelet/await.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using absl::StrCat;

constexpr char kServing[] = R"({"scheduler": "default", "version": "serving", "later": 1})";

std::string Node(const std::string& name, const std::string& condition = "Ready") {
  return StrCat(R"({"metadata": {"name": ")", name, R"("}, "status": {"conditions": [{"type": ")",
                condition, R"("}]}})");
}

std::string Pod(const std::string& name, const std::string& node, bool privileged = true) {
  return StrCat(R"({"metadata": {"uid": "u", "namespace": "ns", "name": ")", name,
                R"("}, "status": {"phase": "Running"}, "spec": {"nodeName": ")", node,
                R"(", "volumes": [{"hostPath": {}}], "containers": [{"securityContext": )",
                R"({"privileged": )", privileged ? "true" : "false",
                R"(}, "ports": [{"name": "http", "containerPort": 7}]}]}})");
}

std::string Page(const std::string& items, const std::string& next = "") {
  return StrCat(R"({"metadata": {"continue": ")", next, R"("}, "items": [)", items, "]}");
}

std::string StatusPath(const std::string& pod) {
  return StrCat("/api/v1/namespaces/ns/pods/", pod, ":7/proxy/v1/status");
}

class FleetTest : public ::testing::Test {
 protected:
  struct Reply {
    std::string body;
    int code = 200;
  };

  // Replies go by the path, followed by the token of a later page.
  absl::StatusOr<NodeReports> Read(const std::map<std::string, Reply>& replies,
                                   const std::vector<std::string>& names = {}) {
    httplib::Server server;
    server.Get(".*", [&](const httplib::Request& request, httplib::Response& response) {
      const Reply& reply = replies.at(request.path + request.get_param_value("continue"));
      response.status = reply.code;
      response.set_content(reply.body, "application/json");
    });
    server.set_keep_alive_max_count(1);
    const int port = server.bind_to_any_port("127.0.0.1");
    const std::jthread thread([&] { server.listen_after_bind(); });
    EXPECT_OK(sim::Await("the server", [&] { return server.is_running(); }));
    absl::StatusOr<NodeReports> reports =
        Fleet({{"127.0.0.1", port}}, {.node_timeout = std::chrono::minutes(1)}).Read(names);
    server.stop();
    return reports;
  }
};

TEST_F(FleetTest, EachNodeGetsItsOwnOutcome) {
  const absl::StatusOr<NodeReports> reports = Read({
      {"/api/v1/nodes",
       {Page(StrCat(Node("dead"), ",", Node("garbled"), ",", Node("handover")), "+2")}},
      {"/api/v1/nodes+2",
       {Page(StrCat(Node("host", "AccelsliceDevicesHealthy"), ",", Node("stale"), ",",
                    Node("none")))}},
      {"/api/v1/pods",
       {Page(StrCat(Pod("d", "dead"), ",", Pod("g", "garbled"), ",", Pod("old", "handover"), ",",
                    Pod("new", "handover"), ",", Pod("s", "stale"), ",",
                    Pod("x", "none", false)))}},
      {StatusPath("d"), {R"({"message": "connection refused"})", 503}},
      {StatusPath("g"), {"<html>"}},
      {StatusPath("old"), {R"({"problems": ["standing by"]})"}},
      {StatusPath("new"), {kServing}},
      {StatusPath("s"), {R"({"scheduler": "default", "node": "other"})"}},
      {"/api/v1/nodes/host:9410/proxy/v1/status", {kServing}},
  });

  ASSERT_OK(reports);
  ASSERT_EQ(reports->size(), 5);
  EXPECT_THAT(reports->at(0).status,
              FailsWith("pod ns/d: the API server answered 503: connection"));
  EXPECT_THAT(reports->at(1).status, FailsWith("pod ns/g"));
  EXPECT_EQ(reports->at(2).status.value_or(api::Status()).version(), "serving");
  EXPECT_EQ(reports->at(3).status.value_or(api::Status()).version(), "serving");
  EXPECT_THAT(reports->at(4).status, FailsWith("the answer came from node"));
}

TEST_F(FleetTest, ANamedNodeIsReportedWithoutADaemon) {
  const auto reports =
      Read({{"/api/v1/nodes/n", {Node("n")}}, {"/api/v1/pods", {Page("")}}}, {"n", "n"});

  ASSERT_OK(reports);
  ASSERT_EQ(reports->size(), 1);
  EXPECT_THAT(reports->at(0).status, FailsWith("no daemon was found"));
}

TEST_F(FleetTest, AFailureOfTheWholeNamesItsCause) {
  EXPECT_THAT(Read({}, {"../secrets"}), FailsWith("is not a Kubernetes name"));
  EXPECT_THAT(Read({{"/api/v1/pods", {"dial tcp: no route\n", 500}}}), FailsWith("no route"));
  EXPECT_THAT(Read({{"/api/v1/pods", {"[]"}}}), FailsWith("garbled"));
}

}  // namespace
}  // namespace accelslice
