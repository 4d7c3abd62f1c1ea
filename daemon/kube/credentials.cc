#include "daemon/kube/credentials.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "hal/host_root.h"
#include "hal/status.h"
#include "yaml-cpp/yaml.h"

namespace accelslice {
namespace {

std::string Text(const YAML::Node& map, const std::string& key) {
  const YAML::Node value = map[key];
  return value && !value.IsNull() ? value.as<std::string>() : "";
}

// Reads one kubeconfig. Its methods throw YAML::Exception.
class Kubeconfig {
 public:
  Kubeconfig(const std::string& path, const std::string& text)
      : directory_(std::filesystem::path(path).parent_path()), document_(YAML::Load(text)) {}

  absl::StatusOr<Credentials> Read() && {
    ASSIGN_OR_RETURN(const YAML::Node context,
                     Named("context", Text(document_, "current-context")));
    ASSIGN_OR_RETURN(const YAML::Node cluster, Named("cluster", Text(context, "cluster")));
    ASSIGN_OR_RETURN(const YAML::Node user, Named("user", Text(context, "user")));
    if (cluster["insecure-skip-tls-verify"].as<bool>(false)) {
      return absl::InvalidArgumentError(
          "insecure-skip-tls-verify is refused; give a certificate-authority");
    }
    if (user["exec"] || user["auth-provider"]) {
      return absl::InvalidArgumentError(
          "credential plugins are not run; give a token or a client certificate");
    }
    RETURN_IF_ERROR(SetServer(Text(cluster, "server")));
    ASSIGN_OR_RETURN(credentials_.ca_file, FileOf(cluster, "certificate-authority"));
    ASSIGN_OR_RETURN(credentials_.certificate_file, FileOf(user, "client-certificate"));
    ASSIGN_OR_RETURN(credentials_.key_file, FileOf(user, "client-key"));
    if (credentials_.certificate_file.empty() != credentials_.key_file.empty()) {
      return absl::InvalidArgumentError("give both client-certificate and client-key, or neither");
    }
    // As in Kubernetes' own client, the file wins, since it can be rotated.
    ASSIGN_OR_RETURN(credentials_.token_file, FileOf(user, "tokenFile"));
    if (const std::string token = Text(user, "token");
        credentials_.token_file.empty() && !token.empty()) {
      ASSIGN_OR_RETURN(credentials_.token_file, KeepInMemory(token));
    }
    return std::move(credentials_);
  }

 private:
  absl::StatusOr<YAML::Node> Named(const std::string& kind, const std::string& name) const {
    for (const YAML::Node& entry : document_[kind + "s"]) {
      if (Text(entry, "name") == name && entry[kind]) return entry[kind];
    }
    return absl::InvalidArgumentError(absl::StrCat("there is no ", kind, " ", Excerpt(name)));
  }

  absl::Status SetServer(const std::string& url) {
    const size_t path = std::min(url.find('/', url.find("//") + 2), url.size());
    credentials_.path_prefix = std::string(absl::StripSuffix(url.substr(path), "/"));
    absl::string_view address(url.data(), path);
    credentials_.tls = absl::ConsumePrefix(&address, "https://");
    const bool has_port = address.find(':', address.rfind(']') + 1) != address.npos;
    const absl::StatusOr<TcpEndpoint> server = TcpEndpoint::Parse(
        absl::StrCat(absl::StripPrefix(address, "http://"), has_port ? "" : ":443"));
    // Plain HTTP is for `kubectl proxy`.
    const bool proxied = server.ok() && url.starts_with("http://") && server->host == "127.0.0.1";
    if (!server.ok() || server->host.empty() || !(credentials_.tls || (proxied && has_port))) {
      return absl::InvalidArgumentError(
          absl::StrCat("server ", Excerpt(url), " is not an https:// address"));
    }
    credentials_.server = *server;
    return absl::OkStatus();
  }

  // The file that `key` names, or one that holds "<key>-data".
  absl::StatusOr<std::string> FileOf(const YAML::Node& map, const std::string& key) {
    if (const std::string base64 = Text(map, key + "-data"); !base64.empty()) {
      std::string content;
      if (absl::Base64Unescape(base64, &content)) return KeepInMemory(content);
      return absl::InvalidArgumentError(key + "-data is not base64");
    }
    const std::string name = Text(map, key);
    return name.empty() ? name : (directory_ / name).string();
  }

  absl::StatusOr<std::string> KeepInMemory(const std::string& content) {
    ASSIGN_OR_RETURN(MemoryFile file, MemoryFile::Make("credential", content));
    return credentials_.memory_files.emplace_back(std::move(file)).path();
  }

  const std::filesystem::path directory_;
  const YAML::Node document_;
  Credentials credentials_;
};

}  // namespace

absl::StatusOr<Credentials> InClusterCredentials() {
  const std::string directory = "/var/run/secrets/kubernetes.io/serviceaccount";
  const char* host = std::getenv("KUBERNETES_SERVICE_HOST");
  const char* port = std::getenv("KUBERNETES_SERVICE_PORT");
  Credentials credentials = {.ca_file = directory + "/ca.crt", .token_file = directory + "/token"};
  if (host == nullptr || port == nullptr || access(credentials.token_file.c_str(), R_OK) != 0) {
    return absl::NotFoundError("there is no service account; run in a pod, or give --kubeconfig");
  }
  credentials.server.host = host;
  if (!absl::SimpleAtoi(port, &credentials.server.port)) {
    return absl::InvalidArgumentError("KUBERNETES_SERVICE_PORT is not a number: " + Excerpt(port));
  }
  return credentials;
}

absl::StatusOr<Credentials> KubeconfigCredentials(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, size_t{1} << 20));
  try {
    return Annotate(Kubeconfig(path, text).Read(), path);
  } catch (const YAML::Exception& error) {
    return absl::InvalidArgumentError(absl::StrCat(path, " is not a kubeconfig: ", error.what()));
  }
}

}  // namespace accelslice
