#include "tests/sim/kubelet/control_plane.h"

#include <httplib.h>

#include <condition_variable>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/strings/str_format.h"
#include "daemon/base/mutex.h"
#include "tests/sim/kubelet/await.h"

namespace accelslice::sim {
namespace {

using Json = nlohmann::json;

constexpr char kJson[] = "application/json";
// Its groups are the API's group, the resource and the object's name.
constexpr char kPath[] =
    "/(api|apis/resource\\.k8s\\.io)/v1(?:/namespaces/[^/]+)?/([a-z]+)/?([^/]*)(?:/status)?";

void DropGatedFields(Json& spec) {
  spec.erase("sharedCounters");
  for (Json& device : spec["devices"]) {
    device.erase("allowMultipleAllocations");
    device.erase("consumesCounters");
    for (Json& capacity : device["capacity"]) capacity.erase("requestPolicy");
  }
}

void Fail(int code, const std::string& message, httplib::Response& response) {
  response.status = code;
  response.set_content(Json{{"message", message}}.dump(), kJson);
}

}  // namespace

class ControlPlane::Impl {
 public:
  Impl() {
    Store("nodes", {{"metadata", {{"name", kNodeName}}}});
    const auto handle = std::bind_front(&Impl::Handle, this);
    server_.Get(kPath, handle).Post(kPath, handle).Put(kPath, handle);
    server_.Patch(kPath, handle).Delete(kPath, handle);
    // Each watch and each kept connection takes a thread.
    server_.new_task_queue = [] { return new httplib::ThreadPool(32); };
    server_.set_tcp_nodelay(true);
    port = server_.bind_to_any_port("127.0.0.1");
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    Await("the control plane", [&] { return server_.is_running(); }).IgnoreError();
  }

  ~Impl() {
    server_.stop();
    thread_.join();
  }

  Json Store(const std::string& resource, Json object) {
    Json& metadata = object["metadata"];
    const std::string name = metadata.at("name");
    Json old = objects[resource].contains(name) ? objects[resource][name] : Json();
    if (old.is_null()) {
      metadata["uid"] = absl::StrFormat("00000000-0000-4000-8000-%012d", events_.size());
      metadata["generation"] = 1;
    } else {
      metadata["uid"] = old["metadata"]["uid"];
      metadata["generation"] =
          old["metadata"]["generation"].get<int>() + (old["spec"] == object["spec"] ? 0 : 1);
    }
    return objects[resource][name] =
               Announce(resource, old.is_null() ? "ADDED" : "MODIFIED", object);
  }

  void Erase(const std::string& resource, const std::string& name) {
    if (const auto gone = objects[resource].extract(name))
      Announce(resource, "DELETED", gone.mapped());
  }

  int port = 0;
  Mutex mutex;  // For all the rest but the server.
  Mode mode = Mode::kServing;
  bool gates = true;
  std::map<std::string, std::map<std::string, Json>> objects;  // By resource and name.
  std::vector<std::string> dra_calls;

 private:
  // A resource version is the number of events so far.
  Json Announce(const std::string& resource, const char* type, Json object) {
    object["metadata"]["resourceVersion"] = std::to_string(events_.size() + 1);
    events_.emplace_back(resource, Json{{"type", type}, {"object", object}}.dump() + "\n");
    changed_.notify_all();
    return object;
  }

