#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "daemon/base/printable.h"
#include "daemon/status/render.h"
#include "daemon/status/wording.h"

namespace accelslice {
namespace {

constexpr absl::string_view kPage =
#include "page.html.inc"
    ;
constexpr int kColours = 6;  // The classes c0 to c5.
constexpr int kChanges = 15;

std::string Escape(const absl::AlphaNum& text) {
  return absl::StrReplaceAll(
      Printable(text.Piece()),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

// Appends `markup` with $0, $1... replaced by the escaped `texts`. All output goes through here.
void Put(std::string& html, const char* markup, const auto&... texts) {
  absl::SubstituteAndAppend(&html, absl::string_view(markup), Escape(texts)...);
}

void PutTroubles(std::string& html, const api::Status& status) {
  const std::vector<Trouble> troubles = Troubles(status);
  if (troubles.empty()) Put(html, "<p class='notice good'><b>Nothing is wrong.</b></p>");
  for (const Trouble& trouble : troubles) {
    Put(html, "<p class='notice $0'><b>$1</b>$2$3", trouble.fault ? "fault" : "warn", trouble.what,
        trouble.why.empty() ? "" : ": ", trouble.why);
    if (!trouble.pods.empty()) Put(html, "<small>On it: $0</small>", trouble.pods);
    Put(html, "</p>\n");
  }
}

void PutWaits(std::string& html, const api::Status& status) {
  const std::vector<Trouble> waits = Waits(status);
  if (!waits.empty()) Put(html, "<h2>Waiting for room</h2>");
  for (const Trouble& wait : waits) Put(html, "<p class=notice>$0: $1</p>\n", wait.what, wait.why);
}

void PutFigures(std::string& html, const std::vector<Figures>& figures) {
  Put(html, "<dl>");
  for (const auto& [kind, text] : figures) Put(html, "<dt>$0<dd>$1", kind, text);
  Put(html, "</dl>");
}

void PutBar(std::string& html, const Bar& bar, const api::Device& device) {
  Put(html, "<div class=meter><small>$0 booked</small><div class=bar>", bar.name);
  for (int i = 0; i < device.grants_size(); ++i) {
    Put(html, "<i class=c$0 style='width:$1%' title='$2'></i>", i % kColours, bar.shares[i] * 100,
        HolderName(device.grants(i)));
  }
  Put(html, "</div><small>$0</small></div>", bar.caption);
}

void PutDevice(std::string& html, const api::Device& device) {
  const char* health = IsHealthy(device) ? "good" : "fault";
  const std::vector<std::string> restrictions = Restrictions(device);
  Put(html, "<article class=$0><header><h3>$1 <code>$2</code></h3>",
      IsHealthy(device) && !restrictions.empty() ? "warn" : health, device.model(),
      device.pci_address());
  for (const std::string& word : restrictions) Put(html, "<b class=warn>$0</b>", word);
  Put(html, "<b class=$0>$1</b></header><p><code>$2 · $3</code></p>", health, device.health(),
      device.id(), device.api());
  if (!device.health_reason().empty()) Put(html, "<p>$0</p>", device.health_reason());
  for (const Bar& bar : Bars(device)) PutBar(html, bar, device);
  PutFigures(html, FiguresOf(device));
  for (const std::string& note : SlicingNotes(device)) Put(html, "<p><small>$0</small></p>", note);
  for (int i = 0; i < device.grants_size(); ++i) {
    const api::Grant& grant = device.grants(i);
    Put(html, "<div class='pod c$0'>$1 <code>$2</code>", i % kColours, HolderName(grant),
        grant.container());
    PutFigures(html, FiguresOf(grant));
    Put(html, "</div>");
  }
  Put(html, "</article>\n");
}

void PutDevices(std::string& html, const api::Status& status) {
  Put(html, "<h2>Devices</h2><div class=devices>");
  if (status.devices().empty()) Put(html, "<p>No accelerators were found on this node.</p>");
  std::vector<api::Device> devices(status.devices().begin(), status.devices().end());
  std::ranges::stable_sort(devices, {}, [](const api::Device& device) {
    return std::tuple(IsHealthy(device), Restrictions(device).empty(), device.grants().empty());
  });
  for (const api::Device& device : devices) PutDevice(html, device);
  Put(html, "</div>");
}

void PutConfig(std::string& html, const api::Status& status) {
  if (status.matched_nodes().empty()) return;
  Put(html, "<h2>$0</h2><pre class=notice>", MergedConfigTitle(status));
  for (const std::string& line : MergedConfig(status)) Put(html, "$0\n", line);
  Put(html, "</pre>");
}

void PutChanges(std::string& html, const api::Status& status) {
  if (!status.changes().empty()) Put(html, "<h2>Recent changes</h2>");
  for (int age = 1; age <= std::min(kChanges, status.changes_size()); ++age) {
    const api::Change& change = status.changes(status.changes_size() - age);
    Put(html, "<p class='change $0'><time>$1</time> $2</p>\n", change.level(), change.time(),
        change.message());
  }
}

}  // namespace

std::string RenderPage(const api::Status& status) {
  std::string html;
  Put(html,
      "<h1>$0</h1><p><small>accelslice $1 · $2 scheduler · <a href=v1/status>JSON</a> · "
      "<a href=metrics>metrics</a></small></p>\n",
      status.node().empty() ? "This node" : status.node(), status.version(), status.scheduler());
  for (const std::string& line : Summary(status)) Put(html, "<p><small>$0</small></p>", line);
  PutTroubles(html, status);
  PutWaits(html, status);
  PutDevices(html, status);
  PutConfig(html, status);
  PutChanges(html, status);
  return absl::StrReplaceAll(kPage, {{"<!--status-->", html}});
}

std::string PagePolicy() {
  constexpr std::array<unsigned char, 32> kDigest = {PAGE_SCRIPT_SHA256};
  return absl::StrCat("default-src 'none'; script-src 'sha256-",
                      absl::Base64Escape(std::string(kDigest.begin(), kDigest.end())),
                      "'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:; "
                      "base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
}

}  // namespace accelslice
