#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "onnx_lsp/rules/builtin.h"
#include "onnx_lsp/support/file.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/syntax/parser.h"

namespace onnx_lsp {
namespace {

constexpr size_t longest_rule_title = 80;
/// A text's rules have no more terms than this in all, once their definitions are written out.
constexpr size_t most_terms_in_all = 250'000;

std::string within_limit(std::string text) {
  if (text.size() > longest_rules)
    throw Error("rules may take up {} MB, and these take more", longest_rules >> 20);
  return text;
}

}  // namespace

std::string RewriteRule::title() const {
  std::string line(name.empty() ? text : name);
  absl::RemoveExtraAsciiWhitespace(&line);
  return printable(shortened(line, longest_rule_title));
}

std::string Definition::signature() const { return fmt::format("{}({})", name, fmt::join(parameters, ", ")); }

RuleSet::RuleSet(std::string source, const RuleSet* library, bool is_built_in)
    : text(within_limit(std::move(source))), library(library) {
  const Parsed parsed = run_parser(text.str(), Vocabulary::of_rules());
  std::vector<size_t> misfits;
  entries_ =
      Abridged(text.str(), {}).list(ts_tree_root_node(parsed.tree.get()), Vocabulary::of_rules(), misfits);
  find_syntax_errors();
  const auto parts = root().items();
  for (const Syntax& each : parts) {
    if (each.kind() != "definition" || each.has_error()) continue;
    Definition& added = definitions.emplace_back(Definition{
        .name = each["name"].text(), .comment = comment_above(each.range()), .syntax = each, .owner = this});
    for (const Syntax& parameter : each["parameters"].items()) added.parameters.push_back(parameter.text());
    if (!by_name_.try_emplace(added.name, &added).second)
      faults.push_back({each["name"].range(), quote(added.name) + " is defined twice; join the two with |"});
  }
  size_t terms = 0;
  const auto lower = [&](const Syntax& syntax, bool reports, const auto& make) {
    std::unique_ptr<RewriteRule> rule;
    try {
      if (terms > most_terms_in_all) throw RuleFault{syntax.range(), "the rules are too many, or too large"};
      rule = make();
      terms += rule->terms.size();
      rule->range = syntax.range();
      rule->text = syntax.text();
      rule->comment = comment_above(rule->range);
      rule->is_built_in = is_built_in;
    } catch (const RuleFault& fault) {
      if (reports && (faults.empty() || faults.back().range != fault.range)) faults.push_back(fault);
    }
    return rule;
  };
  absl::flat_hash_set<const Definition*> called;
  for (const Syntax& each : parts) {
    if (each.kind() != "rule" || each.has_error()) continue;
    if (auto rule = lower(each, true, [&] { return lower_rule(*this, each, called); }))
      rules.push_back(std::move(rule));
  }
  // A definition that a rule calls has been checked as what it is there, which may be a replacement.
  for (Definition& each : definitions | std::views::reverse) {
    if (!is_built_in || !each.name.starts_with('_'))
      each.as_pattern =
          lower(each.syntax, !called.contains(&each), [&] { return lower_definition(each, called); });
  }
  std::ranges::stable_sort(faults, {}, &RuleFault::range);
}

void RuleSet::find_syntax_errors() {
  const auto& kinds = Vocabulary::of_rules().kinds;
  for (size_t at = 0; at < entries_.size(); ++at) {
    const SyntaxEntry& entry = entries_[at];
    if (entry.is_missing)
      faults.push_back({entry.range, entry.is_named ? "an expression is missing here"
                                                    : quote(kinds[entry.kind]) + " is missing here"});
    if (!entry.is_error) continue;
    const std::string_view skipped = text.slice(entry.range);
    const bool is_open = std::ranges::count(skipped, '(') > std::ranges::count(skipped, ')');
    faults.push_back(
        {entry.range, fmt::format("cannot read {}{}", quote(shortened(skipped, longest_token_shown)),
                                  is_open ? ", since a ')' is missing"
                                          : "; a rule is as in Mul(x, Reciprocal(y)) => Div(x, y)")});
    at += entry.size - 1;
  }
}

std::string RuleSet::comment_above(TextRange range) const {
  std::vector<std::string_view> lines;
  for (auto line = text.line_of(range.begin); line > 0; --line) {
    std::string_view above =
        absl::StripAsciiWhitespace(absl::StripPrefix(text.slice(text.line(line - 1)), "\uFEFF"));
    if (!absl::ConsumePrefix(&above, "#")) break;
    lines.push_back(absl::StripAsciiWhitespace(above));
  }
  return printable(absl::StrJoin(lines.rbegin(), lines.rend(), " "));
}

const Definition* RuleSet::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : library != nullptr ? library->find(name) : nullptr;
}

void RuleSet::require_sound(std::string_view origin) const {
  if (faults.empty()) return;
  const Position place = text.position(faults.front().range.begin);
  throw Error("{}:{}:{}: {}", printable(origin), place.line + 1, place.column + 1, faults.front().message);
}

RuleList read_rules(std::string text, std::string_view origin) {
  const auto set = std::make_shared<const RuleSet>(std::move(text), &built_in_rules(BuiltIn::Layers));
  set->require_sound(origin);
  RuleList rules;
  for (const auto& each : set->rules) rules.emplace_back(set, each.get());
  return rules;
}

std::shared_ptr<const RewriteRule> read_rule(std::string text, std::string_view origin) {
  if (is_named_as_rules(text))
    throw Error("{} must be spelt out, and {} is the name of a file", origin, quote(text));
  const RuleList rules = read_rules(std::move(text), origin);
  if (rules.empty()) throw Error("{} is empty; write it as in Mul(x, Sigmoid(x))", origin);
  if (rules.size() > 1)
    throw Error("{} goes on with {} after its end; a comma, a | or a `where` may be missing", origin,
                quote(rules[1]->title()));
  return rules.front();
}

bool is_named_as_rules(std::string_view path) { return absl::EndsWithIgnoreCase(path, ".onnxrules"); }

std::string read_typed_file(const fs::path& file, std::string_view what) {
  try {
    Bytes bytes = Bytes::of_file(file);
    const std::string_view text = bytes.read(0, std::min<std::uint64_t>(bytes.size(), longest_rules + 1));
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
      throw Error("it is in UTF-16; save it as UTF-8");
    if (text.size() > longest_rules) throw Error("the file is over {} MB", longest_rules >> 20);
    return absl::StrReplaceAll(absl::StripPrefix(text, "\uFEFF"), {{"\r\n", "\n"}, {"\r", "\n"}});
  } catch (const Error& error) {
    throw Error("cannot read {} in {}: {}", what, quote(file.string()), error.what());
  }
}

RuleList read_rule_file(const fs::path& file) { return read_rules(read_typed_file(file), file.string()); }

}  // namespace onnx_lsp