  void Handle(const httplib::Request& request, httplib::Response& response) {
    const MutexLock lock(mutex);
    const bool is_dra = request.matches[1] != "api";
    const std::string resource = request.matches[2];
    const std::string name = request.matches[3];
    if (is_dra)
      dra_calls.push_back((request.has_param("dryRun") ? "DRY" : request.method) + " " + resource);
    if (mode == Mode::kAway) return Fail(503, "the server is shutting down", response);
    if (is_dra && mode == Mode::kForbiddingDra)
      return Fail(403, resource + " is forbidden", response);
    if ((is_dra && mode == Mode::kLackingDra) ||
        (!name.empty() && !objects[resource].contains(name)))
      return Fail(404, "not found", response);

    if (request.has_param("watch"))
      return Watch(resource, std::stoul(request.get_param_value("resourceVersion")), response);
    if (request.method == "POST" || request.method == "PUT")
      return Write(request, resource, response);
    if (name.empty()) {
      Json list = {{"metadata", {{"resourceVersion", std::to_string(events_.size())}}}};
      for (const auto& [key, object] : objects[resource]) list["items"].push_back(object);
      return response.set_content(list.dump(), kJson);
    }
    // A patch is accepted, and changes nothing.
    response.set_content(objects[resource][name].dump(), kJson);
    if (request.method == "DELETE") Erase(resource, name);
  }

  void Write(const httplib::Request& request, const std::string& resource,
             httplib::Response& response) {
    Json object = Json::parse(request.body);
    Json& metadata = object["metadata"];
    if (request.method == "POST") {
      metadata["name"] =
          absl::StrCat(metadata.at("generateName").get<std::string>(), events_.size());
    } else if (objects[resource][metadata.at("name")]["metadata"]["resourceVersion"] !=
               metadata["resourceVersion"]) {
      return Fail(409, "the object has been modified", response);
    }
    if (resource == "resourceslices" && !gates) DropGatedFields(object["spec"]);
    response.set_content((request.has_param("dryRun") ? object : Store(resource, object)).dump(),
                         kJson);
  }

  void Watch(const std::string& resource, size_t sent, httplib::Response& response) {
    response.set_chunked_content_provider(
        kJson, [this, resource, sent](size_t, httplib::DataSink& sink) mutable {
          const MutexLock lock(mutex);
          if (sent == events_.size()) changed_.wait_for(mutex, std::chrono::milliseconds(50));
          if (mode == Mode::kAway) return false;
          for (; sent < events_.size(); ++sent) {
            const auto& [of, line] = events_[sent];
            if (of == resource && !sink.write(line.data(), line.size())) return false;
          }
          return sink.is_writable();
        });
  }

  std::vector<std::pair<std::string, std::string>> events_;  // The resource, and a watch's line.
  std::condition_variable_any changed_;
  httplib::Server server_;
  std::thread thread_;
};

ControlPlane::ControlPlane() : impl_(std::make_unique<Impl>()) {}
ControlPlane::~ControlPlane() = default;

std::string ControlPlane::Kubeconfig() const {
  return absl::StrFormat(
      "{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],\n"
      " users: [{name: u, user: {}}], clusters: [{name: c, cluster: {server: "
      "'http://127.0.0.1:%d'}}]}",
      impl_->port);
}

void ControlPlane::SetMode(Mode mode) {
  const MutexLock lock(impl_->mutex);
  impl_->mode = mode;
}

void ControlPlane::SetGates(bool on) {
  const MutexLock lock(impl_->mutex);
  impl_->gates = on;
}

Json ControlPlane::Put(const std::string& resource, Json object) {
  const MutexLock lock(impl_->mutex);
  return impl_->Store(resource, std::move(object));
}

void ControlPlane::Delete(const std::string& resource, const std::string& name) {
  const MutexLock lock(impl_->mutex);
  impl_->Erase(resource, name);
}

Json ControlPlane::Get(const std::string& resource, const std::string& name) const {
  const MutexLock lock(impl_->mutex);
  return impl_->objects[resource].contains(name) ? impl_->objects[resource][name] : Json();
}

std::vector<Json> ControlPlane::List(const std::string& resource) const {
  const MutexLock lock(impl_->mutex);
  std::vector<Json> list;
  for (const auto& [name, object] : impl_->objects[resource]) list.push_back(object);
  return list;
}

std::vector<std::string> ControlPlane::DraCalls() const {
  const MutexLock lock(impl_->mutex);
  return impl_->dra_calls;
}

}  // namespace accelslice::sim
