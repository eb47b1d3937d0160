#include "onnx_lsp/deploy/table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <set>

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/rules/arguments.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

/// Calls `visit` with the position of each character that is outside a string.
void for_each_unquoted(std::string_view text, absl::FunctionRef<void(size_t& at)> visit) {
  for (size_t at = 0; at < text.size(); ++at) {
    const bool opens = text[at] == '"' || text[at] == '\'';
    opens ? void(at = std::min(text.find_first_of(std::string{text[at], '\n'}, at + 1), text.size()))
          : visit(at);
  }
}

/// A list that is pasted from a web page may have no-break spaces.
std::string without_comments(std::string text) {
  absl::StrReplaceAll({{"\u00A0", " "}}, &text);
  for_each_unquoted(text, [&](size_t& at) {
    if (text[at] != '#') return;
    for (; at < text.size() && text[at] != '\n'; ++at) text[at] = ' ';
  });
  return text;
}

/// Lists the words of a text that are in no string, and that do not call a function.
std::vector<std::string_view> bare_words(std::string_view text) {
  std::vector<std::string_view> words;
  for_each_unquoted(text, [&](size_t& at) {
    const size_t start = at;
    while (at < text.size() && is_word_character(text[at])) ++at;
    if (at == start) return;
    const std::string_view word = text.substr(start, at - start);
    if (word == "where" || !text.substr(at).starts_with('(')) words.push_back(word);
    --at;
  });
  return words;
}

std::vector<const onnx::OpSchema*> history_of_name(std::string_view op) {
  const auto [domain, name] = split_operator(op);
  return Registry::built_in()->history(domain, name);
}

/// Whether a word of a condition stands for something of a node. Any word may, for an operator that is not
/// known.
bool names_an_argument(const TargetTable::Entry& entry, std::string_view word) {
  if (!is_identifier(word) || is_among(word, "and else false if in inf not or result true")) return false;
  return word == "opset" || std::ranges::any_of(entry.operators, [&](std::string_view op) {
           const auto history = history_of_name(op);
           if (history.empty()) return !named_dtype(word);
           return std::ranges::any_of(history, [&](const onnx::OpSchema* each) {
             return position_of(each->inputs(), word) >= 0 || position_of(each->outputs(), word) >= 0 ||
                    each->attributes().contains(std::string(word));
           });
         });
}

}  // namespace

TargetTable::TargetTable(std::string name, std::string text, std::string source)
    : name(std::move(name)),
      source(std::move(source)),
      title(this->name),
      text_(without_comments(std::move(text))) {
  const std::vector<std::string_view> lines = absl::StrSplit(text_, '\n');
  const auto goes_on = [&](size_t at) {
    const std::string_view line = absl::StripLeadingAsciiWhitespace(lines[at]);
    const std::string_view before = absl::StripTrailingAsciiWhitespace(lines[at - 1]);
    return line.starts_with("where ") || before.ends_with(',') || before.ends_with(" where");
  };
  for (size_t first = 0, end = 1; first < lines.size(); first = end++) {
    while (end < lines.size() && goes_on(end)) ++end;
    const std::string_view whole = absl::StripAsciiWhitespace(
        std::string_view(std::to_address(lines[first].begin()), std::to_address(lines[end - 1].end())));
    const size_t colon = whole.find(':');
    if (colon != std::string_view::npos && is_identifier(whole.substr(0, colon))) {
      read_setting(whole.substr(0, colon), absl::StripAsciiWhitespace(whole.substr(colon + 1)), first + 1);
    } else if (!whole.empty()) {
      read_entry(whole, first + 1);
    }
  }
}

void TargetTable::fail(size_t line, const std::string& message) const {
  throw Error("{}:{}: {}", printable(source), line, message);
}

void TargetTable::read_setting(std::string_view key, std::string_view value, size_t line) {
  const auto choose = [&](std::string_view first, std::string_view second) {
    if (value != first && value != second)
      fail(line, fmt::format("{} is {} or {}, not {}", quote(key), first, second, quote(value)));
    return value == first;
  };
  if (key == "title" || key == "version") {
    (key == "title" ? title : version) = printable(value);
  } else if (key == "source") {
    evidence = choose("measured", "published") ? Evidence::Measured : Evidence::Published;
  } else if (key == "otherwise") {
    falls_back = choose("cpu", "refused");
  } else if (key == "sizes") {
    needs_fixed_sizes = choose("fixed", "dynamic");
  } else if (key == "opsets" || key == "ir_versions") {
    VersionSpan& span = key == "opsets" ? opsets : ir_versions;
    const std::pair<std::string_view, std::string_view> ends =
        absl::StrSplit(value, absl::MaxSplits(" to ", 1));
    if (!absl::SimpleAtoi(ends.first, &span.first) || !absl::SimpleAtoi(ends.second, &span.last) ||
        span.first > span.last)
      fail(line, fmt::format("{} is as in 11 to 17, not {}", quote(key), quote(value)));
  } else {
    fail(line, fmt::format("there is no setting {}; they are title, version, source, otherwise, sizes, "
                           "opsets and ir_versions",
                           quote(key)));
  }
}

