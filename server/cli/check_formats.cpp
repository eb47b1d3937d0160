// Spells findings for code hosts, so that nothing in a model or in its path is taken for markup or a command.

#include <absl/strings/str_replace.h>

#include <set>
#include "cli/checking.h"
#include "onnx_lsp/support/percent.h"
#include "project/project.h"

namespace onnx_lsp {
namespace {

std::string github_data(std::string_view text) {
  return absl::StrReplaceAll(text, {{"%", "%25"}, {"\r", "%0D"}, {"\n", "%0A"}});
}

std::string github_property(std::string_view text) {
  return absl::StrReplaceAll(github_data(text), {{":", "%3A"}, {",", "%2C"}});
}

/// SARIF takes braces for placeholders (section 3.11.5), and `[text](target)` for a link (3.11.6).
Json sarif_message(const Json& text) {
  return {{"text", absl::StrReplaceAll(text.get<std::string>(), {{"{", "{{"}, {"}", "}}"}, {"](", "] ("}})}};
}

/// A code host finds a file by its path from the repository's root, where a job runs.
fs::path from_here(const Json& finding) {
  const fs::path file = fs::absolute(finding.at("file").get<std::string>()).lexically_normal();
  const fs::path relative = file.lexically_relative(fs::current_path());
  return relative.empty() ? file : relative;
}

/// GitHub takes no location without a whole region, so a finding in a binary is put at its start.
Json sarif_location(const Json& finding, const Json& place) {
  const Json known = finding.value("has_lines", true) ? place : Json::object();
  const int line = known.value("line", 1);
  const int column = known.value("column", 1);
  const Json region{{"startLine", line},
                    {"startColumn", column},
                    {"endLine", known.value("end_line", line)},
                    {"endColumn", known.value("end_column", column)}};
  return {{"physicalLocation",
           {{"artifactLocation", {{"uri", percent_encoded(from_here(finding).generic_string())}}},
            {"region", region}}}};
}

Json sarif_rule(const Code& code) {
  const std::string help = fmt::format(
      "{0} To leave these findings out, pass `--ignore {1}`, or add \"{1}\" to \"ignore\" in {2}.",
      code.meaning, code.name, project_file_name);
  const char* level = code.severity == Severity::Error     ? "error"
                      : code.severity == Severity::Warning ? "warning"
                                                           : "note";
  return {{"id", code.name},
          {"shortDescription", sarif_message(code.meaning)},
          {"fullDescription", sarif_message(code.meaning)},
          {"help", sarif_message(help)},
          {"defaultConfiguration", {{"level", level}}}};
}

/// GitHub tells alerts apart by this. Left to itself it hashes their lines, which a binary's findings share.
std::string fingerprint_of(const Json& finding, std::map<std::string, int>& counts) {
  const std::string hash =
      Checksum::of(from_here(finding).generic_string() + '\0' + finding.at("message").get<std::string>());
  return fmt::format("{}:{}", hash, ++counts[hash]);
}

/// Gives a finding's severity, or the word `lesser` for one below a warning.
std::string spelt_level(const Json& finding, const char* lesser) {
  const std::string severity = finding.at("severity");
  return severity == "error" || severity == "warning" ? severity : lesser;
}

}  // namespace

std::string github_command(const Json& finding) {
  std::string place;
  if (finding.value("has_lines", true)) {
    const auto number = [&](const char* key) { return finding.at(key).get<int>(); };
    place = fmt::format(",line={},endLine={}", number("line"), number("end_line"));
    // GitHub takes columns only for a range within one line.
    if (number("line") == number("end_line"))
      place += fmt::format(",col={},endColumn={}", number("column"), number("end_column"));
  }
  return fmt::format("::{} file={}{},title={}::{}\n", spelt_level(finding, "notice"),
                     github_property(from_here(finding).generic_string()), place,
                     finding.at("code").get<std::string>(),
                     github_data(finding.at("message").get<std::string>()));
}

Json sarif_log(const Json& findings) {
  std::set<std::string> names;
  std::map<std::string, int> fingerprints;
  Json results = Json::array();
  for (const Json& finding : findings) {
    names.insert(finding.at("code").get<std::string>());
    Json& result = results.emplace_back(Json{{"ruleId", finding["code"]},
                                             {"level", spelt_level(finding, "note")},
                                             {"message", sarif_message(finding["message"])},
                                             {"locations", Json::array({sarif_location(finding, finding)})}});
    result["partialFingerprints"]["primaryLocationLineHash"] = fingerprint_of(finding, fingerprints);
    for (const Json& related : finding["related"]) {
      Json location = sarif_location(finding, related);
      location.update(
          {{"id", result["relatedLocations"].size()}, {"message", sarif_message(related["message"])}});
      result["relatedLocations"].push_back(std::move(location));
    }
  }
  Json rules = Json::array();
  for (const std::string& name : names) rules.push_back(sarif_rule(*find_code(name)));
  const Json run{
      {"tool", {{"driver", {{"name", "onnx-lsp"}, {"version", ONNX_LSP_VERSION}, {"rules", rules}}}}},
      {"columnKind", "utf16CodeUnits"},
      {"results", results}};
  return {{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
          {"version", "2.1.0"},
          {"runs", Json::array({run})}};
}

}  // namespace onnx_lsp
