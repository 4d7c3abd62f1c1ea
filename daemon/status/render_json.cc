#include "daemon/status/render.h"
#include "google/protobuf/util/json_util.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

namespace pb = google::protobuf;
using Json = nlohmann::ordered_json;

Json ToJson(const api::Status& status) {
  pb::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  std::string text;
  const auto printed = pb::util::MessageToJsonString(status, &text, options);
  if (printed.ok()) return Json::parse(text);
  return {{"devices", Json::array()},
          {"problems", Json::array({"cannot print the status: " + printed.ToString()})}};
}

}  // namespace

std::string RenderJson(const api::Status& status) {
  return ToJson(status).dump(2, ' ', /*ensure_ascii=*/true) + "\n";
}

std::string RenderDevicesJson(const api::Status& status) {
  const Json all = ToJson(status);
  Json hardware;
  for (const char* key : {"devices", "problems", "notices"})
    hardware[key] = all.value(key, Json::array());
  return hardware.dump(2, ' ', /*ensure_ascii=*/true) + "\n";
}

}  // namespace accelslice
