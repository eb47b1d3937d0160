#include "project/targets.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

Targets one_target(std::string_view name, const fs::path& folder) {
  const std::string lower = absl::AsciiStrToLower(name);
  Targets found;
  if (lower == runtime_target_name) {
    found.has_runtime = true;
  } else if (lower.ends_with(target_extension)) {
    found.tables = {read_target_file((folder / name).lexically_normal())};
  } else if (std::ranges::count(built_in_target_names, lower) > 0) {
    found.tables = {built_in_target(lower)};
  } else {
    Suggestion suggestion(lower);
    suggestion.consider(runtime_target_name);
    for (const std::string_view each : built_in_target_names) suggestion.consider(each);
    throw Error("there is no target {}{}", quote(name),
                !suggestion.name().empty()
                    ? suggestion.question()
                    : fmt::format("; they are {}, {}, or a file whose name ends in {}", runtime_target_name,
                                  fmt::join(built_in_target_names, ", "), target_extension));
  }
  return found;
}

}  // namespace

Targets::Targets(const std::vector<std::string>& names, const fs::path& folder) {
  for (const std::string& each : names) {
    // A file's name may have a comma.
    if (absl::EndsWithIgnoreCase(each, target_extension) && is_present(folder / each)) {
      *this = with(one_target(each, folder));
      continue;
    }
    for (const std::string_view name : absl::StrSplit(each, ',', absl::SkipWhitespace()))
      *this = with(one_target(absl::StripAsciiWhitespace(name), folder));
  }
}

Targets Targets::with(const Targets& others) const {
  Targets both = *this;
  both.has_runtime |= others.has_runtime;
  for (const auto& table : others.tables) {
    if (std::ranges::count(both.tables, table->source, &TargetTable::source) == 0)
      both.tables.push_back(table);
  }
  return both;
}

}  // namespace onnx_lsp
