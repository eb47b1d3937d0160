#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/syntax/lower.h"
#include "onnx_lsp/syntax/onnx_text/mistakes.h"

namespace onnx_lsp {
namespace {

constexpr std::string_view openers = "([{<";
constexpr std::string_view closers = ")]}>";
constexpr size_t most_errors = 1000;

/// What a rule holds, in the words of a message.
std::string_view content_of(std::string_view rule, Format dialect) {
  const bool is_text = dialect == Format::Text;
  if (rule == "inputs" || rule == "outputs") return is_text ? "a value's name" : "a value, as %\"name\"";
  if (rule == "values" || rule == "locals" || rule == "value") {
    return is_text ? "a type and a name, as `float[n, 3] x`" : "a value, as %\"name\"<FLOAT,[n,3]>";
  }
  if (rule == "attributes" || rule == "attribute" || rule == "argument" || rule == "parameters") {
    return "an attribute, as `name = value`";
  }
  if (rule == "header" || rule == "entries" || rule == "external" || rule == "entry") {
    return is_text ? "an entry, as `key: value`" : "an entry, as `key=value`";
  }
  if (rule == "shape") return "a dimension: a number, a name or `?`";
  if (rule == "annotation") return "a type and a shape, as <FLOAT,[n,3]>";
  if (rule == "data" || rule == "list") return "a number or a string";
  if (rule == "body" || rule == "node") {
    return is_text ? "a node, as `outputs = Operator (inputs)`" : "a node, as %\"y\" ⬅️ ::Operator(%\"x\")";
  }
  return is_text ? "a graph, as `name (inputs) => (outputs) { nodes }`" : "a graph, a function or a node";
}

bool is_one_of(const Syntax& token, std::string_view marks) {
  return !token.is_named() && token.kind().size() == 1 &&
         marks.find(token.kind()[0]) != std::string_view::npos;
}

class Reporter {
 public:
  Reporter(const Text& text, Format dialect, Lowered& lowered)
      : text_(text), dialect_(dialect), lowered_(lowered) {}

  void report_all(const Syntax& document) {
    if (document.is_error()) report_error(document, {}, {});
    for (std::vector<Syntax> pending{document}; !pending.empty() && lowered_.errors.size() < most_errors;) {
      const Syntax parent = pending.back();
      pending.pop_back();
      Syntax before;
      for (const Syntax& child : parent.children()) {
        if (child.is_missing()) {
          report_missing(child, parent, before);
        } else if (child.is_error() && !parent.is_error()) {
          report_error(child, parent, before);
        } else if (child.has_error()) {
          pending.push_back(child);
        }
        if (child.kind() != "comment") before = child;
      }
    }
  }

 private:
  void add(TextRange range, std::string message) {
    // In a dump on one line, a "line" is the stretch that one node would take.
    constexpr TextOffset stretch = 256;
    const TextRange line = text_.line(text_.line_of(range.begin));
    range.end = std::clamp(range.end, range.begin, std::max(line.end, range.begin));
    const bool is_long = line.end - line.begin > 16 * stretch;
    if (lines_.insert({line.begin, is_long ? range.begin / stretch : 0}).second) {
      lowered_.errors.push_back(syntax_error(range, std::move(message)));
    }
  }

  /// The last character before `offset` that is not space.
  [[nodiscard]] TextRange character_before(TextOffset offset) const {
    TextOffset end = absl::StripTrailingAsciiWhitespace(text_.slice({0, offset})).size();
    TextOffset begin = end - std::min<TextOffset>(end, 1);
    while (begin > 0 && is_utf8_continuation(text_.str()[begin])) --begin;
    return {begin, end};
  }

  void report_missing(const Syntax& token, const Syntax& parent, const Syntax& before) {
    add(character_before(before ? before.range().end : token.range().begin),
        token.is_named() ? fmt::format("expected {}", content_of(parent.kind(), dialect_))
                         : fmt::format("expected '{}'", token.kind()));
  }

  void report_error(const Syntax& error, const Syntax& parent, const Syntax& before) {
    std::vector<Syntax> tokens = salvage(error);
    std::erase_if(tokens,
                  [](const Syntax& token) { return token.kind() == "comment" || token.text().empty(); });
    std::vector<Syntax> open;
    for (const Syntax& token : tokens) {
      if (is_one_of(token, openers)) open.push_back(token);
      if (is_one_of(token, closers) && !open.empty() &&
          openers.find(open.back().kind()) == closers.find(token.kind())) {
        open.pop_back();
      }
    }
    // Nodes that are whole are salvaged, so a name that they use and nothing defines is still undefined.
    const bool holds_nodes =
        std::ranges::any_of(tokens, [](const Syntax& token) { return token.kind() == "node"; });
    if (!holds_nodes) note_unparsed(error.text(), lowered_);
    for (const Syntax& token : tokens) {
      if (token.kind() != "node") note_unparsed(token.text(), lowered_);
    }

    const auto expected = content_of(parent.kind(), dialect_);
    const bool is_between_nodes = !parent || parent.kind() == "body" || parent.kind() == "document";
    if (dialect_ == Format::Text && has_open_quote(error)) {
      add(error.range(), "expected '\"' to close the string");
    } else if (auto mistake =
                   dialect_ == Format::Text ? find_common_mistake(text_, error.range()) : std::nullopt) {
      const TextRange word = mistake->range.value_or(error.range());
      // The parser may have taken a misspelt type for a value's name.
      lowered_.model.unparsed_words.emplace(text_.slice(word));
      add(word, std::move(mistake->message));
    } else if (!open.empty()) {
      const auto opener = open.back().kind();
      add(open.back().range(),
          fmt::format("expected '{}' to close this '{}'", closers[openers.find(opener)], opener));
    } else if (is_between_nodes && tokens.size() > 1) {
      add(error.range(), fmt::format("expected {}", expected));
    } else {
      const TextRange first = tokens.empty() ? error.range() : tokens.front().range();
      const bool needs_comma = !is_between_nodes && before && before.is_named() && is_list(parent);
      add(first,
          fmt::format("unexpected {}; expected {}", quote(shortened(text_.slice(first), longest_token_shown)),
                      needs_comma ? "',' or the end of the list" : expected));
    }
  }

  static bool is_list(const Syntax& syntax) {
    constexpr auto lists = std::to_array<std::string_view>(
        {"inputs", "values", "locals", "attributes", "header", "entries", "shape", "data", "list"});
    return std::ranges::find(lists, syntax.kind()) != lists.end();
  }

  static bool has_open_quote(const Syntax& error) {
    const auto first_line = error.text().substr(0, error.text().find_first_of("\r\n"));
    return std::ranges::count(first_line, '"') % 2 == 1 && first_line.find('\\') == std::string_view::npos;
  }

  const Text& text_;
  Format dialect_;
  Lowered& lowered_;
  absl::flat_hash_set<std::pair<TextOffset, TextOffset>> lines_;
};

}  // namespace

void note_unparsed(std::string_view text, Lowered& lowered) {
  auto& words = lowered.model.unparsed_words;
  for (const auto word : absl::StrSplit(text, absl::ByAnyChar(" \t\r\n\"%,=()<>{}[]"), absl::SkipEmpty()))
    words.emplace(word);
  for (const auto word : absl::StrSplit(text, '"', absl::SkipEmpty())) words.emplace(word);
}

void report_syntax_errors(const Syntax& document, const Text& text, Format dialect, Lowered& lowered) {
  if (document.has_error()) Reporter(text, dialect, lowered).report_all(document);
}

}  // namespace onnx_lsp
