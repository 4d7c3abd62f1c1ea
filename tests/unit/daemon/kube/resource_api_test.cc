#include "daemon/kube/resource_api.h"

#include "absl/strings/substitute.h"
#include "daemon/kube/api_client.h"
#include "tests/unit/daemon/kube/tls_server.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/file_tree.h"

namespace accelslice {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pair;

Server::Reply SliceWith(const std::string& device) {
  return {201, absl::Substitute(R"({"metadata":{"name":"s"},
    "spec":{"pool":{"name":"node-1","resourceSliceCount":1},"devices":[{"name":"probe"$0}]}})",
                                device)};
}

class ResourceApiTest : public ::testing::Test {
 protected:
  FakeClock clock_;
  const Identity identity_;
  Server server_{identity_};
  const FileTree files_{
      {"/kubeconfig", absl::Substitute(R"(
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: '$0', certificate-authority-data: $1}}]
users: [{name: u, user: {token: t}}])",
                                       server_.url(), identity_.CertificateData())}};
  const std::unique_ptr<ResourceApi> api_ =
      ConnectResourceApi(files_.Path("/kubeconfig"), "node-1", clock_).value();
};

TEST_F(ResourceApiTest, ReadsOurResultsOfAClaimWithWhatTheirRequestsState) {
  server_.Answer({{200, R"({"metadata":{"uid":"u","namespace":"ml","name":"c"},
    "spec":{"devices":{"requests":[
      {"name":"a","exactly":{"capacity":{"requests":{"memory":"500M"}}}},
      {"name":"b","firstAvailable":[{"name":"big"},{"name":"small","capacity":{"requests":{"cores":"12500m"}}}]}]}},
    "status":{"allocation":{"devices":{"results":[
      {"request":"a","driver":"accelslice.io","pool":"node-1","device":"d0","shareID":"s",
       "consumedCapacity":{"memory":"512Mi"}},
      {"request":"nic","driver":"other.example","pool":"node-1","device":"eth0"},
      {"request":"b/small","driver":"accelslice.io","pool":"node-1","device":"d1","adminAccess":true}]}},
      "reservedFor":[{"resource":"pods","name":"p","uid":"pu"},{"resource":"podgroups","name":"g","uid":"gu"}]}})"}});
  const ClaimObject claim = api_->GetClaim("ml", "c").value();
  EXPECT_EQ(server_.requests().back().path,
            "/apis/resource.k8s.io/v1/namespaces/ml/resourceclaims/c");
  EXPECT_THAT(claim.results, ElementsAre(FieldsAre("a", "node-1", "d0", "s", false,
                                                   ElementsAre(Pair("memory", 500'000'000)),
                                                   ElementsAre(Pair("memory", 512 << 20))),
                                         FieldsAre("b/small", "node-1", "d1", "", true,
                                                   ElementsAre(Pair("cores", 13)), IsEmpty())));
  EXPECT_THAT(claim.pods, ElementsAre(ObjectReference{"pu", "ml", "p"}));
}

TEST_F(ResourceApiTest, ANameCannotLeaveItsPath) {
  EXPECT_THAT(api_->GetClaim("ml", "../secrets/x"), FailsWith("not a Kubernetes name"));
  EXPECT_THAT(server_.requests(), IsEmpty());
}

TEST_F(ResourceApiTest, ReadsASliceBackAsItWasWritten) {
  ResourceDevice device = {
      .name = "d",
      .attributes = {{"a", true}, {"b", int64_t{-1}}, {"c", std::string("text")}},
      .allow_multiple_allocations = true,
      .consumes_counters = {{"set", {{"memory", 1 << 30}}}}};
  device.capacity["memory"] = {1 << 30, CapacityRequestPolicy{1 << 30, 1 << 26, 1 << 26}};
  device.capacity["slices"] = {1, CapacityRequestPolicy{1, 1, 0}};
  const SliceContent content = {{device}, {{"set", {{"memory", 1 << 30}}}}};
  api_->CreateSlice(
          {.name = "s-", .node_uid = "nu", .pool = "node-1", .slice_count = 1, .content = content})
      .IgnoreError();
  std::string body = server_.requests().back().body;
  EXPECT_THAT(body, Not(HasSubstr(R"("step":"0")")));
  server_.Answer({{201, body.replace(body.find("generateName"), 12, "name")}});
  const ResourceSliceObject stored = api_->CreateSlice({}).value();
  EXPECT_EQ(stored.content, content);
  EXPECT_EQ(stored.node_uid, "nu");
}

TEST_F(ResourceApiTest, FindsEachGateByWhatADryRunKeeps) {
  const Server::Reply shared = SliceWith(R"(,"allowMultipleAllocations":true)");
  server_.Answer({SliceWith(""), SliceWith(R"(,"consumesCounters":[{"counterSet":"probe"}])")});
  EXPECT_EQ(MissingGates(api_->FindFeatures().value()), "the feature gate DRAConsumableCapacity");
  server_.Answer({shared, {422, R"({"message":"must reference a counterSet"})"}});
  EXPECT_EQ(MissingGates(api_->FindFeatures().value()), "the feature gate DRAPartitionableDevices");
  server_.Answer({shared, {403}});
  EXPECT_THAT(api_->FindFeatures(), FailsWith("403"));
  for (const httplib::Request& request : server_.requests())
    EXPECT_EQ(request.get_param_value("dryRun"), "All");
}

TEST_F(ResourceApiTest, TellsAClusterWithoutTheApi) {
  server_.Answer({{404, "404 page not found"}});
  EXPECT_THAT(api_->FindFeatures(), FailsWith("Kubernetes 1.34"));
  EXPECT_TRUE(absl::IsUnimplemented(api_->slices().List().status()));
  EXPECT_EQ(server_.requests().back().get_param_value("fieldSelector"),
            "spec.nodeName=node-1,spec.driver=accelslice.io");
}

TEST_F(ResourceApiTest, AContainersClaimsGoByTheirOwnNames) {
  server_.Answer({{200, R"({"metadata":{"uid":"u","namespace":"ml","name":"p"},
    "spec":{"resourceClaims":[{"name":"a","resourceClaimName":"shared"},
                              {"name":"b","resourceClaimTemplateName":"t"},
                              {"name":"c","resourceClaimTemplateName":"t"}],
            "containers":[{"name":"main","resources":{"claims":[{"name":"a"},{"name":"b","request":"r"},{"name":"c"}]}}]},
    "status":{"resourceClaimStatuses":[{"name":"b","resourceClaimName":"p-b-x7"}],
              "extendedResourceClaimStatus":{"resourceClaimName":"p-extended","requestMappings":[
                {"containerName":"main","requestName":"r0"},{"containerName":"other","requestName":"r1"}]}}})"}});
  const PodObject pod =
      ConnectApi(files_.Path("/kubeconfig"), "node-1", clock_).value()->GetPod("ml", "p").value();
  EXPECT_THAT(pod.containers.at(0).claims,
              ElementsAre(FieldsAre("shared", ""), FieldsAre("p-b-x7", "r"),
                          FieldsAre("p-extended", "r0")));
  EXPECT_TRUE(pod.Uses({"", "ml", "shared"}));
  EXPECT_FALSE(pod.Uses({"", "other", "shared"}));
}

}  // namespace
}  // namespace accelslice
