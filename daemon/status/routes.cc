#include "daemon/status/routes.h"

#include <malloc.h>

#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "daemon/status/render.h"

namespace accelslice {
namespace {

using Halves = std::pair<absl::string_view, absl::string_view>;

constexpr char kOk[] = "200 OK";
constexpr char kBadRequest[] = "400 Bad Request";

struct Response {
  const char* status;
  std::string body;
  const char* type = "text/plain; charset=utf-8";
  const char* headers = "";
};

Response Text(const char* status, absl::string_view line) {
  return {status, absl::StrCat(line, "\n")};
}

std::string Unescaped(absl::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (int byte = 0; text[i] == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
                      absl::ascii_isxdigit(text[i + 2]) &&
                      absl::SimpleHexAtoi(text.substr(i + 1, 2), &byte)) {
      plain += static_cast<char>(byte);
      i += 2;
    } else {
      plain += text[i] == '+' ? ' ' : text[i];
    }
  }
  return plain;
}

Response Cordon(const RouteSources& sources, bool lift, absl::string_view query) {
  std::map<absl::string_view, std::string> arguments;
  for (const absl::string_view argument : absl::StrSplit(query, '&')) {
    const Halves halves = absl::StrSplit(argument, absl::MaxSplits('=', 1));
    arguments[halves.first] = Unescaped(halves.second);
  }
  const absl::StatusOr<std::string> done =
      sources.cordon(arguments["device"], lift ? std::nullopt : std::optional(arguments["reason"]));
  if (done.ok()) return Text(kOk, *done);
  const bool mistaken = absl::IsNotFound(done.status()) || absl::IsInvalidArgument(done.status());
  return Text(mistaken ? kBadRequest : "500 Internal Server Error", done.status().message());
}

Response Read(const RouteSources& sources, absl::string_view path) {
  if (path == "/") return {kOk, RenderPage(sources.status()), "text/html; charset=utf-8"};
  if (path == "/metrics") {
    return {kOk, RenderMetrics(sources.status()), "text/plain; version=0.0.4; charset=utf-8"};
  }
  if (path == "/v1/status") return {kOk, RenderJson(sources.status()), "application/json"};
  if (path == "/healthz") return Text(kOk, "ok");
  if (path == "/readyz") {
    const absl::Status ready = sources.ready();
    return ready.ok() ? Text(kOk, "ok") : Text("503 Service Unavailable", ready.message());
  }
  return Text("404 Not Found", "not found; try /, /metrics, /healthz, /readyz or /v1/status");
}

Response Route(const RouteSources& sources, absl::string_view line) {
  const std::vector<absl::string_view> words = absl::StrSplit(line, ' ');
  if (words.size() != 3 || !absl::StartsWith(words[2], "HTTP/1.")) {
    return Text(kBadRequest, "this is not an HTTP/1 request");
  }
  const absl::string_view method = words[0];
  const auto [path, query] = Halves(absl::StrSplit(words[1], absl::MaxSplits('?', 1)));
  if (method == "GET" || method == "HEAD") return Read(sources, path);
  if (sources.cordon && method == "POST" && (path == "/v1/cordon" || path == "/v1/uncordon")) {
    return Cordon(sources, path == "/v1/uncordon", query);
  }
  Response refusal = Text("405 Method Not Allowed", "only GET and HEAD are served");
  refusal.headers = "Allow: GET, HEAD\r\n";
  return refusal;
}

}  // namespace

std::string Respond(const RouteSources& sources, const std::string& request) {
  const Response response = Route(sources, request.substr(0, request.find("\r\n")));
  // A status is built and thrown away, and the heap would otherwise keep its greatest size.
  malloc_trim(0);
  return absl::StrCat("HTTP/1.1 ", response.status, "\r\n", response.headers,  //
                      "Content-Type: ", response.type, "\r\n",                 //
                      "Content-Length: ", response.body.size(), "\r\n",        //
                      "Content-Security-Policy: ", PagePolicy(), "\r\n",
                      "Cache-Control: no-store\r\n"
                      "X-Content-Type-Options: nosniff\r\n"
                      "Connection: close\r\n\r\n",
                      absl::StartsWith(request, "HEAD ") ? "" : response.body);
}

}  // namespace accelslice
