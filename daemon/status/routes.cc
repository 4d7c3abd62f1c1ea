#include "daemon/status/routes.h"

#include <event2/http.h>
#include <event2/keyvalq_struct.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "daemon/status/render.h"

namespace accelslice {
namespace {

RouteResponse Text(int code, absl::string_view line) { return {code, absl::StrCat(line, "\n")}; }

RouteResponse Probe(const absl::Status& status) {
  return status.ok() ? Text(HTTP_OK, "ok") : Text(HTTP_SERVUNAVAIL, status.message());
}

RouteResponse Post(const RouteSources& sources, const std::string& path, const std::string& query) {
  evkeyvalq arguments;
  const absl::Cleanup clear = [&] { evhttp_clear_headers(&arguments); };
  if (evhttp_parse_query_str(query.c_str(), &arguments) != 0) {
    return Text(HTTP_BADREQUEST, "the query is not of the form device=ID&reason=TEXT");
  }
  const auto argument = [&](const char* name) {
    return std::string(absl::NullSafeStringView(evhttp_find_header(&arguments, name)));
  };
  const std::optional<std::string> reason =
      path == "/v1/cordon" ? std::optional(argument("reason")) : std::nullopt;
  const absl::StatusOr<std::string> done = path == "/v1/dismiss"
                                               ? sources.dismiss(argument("device"))
                                               : sources.cordon(argument("device"), reason);
  if (done.ok()) return Text(HTTP_OK, *done);
  const bool mistaken = absl::IsNotFound(done.status()) || absl::IsInvalidArgument(done.status());
  return Text(mistaken ? HTTP_BADREQUEST : HTTP_INTERNAL, done.status().message());
}

RouteResponse Get(const RouteSources& sources, absl::string_view path) {
  if (path == "/") return {HTTP_OK, RenderPage(sources.status()), "text/html; charset=utf-8"};
  if (path == "/metrics") {
    return {HTTP_OK, RenderMetrics(sources.status()), "text/plain; version=0.0.4; charset=utf-8"};
  }
  if (path == "/v1/status") return {HTTP_OK, RenderJson(sources.status()), "application/json"};
  if (path == "/healthz") return Probe(sources.live());
  if (path == "/readyz") return Probe(sources.ready());
  return Text(HTTP_NOTFOUND, "not found; try /, /metrics, /healthz, /readyz or /v1/status");
}

}  // namespace

RouteResponse Route(const RouteSources& sources, absl::string_view method,
                    absl::string_view target) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(target, absl::MaxSplits('?', 1));
  const auto& [path, query] = parts;
  if (method == "GET") return Get(sources, path);
  const bool takes_post = (sources.cordon && (path == "/v1/cordon" || path == "/v1/uncordon")) ||
                          (sources.dismiss && path == "/v1/dismiss");
  if (method == "POST" && takes_post) return Post(sources, path, query);
  return Text(HTTP_BADMETHOD, "only GET and HEAD are served");
}

}  // namespace accelslice
