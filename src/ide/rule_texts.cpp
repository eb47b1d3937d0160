// A rule that is being typed does not parse, so these read the characters around the cursor.

#include "onnx_lsp/ide/rule_texts.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <set>

#include "onnx_lsp/report/markdown.h"
#include "onnx_lsp/rules/arguments.h"
#include "onnx_lsp/rules/functions.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr std::string_view runtime_domain = "com.microsoft";

bool is_in_name(char letter) { return is_word_character(letter) || letter == '.'; }

TextRange name_around(std::string_view text, TextOffset cursor) {
  TextRange name{cursor, cursor};
  while (name.begin > 0 && is_in_name(text[name.begin - 1])) --name.begin;
  while (name.begin < cursor && text[name.begin] == '.') ++name.begin;
  while (name.end < text.size() && is_in_name(text[name.end])) ++name.end;
  return name;
}

/// What is known of a place in a text of rules.
struct RulePlace {
  TextRange word;
  /// Whether the place is in a comment or a string.
  bool is_in_words = false;
  /// The name of the innermost call that is open there, or empty.
  std::string_view call;
  /// The names before the place in its paragraph that are neither called nor given a value.
  std::set<std::string_view> variables;
};

RulePlace place_in_rules(const Text& whole, TextOffset cursor) {
  const std::string_view text = whole.str();
  RulePlace place{name_around(text, cursor)};
  auto line = whole.line_of(cursor);
  while (line > 0 && !absl::StripAsciiWhitespace(whole.slice(whole.line(line - 1))).empty()) --line;
  std::vector<std::string_view> calls;
  std::string_view name;
  for (size_t at = whole.line(line).begin; at < place.word.begin;) {
    const char letter = text[at];
    if (is_in_name(letter)) {
      const TextRange range = name_around(text, static_cast<TextOffset>(at));
      name = whole.slice(range);
      at = range.end;
      if (absl::ascii_isalpha(letter) && text.find_first_of("(=:", at) != at) place.variables.insert(name);
      continue;
    }
    if (letter == '(' || letter == '[') calls.push_back(letter == '(' ? name : "");
    if ((letter == ')' || letter == ']') && !calls.empty()) calls.pop_back();
    name = "";
    if (letter == '#' || letter == '"' || letter == '\'') {
      at =
          std::min(text.find_first_of(std::string{letter == '#' ? '\n' : letter, '\n'}, at + 1), text.size());
      place.is_in_words = at >= cursor;
    }
    ++at;
  }
  if (!calls.empty()) place.call = calls.back();
  return place;
}

std::vector<const onnx::OpSchema*> versions_of(std::string_view name) {
  const auto [domain, op] = split_operator(name);
  return Registry::built_in()->history(domain, op);
}

/// Gives what the newest version of an operator that has an argument says of it.
std::string describe_role(const std::vector<const onnx::OpSchema*>& versions, std::string_view role) {
  for (const onnx::OpSchema* schema : versions | std::views::reverse) {
    if (const int input = position_of(schema->inputs(), role); input >= 0)
      return schema->inputs()[input].GetDescription();
    for (const auto& [name, attribute] : schema->attributes()) {
      if (is_role(name, role)) return attribute.description;
    }
  }
  return "";
}

Paragraphs explain_definition(const Definition& definition) {
  return {code_block({definition.signature()}), plain_text(definition.comment)};
}

}  // namespace

std::optional<Hover> hover_in_rules(const RuleSet& rules, TextOffset cursor) {
  const RulePlace place = place_in_rules(rules.text, cursor);
  const std::string_view word = rules.text.slice(place.word);
  const std::string_view next =
      absl::StripLeadingAsciiWhitespace(std::string_view(rules.text.str()).substr(place.word.end));
  if (place.is_in_words || word.empty()) return std::nullopt;
  Paragraphs found;
  if (next.starts_with('=') && !next.starts_with("==")) {
    if (std::string text = describe_role(versions_of(place.call), word); !text.empty())
      found = {code_block({std::string(word)}), std::move(text)};
  } else if (!next.starts_with('(')) {
    return std::nullopt;
  } else if (const Definition* definition = rules.find(word)) {
    found = explain_definition(*definition);
  } else if (const RuleFunction* function = find_rule_function(word);
             function != nullptr && !function->signature.empty()) {
    found = {code_block({std::string(function->signature)}), std::string(function->summary)};
  } else if (const auto versions = versions_of(word); !versions.empty()) {
    found = explain_operator(*versions.back());
  }
  return found.empty() ? std::nullopt : std::optional(Hover{place.word, absl::StrJoin(found, "\n\n")});
}

Completions complete_in_rules(const RuleSet& rules, TextOffset cursor) {
  using Kind = Completion::Kind;
  const RulePlace place = place_in_rules(rules.text, cursor);
  Completions found{.word = {place.word.begin, cursor}};
  if (place.is_in_words) return found;
  const auto add_call = [&](Kind kind, const std::string& name, std::string detail, std::string markdown) {
    found.items.push_back({kind, name, std::move(detail), name, name + "($0)", std::move(markdown)});
  };
  for (const std::string_view name : place.variables)
    found.items.push_back({Kind::Value, std::string(name), "", std::string(name)});
  const auto versions = versions_of(place.call);
  std::vector<std::string> roles = roles_of(versions, false);
  if (const Definition* called = rules.find(place.call))
    roles.assign(called->parameters.begin(), called->parameters.end());
  for (const std::string& role : roles)
    found.items.push_back({Kind::Attribute, role + "=", "", role + "=", "", describe_role(versions, role)});
  for (const RuleSet* set : {&rules, rules.library}) {
    for (const Definition& each : set->definitions) {
      if (set == &rules || !each.name.starts_with('_'))
        add_call(Kind::Function, std::string(each.name), each.signature(), plain_text(each.comment));
    }
  }
  for (const RuleFunction& each : rule_functions()) {
    if (!each.signature.empty())
      add_call(Kind::Function, std::string(each.name), std::string(each.signature),
               std::string(each.summary));
  }
  for (const std::string_view domain : {std::string_view(), runtime_domain}) {
    for (const std::string& op : Registry::built_in()->names(domain)) {
      const std::string name = domain.empty() ? op : fmt::format("{}.{}", domain, op);
      add_call(Kind::Operator, name, signature_text(*versions_of(name).back()), "");
    }
  }
  return found;
}

std::optional<TextRange> definition_in_rules(const RuleSet& rules, TextOffset cursor) {
  const Definition* found = rules.find(rules.text.slice(name_around(rules.text.str(), cursor)));
  return found != nullptr && found->owner == &rules ? std::optional(found->syntax["name"].range())
                                                    : std::nullopt;
}

}  // namespace onnx_lsp
