#include "tests/bench/api_server.h"

#include <httplib.h>

#include <atomic>
#include <condition_variable>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/strings/str_format.h"
#include "daemon/base/mutex.h"
#include "tests/sim/kubelet/await.h"
#include "tests/unit/daemon/kube/tls_server.h"

namespace accelslice::sim {
namespace {

using Json = nlohmann::json;

constexpr char kJson[] = "application/json";

// Objects are only ever added, so an object's resource version is its place in the list, from 1.
struct Collection {
  std::vector<Json> items;
  // Each watch ends the one before, whose client is a daemon that has been stopped.
  int newest_watch = 0;

  void Add(Json object) {
    object["metadata"]["resourceVersion"] = std::to_string(items.size() + 1);
    items.push_back(std::move(object));
  }
};

}  // namespace

class ApiServer::Impl {
 public:
  Impl() {
    nodes_.Add({{"metadata", {{"name", kNodeName}, {"uid", kNodeName}}}});
    Serve("/api/v1/nodes", nodes_);
    Serve("/api/v1/pods", pods_);
    const auto accept = [this](const httplib::Request&, httplib::Response& response) {
      ++calls;
      response.set_content("{}", kJson);
    };
    server_.Patch(".*", accept).Post(".*", accept);
    server_.Get(".*", [this](const httplib::Request&, httplib::Response& response) {
      ++calls;
      response.status = 404;
    });
    // Like the real server, it keeps connections and does not hold small replies back.
    server_.set_keep_alive_max_count(1'000'000).set_keep_alive_timeout(90).set_tcp_nodelay(true);
    port = server_.bind_to_any_port("127.0.0.1");
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    // A server that never runs shows as a watch that never comes.
    Await("the API server", [&] { return server_.is_running(); }).IgnoreError();
  }

  ~Impl() {
    {
      const MutexLock lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_all();
    server_.stop();
    thread_.join();
  }

  void AddPod(Json pod) {
    const MutexLock lock(mutex_);
    pods_.Add(std::move(pod));
    changed_.notify_all();
  }

  const Identity identity;
  int port = 0;
  std::atomic<int> calls = 0;
  std::atomic<int> watches = 0;

 private:
  void Serve(const std::string& path, Collection& collection) {
    server_.Get(path, [&](const httplib::Request& request, httplib::Response& response) {
      const MutexLock lock(mutex_);
      if (request.has_param("watch")) {
        Watch(collection, std::stoul(request.get_param_value("resourceVersion")), response);
        return;
      }
      ++calls;
      const Json metadata = {{"resourceVersion", std::to_string(collection.items.size())}};
      response.set_content(Json{{"metadata", metadata}, {"items", collection.items}}.dump(), kJson);
    });
  }

  void Watch(Collection& collection, size_t sent, httplib::Response& response) {
    ++watches;
    const int watch = ++collection.newest_watch;
    changed_.notify_all();
    response.set_chunked_content_provider(
        kJson, [this, &collection, watch, sent](size_t, httplib::DataSink& sink) mutable {
          const MutexLock lock(mutex_);
          while (!stopping_ && collection.newest_watch == watch) {
            if (sent < collection.items.size()) {
              const std::string event =
                  Json{{"type", "ADDED"}, {"object", collection.items[sent++]}}.dump() + "\n";
              return sink.write(event.data(), event.size());
            }
            changed_.wait(mutex_);
          }
          return false;
        });
  }

  Mutex mutex_;  // For the three members below.
  Collection nodes_;
  Collection pods_;
  bool stopping_ = false;
  std::condition_variable_any changed_;

  httplib::SSLServer server_{identity.certificate.get(), identity.key.get()};
  std::thread thread_;
};

ApiServer::ApiServer() : impl_(std::make_unique<Impl>()) {}
ApiServer::~ApiServer() = default;

std::string ApiServer::Kubeconfig() const {
  return absl::StrFormat(
      "current-context: c\n"
      "contexts: [{name: c, context: {cluster: c, user: u}}]\n"
      "users: [{name: u, user: {token: t}}]\n"
      "clusters:\n"
      "- {name: c, cluster: {server: 'https://127.0.0.1:%d', certificate-authority-data: '%s'}}\n",
      impl_->port, impl_->identity.CertificateData());
}

void ApiServer::AddRunningPod(const std::string& uid, const Pod& pod) {
  Json spec = {{"nodeName", kNodeName}};
  for (const Container& container : pod.containers) {
    Json object = {{"name", container.name}};
    for (const auto& [resource, count] : container.limits) {
      object["resources"]["limits"][resource] = std::to_string(count);
    }
    spec[container.kind == Container::Kind::kApp ? "containers" : "initContainers"].push_back(
        object);
  }
  impl_->AddPod({{"metadata", {{"uid", uid}, {"namespace", pod.pod_namespace}, {"name", pod.name}}},
                 {"spec", spec},
                 {"status", {{"phase", "Running"}}}});
}

int ApiServer::calls() const { return impl_->calls; }
int ApiServer::watches() const { return impl_->watches; }

}  // namespace accelslice::sim
