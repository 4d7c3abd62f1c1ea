#include "daemon/base/log.h"

#include <memory>
#include <string>

#include "absl/time/time.h"
#include "daemon/base/printable.h"
#include "daemon/base/recent_log.h"
#include "nlohmann/json.hpp"
#include "spdlog/sinks/ringbuffer_sink.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "spdlog/spdlog.h"

namespace accelslice {
namespace {

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  switch (level) {
    case LogLevel::kDebug:
      return spdlog::level::debug;
    case LogLevel::kInfo:
      return spdlog::level::info;
    case LogLevel::kWarning:
      return spdlog::level::warn;
    case LogLevel::kError:
      break;
  }
  return spdlog::level::err;
}

class LineFormatter : public spdlog::formatter {
 public:
  explicit LineFormatter(LogFormat format) : format_(format) {}

  void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& out) override {
    const std::string time =
        absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(entry.time), absl::UTCTimeZone());
    const spdlog::string_view_t name = spdlog::level::to_string_view(entry.level);
    const std::string level(name.data(), name.size());
    const std::string message(entry.payload.data(), entry.payload.size());
    using Json = nlohmann::ordered_json;
    const std::string line =
        format_ == LogFormat::kJson
            ? Json{{"time", time}, {"level", level}, {"message", message}}.dump(
                  -1, ' ', false, Json::error_handler_t::replace)
            : absl::StrCat(time, " ", level, " ", Printable(message));
    out.append(line.data(), line.data() + line.size());
    out.push_back('\n');
  }

  std::unique_ptr<spdlog::formatter> clone() const override {
    return std::make_unique<LineFormatter>(format_);
  }

 private:
  LogFormat format_;
};

}  // namespace

void ConfigureLog(LogFormat format, LogLevel level) {
  auto logger = std::make_shared<spdlog::logger>("accelslice",
                                                 std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->sinks().push_back(std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(50));
  logger->set_formatter(std::make_unique<LineFormatter>(format));
  logger->set_level(ToSpdlog(level));
  spdlog::set_default_logger(std::move(logger));
}

void LogLine(LogLevel level, absl::string_view message) {
  spdlog::default_logger_raw()->log(ToSpdlog(level),
                                    spdlog::string_view_t(message.data(), message.size()));
}

std::vector<LogEntry> RecentLog() {
  std::vector<LogEntry> entries;
  const auto recent = std::dynamic_pointer_cast<spdlog::sinks::ringbuffer_sink_mt>(
      spdlog::default_logger_raw()->sinks().back());
  if (recent == nullptr) return entries;
  for (const auto& entry : recent->last_raw()) {
    const spdlog::string_view_t level = spdlog::level::to_string_view(entry.level);
    entries.push_back({absl::FromChrono(entry.time),
                       {level.data(), level.size()},
                       {entry.payload.data(), entry.payload.size()}});
  }
  return entries;
}

}  // namespace accelslice
