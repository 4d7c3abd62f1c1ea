// Reads, writes, lists and watches the API server's objects as JSON.
#pragma once

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "daemon/kube/api.h"
#include "daemon/kube/transport.h"
#include "hal/host_root.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"

namespace accelslice {

// Names go into paths, and some come from annotations.
inline absl::Status CheckName(const std::string& name) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '.'; };
  if (!name.empty() && absl::ascii_isalnum(name.front()) && std::ranges::all_of(name, plain)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(Excerpt(name) + " is not a Kubernetes name");
}

// As ConnectApi takes them.
inline absl::StatusOr<Credentials> NodeCredentials(const std::string& kubeconfig,
                                                   const std::string& node_name) {
  ASSIGN_OR_RETURN(Credentials credentials,
                   kubeconfig.empty() ? InClusterCredentials() : KubeconfigCredentials(kubeconfig));
  RETURN_IF_ERROR(Annotate(CheckName(node_name), "set --node-name or NODE_NAME"));
  return credentials;
}

template <typename Read>
absl::StatusOr<std::invoke_result_t<Read, nlohmann::json&>> ParseReply(const std::string& text,
                                                                       const std::string& path,
                                                                       Read read) {
  try {
    nlohmann::json object = nlohmann::json::parse(text);
    return read(object);
  } catch (const nlohmann::json::exception& error) {
    return absl::DataLossError(
        absl::StrCat("the API server's answer to ", path, " is garbled: ", Excerpt(error.what())));
  }
}

template <typename Read>
absl::StatusOr<std::invoke_result_t<Read, nlohmann::json&>> GetObject(Transport& transport,
                                                                      const std::string& path,
                                                                      Read read) {
  ASSIGN_OR_RETURN(const std::string body, transport.Send({.path = path}));
  return ParseReply(body, path, read);
}

// `body` may hold any text.
inline absl::StatusOr<std::string> SendObject(Transport& transport, const std::string& method,
                                              const std::string& path, const nlohmann::json& body) {
  return transport.Send(
      {method, path, {}, body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)});
}

template <typename Object>
class Collection : public ListWatch<Object> {
 public:
  // `path` has a query, which selects the objects.
  Collection(Transport& transport, std::string path, Object (*read)(nlohmann::json&))
      : transport_(transport), path_(std::move(path)), read_(read) {}

  absl::StatusOr<ObjectList<Object>> List() override {
    return GetObject(transport_, path_, [this](nlohmann::json& reply) {
      ObjectList<Object> list = {.resource_version = reply.at("metadata").at("resourceVersion")};
      for (nlohmann::json& item : reply["items"])
        list.items[item.at("metadata").at("uid")] = read_(item);
      return list;
    });
  }

  absl::Status Watch(const std::string& resource_version,
                     const typename ListWatch<Object>::OnEvent& on_event,
                     std::stop_token stop) override {
    const Duration length = Jittered(std::chrono::minutes(8));
    absl::Status failure;
    const auto on_line = [&](const std::string& line) {
      const auto read = ParseReply(line, path_, [&](nlohmann::json& event) {
        if (event.at("type") == "ERROR") {
          failure = ApiError(event.at("object").at("code"), event["object"].value("message", ""));
        } else {
          on_event(ReadEvent(event.at("type"), event.at("object")));
        }
        return failure.ok();
      });
      failure.Update(read.status());
      return failure.ok();
    };
    const absl::StatusOr<std::string> ended = transport_.Send(
        {.path = absl::StrCat(path_, "&watch=true&allowWatchBookmarks=true&resourceVersion=",
                              UrlEscape(resource_version),
                              "&timeoutSeconds=", length / std::chrono::seconds(1)),
         .timeout = length + std::chrono::seconds(30),
         .stop = std::move(stop),
         .on_open = [&] { on_event({}); },
         .on_line = on_line});
    return ended.ok() ? failure : ended.status();
  }

 private:
  WatchEvent<Object> ReadEvent(const std::string& type, nlohmann::json& object) const {
    using Type = typename WatchEvent<Object>::Type;
    if (type == "BOOKMARK") {
      return {
          Type::kBookmark, "", {.resource_version = object.at("metadata").at("resourceVersion")}};
    }
    return {type == "DELETED" ? Type::kDeleted : Type::kChanged, object.at("metadata").at("uid"),
            read_(object)};
  }

  Transport& transport_;
  const std::string path_;
  Object (*const read_)(nlohmann::json&);
};

}  // namespace accelslice
