#include "onnx_lsp/syntax/tokens.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// An operator has its domain before a point, and a number may have two signs.
bool continues_word(char c) {
  return is_word_character(c) || absl::StrContains(".+-", c) || !absl::ascii_isascii(c);
}

size_t token_size(std::string_view rest) {
  if (rest.starts_with("=>")) return 2;
  if (rest.starts_with('#')) return std::min(rest.find_first_of("\r\n"), rest.size());
  if (!rest.starts_with('"'))
    return std::max<size_t>(1, std::ranges::find_if_not(rest, continues_word) - rest.begin());
  size_t at = 1;
  while (at < rest.size() && rest[at] != '"') at += rest[at] == '\\' ? 2 : 1;
  return std::min(at + 1, rest.size());
}

/// Makes one token of each list in square brackets, and of each tensor's elements. A bracket that is never
/// closed stays as it is.
Tokens with_lists_joined(const Tokens& tokens) {
  Tokens joined;
  std::vector<size_t> open;
  std::string_view last;
  for (const Token& token : tokens) {
    const bool opens_body = token.text == "{" && (last == ")" || last == ">");
    const std::string_view opener = token.text == "]" ? "[" : token.text == "}" ? "{" : "";
    if (!token.is_comment()) last = token.text;
    if (!open.empty() && joined[open.back()].text == opener) {
      joined.resize(open.back() + 1);
      joined.back().text = {&joined.back().text.front(), &token.text.front() + 1};
      open.pop_back();
      continue;
    }
    if (opens_body) {
      open.clear();
    } else if (token.text == "[" || token.text == "{") {
      open.push_back(joined.size());
    }
    joined.push_back(token);
  }
  return joined;
}

}  // namespace

Tokens tokens_of(std::string_view text) {
  Tokens tokens;
  for (std::string_view rest; !(rest = absl::StripLeadingAsciiWhitespace(text)).empty();) {
    tokens.push_back({text.substr(0, text.size() - rest.size()), rest.substr(0, token_size(rest))});
    text = rest.substr(tokens.back().text.size());
  }
  return tokens;
}

std::string text_of(const Tokens& tokens) {
  std::string text;
  for (const Token& token : tokens) (text += token.space) += token.text;
  return text;
}

std::vector<Tokens> logical_lines(std::string_view text) {
  const Tokens tokens = with_lists_joined(tokens_of(text));
  // For each parenthesis that opens, the place of the one that closes it, if any does.
  std::vector<size_t> closers(tokens.size());
  std::vector<size_t> open;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at].text == "(") open.push_back(at);
    if (tokens[at].text == "{" || tokens[at].text == "}") open.clear();
    if (tokens[at].text != ")" || open.empty()) continue;
    closers[open.back()] = at;
    open.pop_back();
  }
  std::vector<Tokens> lines;
  for (size_t at = 0, closer = 0; at < tokens.size(); ++at) {
    if (at == 0 || (at > closer && tokens[at].starts_line())) lines.emplace_back();
    lines.back().push_back(tokens[at]);
    closer = std::max(closer, closers[at]);
  }
  return lines;
}

}  // namespace onnx_lsp