void TargetTable::read_entry(std::string_view text, size_t line) {
  Entry& entry = entries_.emplace_back(Entry{.line = line, .is_doubt = text.starts_with('?')});
  text.remove_prefix(entry.is_doubt ? 1 : 0);
  for (const std::string_view word : absl::StrSplit(text, absl::ByAnyChar(", \t\r\n;"), absl::SkipEmpty())) {
    if (word == "where") return void(entry.conditions_text = text.substr(word.data() - text.data()));
    by_operator_[entry.operators.emplace_back(word)].push_back(&entry);
  }
}

std::vector<const TargetTable::Entry*> TargetTable::entries_of(std::string_view op) const {
  std::vector<const Entry*> found;
  const std::string domain(op.substr(0, op.rfind('.') + 1));
  for (const std::string& key : {std::string(op), domain + "*"}) {
    if (const auto own = by_operator_.find(key); own != by_operator_.end())
      found.insert(found.end(), own->second.begin(), own->second.end());
  }
  return found;
}

const RewriteRule* TargetTable::conditions_of(const Entry& entry) const {
  if (entry.conditions_text.empty()) return nullptr;
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<const RuleSet>& set = conditions_[&entry];
  if (!set) {
    const std::vector<std::string_view> words =
        bare_words(entry.conditions_text.substr(std::string_view("where").size()));
    std::string arguments;
    for (const std::string_view word : std::set(words.begin(), words.end())) {
      if (names_an_argument(entry, word)) arguments += fmt::format("{},", word);
    }
    set = std::make_unique<const RuleSet>(fmt::format("any.Node({}) {}", arguments, entry.conditions_text),
                                          nullptr);
  }
  if (!set->faults.empty() || set->rules.size() != 1)
    fail(entry.line, set->faults.empty()
                         ? "a comma is missing between two conditions"
                         : absl::StrReplaceAll(set->faults.front().message,
                                               {{"a variable of the pattern",
                                                 "an input, an output or an attribute of these operators"}}));
  return set->rules.front().get();
}

void TargetTable::require_sound() const {
  if (entries_.empty()) fail(1, "the table names no operator");
  for (const Entry& entry : entries_) {
    if (entry.operators.empty()) fail(entry.line, "conditions come after the operators that they are for");
    for (const std::string_view op : entry.operators) {
      const auto [domain, own] = split_operator(op);
      if (own == "*" || (domain.empty() ? !history_of_name(op).empty() && own == op : is_identifier(own)))
        continue;
      Suggestion suggestion(own);
      for (const std::string& each : Registry::built_in()->names("")) suggestion.consider(each);
      fail(entry.line, fmt::format("there is no operator {}{}", quote(op), suggestion.question()));
    }
    std::ignore = conditions_of(entry);
  }
}

std::shared_ptr<const TargetTable> built_in_target(std::string_view name) {
  static constexpr auto texts = std::to_array<std::pair<std::string_view, std::string_view>>({
#include <targets.inc>
  });
  static std::mutex mutex;
  static auto* const tables = new std::array<std::shared_ptr<const TargetTable>, texts.size()>();
  const auto found = std::ranges::find(texts, name, [](const auto& each) { return each.first; });
  if (found == texts.end()) return nullptr;
  const std::scoped_lock lock(mutex);
  auto& table = (*tables)[found - texts.begin()];
  if (!table) {
    const std::string shown(name == "cpu" ? "onnxruntime" : name);
    table = std::make_shared<const TargetTable>(shown, std::string(found->second), shown);
  }
  return table;
}

std::shared_ptr<const TargetTable> read_target_file(const fs::path& file) {
  auto table = std::make_shared<const TargetTable>(
      printable(file.stem().string()), read_typed_file(file, "the target"), fs::absolute(file).string());
  table->require_sound();
  return table;
}

}  // namespace onnx_lsp
