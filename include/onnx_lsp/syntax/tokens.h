#pragma once

// Splits ONNX text into tokens and logical lines without parsing it, for work that must keep every comment
// and space, and must go on past a syntax error.

#include <string>
#include <string_view>
#include <vector>

namespace onnx_lsp {

/// A name, a number, a string, a comment or a punctuation mark. It points into its text.
struct Token {
  /// The white space before the token.
  std::string_view space;
  std::string_view text;

  [[nodiscard]] bool is_comment() const { return text.starts_with('#'); }
  [[nodiscard]] bool starts_line() const { return space.find_first_of("\r\n") != std::string_view::npos; }
};
using Tokens = std::vector<Token>;

/// Splits a text into tokens. The white space at its end belongs to none.
Tokens tokens_of(std::string_view text);
/// Puts tokens together again, each with its space.
std::string text_of(const Tokens& tokens);

/// Splits a text into lines, each of which is one node, tensor or declaration, or a graph's signature, if the
/// text is laid out as we print it. A line goes on past a line break that is in parentheses. All that is in
/// square brackets is one token, and so are the elements of a tensor, with their braces.
std::vector<Tokens> logical_lines(std::string_view text);

}  // namespace onnx_lsp
