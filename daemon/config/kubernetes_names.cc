#include "daemon/config/kubernetes_names.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "daemon/config/config.h"

namespace accelslice {
namespace {

constexpr size_t kMaxWordLength = 63;
// A quota puts this before a resource's name, and the result must be a valid name too.
constexpr absl::string_view kQuotaPrefix = "requests.";
constexpr size_t kMaxDomainLength = 253 - kQuotaPrefix.size();
constexpr size_t kMaxNameLength =
    kMaxWordLength - std::max(kMemorySuffix.size(), kCoreSuffix.size());

// Letters and digits, with `punctuation` allowed between them.
bool IsWord(absl::string_view text, absl::string_view punctuation) {
  return !text.empty() && absl::ascii_isalnum(text.front()) && absl::ascii_isalnum(text.back()) &&
         std::ranges::all_of(text, [&](char c) {
           return absl::ascii_isalnum(c) || absl::StrContains(punctuation, c);
         });
}

bool IsDomain(absl::string_view text) {
  const std::vector<absl::string_view> labels = absl::StrSplit(text, '.');
  return std::ranges::none_of(text, absl::ascii_isupper) &&
         std::ranges::all_of(labels, [](absl::string_view label) { return IsWord(label, "-"); });
}

bool IsLabelWord(absl::string_view text) {
  return IsWord(text, "-_.") && text.size() <= kMaxWordLength;
}

}  // namespace

absl::Status CheckResourceName(const YamlEntry& entry) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(entry.text(), absl::MaxSplits('/', 1));
  const auto& [domain, name] = parts;
  if (!IsWord(name, "-_.") || !IsDomain(domain)) {
    return entry.Expected("a lower-case domain, '/' and a name, like example.com/gpu");
  }
  if (domain.size() > kMaxDomainLength || name.size() > kMaxNameLength) {
    return entry.Expected(absl::StrCat("at most ", kMaxDomainLength, " characters before '/' and ",
                                       kMaxNameLength, " after it"));
  }
  if (absl::EndsWith(domain, "kubernetes.io") || absl::StartsWith(domain, kQuotaPrefix)) {
    return entry.Expected("a domain that Kubernetes does not reserve");
  }
  if (absl::EndsWith(name, kMemorySuffix) || absl::EndsWith(name, kCoreSuffix)) {
    return entry.Expected(
        absl::StrCat("the name for whole devices, without ", kMemorySuffix, " or ", kCoreSuffix));
  }
  return absl::OkStatus();
}

absl::Status CheckNodeName(const YamlEntry& entry) {
  return IsDomain(entry.text()) ? absl::OkStatus()
                                : entry.Expected("a name that `kubectl get nodes` prints");
}

absl::Status CheckLabel(const YamlEntry& entry) {
  const std::vector<absl::string_view> parts = absl::StrSplit(entry.key(), absl::MaxSplits('/', 1));
  if (!IsLabelWord(parts.back()) || (parts.size() > 1 && !IsDomain(parts.front()))) {
    return entry.Error("expected a label's key, like pool or example.com/pool");
  }
  if (!entry.is_scalar() || !(entry.text().empty() || IsLabelWord(entry.text()))) {
    return entry.Expected(R"(one label value, like training or "")");
  }
  return absl::OkStatus();
}

}  // namespace accelslice
