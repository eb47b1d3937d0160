#include "onnx_lsp/syntax/display/line_prefixes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <set>

namespace onnx_lsp {
namespace {

constexpr size_t longest_prefix = 200;
constexpr size_t most_prefixes = 16;
/// A prefix is what the line of a graph's signature shares with the lines after it, of which there must be
/// two.
constexpr size_t least_lines = 3;
constexpr size_t most_sampled_lines = 4;

/// Takes a character from a text, and gives its likeness: `0` for a run of digits, a space for a run of
/// blanks, and otherwise the character itself.
char take_likeness(std::string_view& text) {
  const char first = text.front();
  const bool is_digit = absl::ascii_isdigit(first);
  if (!is_digit && !absl::ascii_isblank(first)) {
    text.remove_prefix(1);
    return first;
  }
  text.remove_prefix(std::min(text.find_first_not_of(is_digit ? "0123456789" : " \t"), text.size()));
  return is_digit ? '0' : ' ';
}

std::string_view unindented(std::string_view line) {
  return absl::StripLeadingAsciiWhitespace(absl::StripPrefix(line, "\uFEFF"));
}

std::string prefix_likeness(std::string_view text) {
  std::string likeness;
  while (!text.empty() && likeness.size() < longest_prefix) likeness += take_likeness(text);
  return likeness + ' ';
}

/// Gives the likeness of the prefix at a graph's signature, which is empty if there is none.
std::string prefix_at(const Text& text, size_t signature) {
  const std::uint32_t first = text.line_of(signature);
  std::string shared =
      prefix_likeness(unindented(text.slice({text.line(first).begin, static_cast<TextOffset>(signature)})));
  size_t lines = 1;
  for (std::uint32_t next = first + 1; lines < most_sampled_lines && text.line(next).begin < text.size();
       ++next) {
    const std::string_view line = unindented(text.slice(text.line(next)));
    if (line.empty()) continue;
    const std::string likeness = prefix_likeness(line);
    shared.erase(std::ranges::mismatch(shared, likeness).in1, shared.end());
    ++lines;
    if (line.ends_with('}') && lines >= least_lines) break;
  }
  shared.resize(shared.find_last_of(" :]|>") + 1);
  absl::StripTrailingAsciiWhitespace(&shared);
  // Lines that start with `#` are comments, unless it numbers a step, as in Docker's log.
  const bool is_comment = shared.starts_with('#') && !shared.starts_with("#0");
  return lines < least_lines || is_comment ? "" : shared;
}

std::string_view sign_of_signature(Format dialect) {
  return dialect == Format::Display ? "inputs=(" : "=> (";
}

/// Each dump in a log may have a prefix of its own. ONNX text has one model, so only its first signature
/// counts.
std::set<std::string> find_prefixes(const Text& text, Format dialect) {
  const std::string_view sign = sign_of_signature(dialect);
  std::set<std::string> prefixes;
  for (size_t at = text.str().find(sign); at != std::string::npos && prefixes.size() < most_prefixes;
       at = text.str().find(sign, text.line(text.line_of(at)).end)) {
    if (std::string prefix = prefix_at(text, at); !prefix.empty()) prefixes.insert(std::move(prefix));
    if (dialect != Format::Display) break;
  }
  return prefixes;
}

/// Gives the stretch of a text that a model was read from.
TextRange extent_of(const Lowered& lowered) {
  TextRange extent{UINT32_MAX, 0};
  for (const Mark& mark : lowered.marks)
    extent = {std::min(extent.begin, mark.range.begin), std::max(extent.end, mark.range.end)};
  return {std::min(extent.begin, extent.end), extent.end};
}

}  // namespace

bool may_have_missed_a_model(const Text& text, Format dialect, const Lowered& lowered) {
  if (!lowered.errors.empty() || lowered.model.is_open) return true;
  if (dialect != Format::Display) return false;
  const TextRange extent = extent_of(lowered);
  return absl::StrContains(text.slice({0, extent.begin}), sign_of_signature(dialect)) ||
         absl::StrContains(text.slice({extent.end, text.size()}), sign_of_signature(dialect));
}

std::optional<std::string> without_line_prefixes(const Text& text, Format dialect) {
  const std::set<std::string> prefixes = find_prefixes(text, dialect);
  if (prefixes.empty()) return std::nullopt;
  std::string blanked = text.str();
  for (std::uint32_t number = 0; text.line(number).begin < text.size(); ++number) {
    const TextRange line = text.line(number);
    for (const std::string& prefix : prefixes) {
      std::string_view rest = unindented(text.slice(line));
      const bool has_prefix = std::ranges::all_of(
          prefix, [&](char wanted) { return !rest.empty() && take_likeness(rest) == wanted; });
      if (has_prefix &&
          (rest.empty() || absl::ascii_isblank(rest.front()) || absl::ascii_ispunct(prefix.back())))
        std::fill_n(&blanked[line.begin], line.end - line.begin - rest.size(), ' ');
    }
  }
  return blanked;
}

bool are_prefixes_even(const Text& text, const Text& blanked, Format dialect, const Lowered& lowered) {
  const TextRange extent = extent_of(lowered);
  // A later dump of a log is cut out at its first token, so its first line has lost the prefix.
  const bool is_dump = dialect == Format::Display;
  size_t with = 0;
  size_t without = 0;
  for (std::uint32_t number = text.line_of(extent.begin) + (is_dump ? 1 : 0);
       number <= text.line_of(extent.end); ++number) {
    const std::string_view line = text.slice(text.line(number));
    if (!unindented(line).empty()) ++(line == blanked.slice(text.line(number)) ? without : with);
  }
  return without == 0 || (is_dump && with == 0);
}

}  // namespace onnx_lsp
