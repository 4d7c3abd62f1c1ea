#include "daemon/kube/credentials.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "hal/files.h"
#include "hal/host_root.h"
#include "hal/status.h"
#include "yaml-cpp/yaml.h"

namespace accelslice {
namespace {

std::string Text(const YAML::Node& map, const std::string& key) {
  const YAML::Node value = map[key];
  return value && !value.IsNull() ? value.as<std::string>() : "";
}

// The error leaves the address out, since it may hold a password.
absl::StatusOr<std::string> ProxyUrl(std::string url) {
  // Kubernetes' client lets a SOCKS proxy resolve the server's name, which libcurl calls socks5h.
  if (url.starts_with("socks5://")) return url.insert(url.find(':'), "h");
  if (url.empty() || url.starts_with("http://") || url.starts_with("https://")) return url;
  return absl::InvalidArgumentError("proxy-url is not an http://, https:// or socks5:// address");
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
    HttpTarget& target = credentials_.target;
    target.tls_server_name = Text(cluster, "tls-server-name");
    ASSIGN_OR_RETURN(target.proxy_url, ProxyUrl(Text(cluster, "proxy-url")));
    ASSIGN_OR_RETURN(target.authority, PemOf(cluster, "certificate-authority"));
    ASSIGN_OR_RETURN(target.certificate, PemOf(user, "client-certificate"));
    ASSIGN_OR_RETURN(target.key, PemOf(user, "client-key"));
    if (target.certificate.empty() != target.key.empty()) {
      return absl::InvalidArgumentError("give both client-certificate and client-key, or neither");
    }
    credentials_.token = Text(user, "token");
    credentials_.token_file = FileOf(user, "tokenFile");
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
    credentials_.target.tls = absl::ConsumePrefix(&address, "https://");
    const bool has_port = address.find(':', address.rfind(']') + 1) != address.npos;
    const absl::StatusOr<TcpEndpoint> server = TcpEndpoint::Parse(
        absl::StrCat(absl::StripPrefix(address, "http://"), has_port ? "" : ":443"));
    // Plain HTTP is for `kubectl proxy`.
    const bool proxied = server.ok() && url.starts_with("http://") && server->host == "127.0.0.1";
    if (!server.ok() || server->host.empty() ||
        !(credentials_.target.tls || (proxied && has_port))) {
      return absl::InvalidArgumentError(
          absl::StrCat("server ", Excerpt(url), " is not an https:// address"));
    }
    credentials_.target.server = *server;
    return absl::OkStatus();
  }

  std::string FileOf(const YAML::Node& map, const std::string& key) const {
    const std::string name = Text(map, key);
    return name.empty() ? name : (directory_ / name).string();
  }

  // What "<key>-data" holds, or else the file that `key` names.
  absl::StatusOr<Pem> PemOf(const YAML::Node& map, const std::string& key) const {
    Pem pem;
    if (!absl::Base64Unescape(Text(map, key + "-data"), &pem.data)) {
      return absl::InvalidArgumentError(key + "-data is not base64");
    }
    if (pem.data.empty()) pem.file = FileOf(map, key);
    return pem;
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
  Credentials credentials = {.target = {.tls = true, .authority = {directory + "/ca.crt"}},
                             .token_file = directory + "/token"};
  if (host == nullptr || port == nullptr || access(credentials.token_file.c_str(), R_OK) != 0) {
    return absl::NotFoundError("there is no service account; run in a pod, or give --kubeconfig");
  }
  credentials.target.server.host = host;
  if (!absl::SimpleAtoi(port, &credentials.target.server.port)) {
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
