// Completes what comes before a graph in ONNX text: a whole model or a step in an empty text, and a header's
// entries.

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "onnx_lsp/ide/edit/completion.h"
#include "onnx_lsp/model/opsets.h"
#include "onnx_lsp/rewrite/joining/steps.h"

namespace onnx_lsp {
namespace {

using ItemKind = Completion::Kind;

/// A header's start is not looked for further back than this.
constexpr TextOffset longest_completed_header = 4096;
/// A new model gets this opset, which the runtimes of the last few years all have.
constexpr std::int64_t usual_opset = 21;

struct HeaderKey {
  std::string_view name;
  std::string_view detail;
  /// The entry's value, as a snippet.
  std::string_view value;
};

constexpr auto keys = std::to_array<HeaderKey>({
    {"ir_version", "the version of the model's format", "$1"},
    {"opset_import", "the version of each domain of operators", R"(["" : $1])"},
    {"domain", "the domain of a function or a model", R"("$1")"},
    {"producer_name", "the tool that made the model", R"("$1")"},
    {"producer_version", "the version of that tool", R"("$1")"},
    {"model_version", "the model's own version", "$1"},
    {"doc_string", "a description", R"("$1")"},
    {"metadata_props", "other keys and values", R"(["$1" : "$2"])"},
    {"overload", "tells a function from others of its name", R"("$1")"},
});

/// Gives a text with each string cut down to its opening quote, and without comments and space.
std::string bare_tokens(std::string_view text) {
  std::string tokens;
  for (size_t at = 0; at < text.size(); ++at) {
    const char first = text[at];
    if (first == '#') at = std::min(text.find_first_of("\r\n", at), text.size());
    if (first != '#' && absl::ascii_isgraph(first)) tokens += first;
    if (first != '"') continue;
    for (++at; at < text.size() && text[at] != '"';) at += text[at] == '\\' ? 2 : 1;
  }
  return tokens;
}

Completion new_model() {
  const std::string header =
      fmt::format(R"(<ir_version: {}, opset_import: ["" : {}]>)", least_ir_version(usual_opset), usual_opset);
  return {ItemKind::Choice, "new model", "a header and a graph",
          header + "\nnet (float[batch, 4] x) => (float[batch, 4] y) {\n  y = Relu (x)\n}\n",
          header + "\n${1:net} (float[${2:batch, 4}] x) => (float[$2] y) {\n\t${0:y = Relu (x)}\n\\}\n"};
}

void offer_versions(std::int64_t newest, std::int64_t oldest, std::vector<Completion>& items) {
  for (std::int64_t version = newest; version >= oldest; --version)
    items.push_back({ItemKind::Choice, std::to_string(version), "", std::to_string(version)});
}

}  // namespace

std::optional<Completions> complete_header(const Snapshot& snapshot, TextOffset cursor) {
  if (snapshot.dialect() != Format::Text) return std::nullopt;
  const Text& text = snapshot.text();
  const auto is_word = [&](TextOffset at) {
    return absl::ascii_isalnum(text.str()[at]) || text.str()[at] == '_';
  };
  Completions found{.word = {cursor, cursor}};
  while (found.word.begin > 0 && is_word(found.word.begin - 1)) --found.word.begin;
  while (is_word(found.word.end)) ++found.word.end;
  // A header starts the text, or follows the last graph or function that ends before the cursor.
  TextOffset start = 0;
  for (const Scope& scope : snapshot.index().scopes()) {
    if (scope.owner != nullptr) break;
    const auto body = snapshot.map().find({scope.proto(), Role::Body});
    if (body && body->end <= found.word.begin) start = std::max(start, body->end);
  }
  if (cursor - start > longest_completed_header) return std::nullopt;
  const std::string before = bare_tokens(text.slice({start, found.word.begin}));
  const std::string_view line = text.slice({text.line(text.line_of(cursor)).begin, cursor});
  const bool is_in_prose = std::ranges::count(line, '"') % 2 == 1 || absl::StrContains(line, '#');
  if (before.empty() && start == 0 && !is_in_prose && text.size() < longest_completed_header &&
      bare_tokens(text.slice({found.word.end, text.size()})).empty()) {
    found.items.push_back(new_model());
    for (const ReadyStep& step : ready_steps())
      found.items.push_back(
          {ItemKind::Function, std::string(step.name), std::string(step.summary()), std::string(step.text)});
    return found;
  }
  if (!before.starts_with('<') || absl::StrContains(before, '>')) return std::nullopt;
  if (is_in_prose) return found;
  const bool is_in_list = std::ranges::count(before, '[') > std::ranges::count(before, ']');
  if (before.ends_with("ir_version:")) offer_versions(onnx::IR_VERSION, 3, found.items);
  if (is_in_list &&
      absl::StripTrailingAsciiWhitespace(text.slice({start, found.word.begin})).ends_with(':') &&
      before.substr(0, before.rfind('[')).ends_with("opset_import:")) {
    const std::string_view typed = text.slice({start, found.word.begin});
    const std::string_view unclosed = typed.substr(0, typed.rfind('"'));
    offer_versions(newest_opset(unclosed.substr(unclosed.rfind('"') + 1)).value_or(1), 1, found.items);
  }
  for (const auto& [name, detail, value] : keys) {
    if (!is_in_list && (before.ends_with('<') || before.ends_with(',')) &&
        !absl::StrContains(before, fmt::format("{}:", name)))
      found.items.push_back({ItemKind::Attribute, std::string(name), std::string(detail), std::string(name),
                             fmt::format("{}: {}", name, value)});
  }
  return found;
}

}  // namespace onnx_lsp
