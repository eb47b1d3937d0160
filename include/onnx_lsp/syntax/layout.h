#pragma once

#include <string>
#include "onnx_lsp/syntax/tree.h"

namespace onnx_lsp {

/// A text with no syntax errors, laid out as the printers would. Only white space changes.
std::string lay_out(const Tree& tree, const Text& text);

/// Writes tokens with the white space that has been asked for since the last one.
class Layout {
 public:
  enum class Gap : std::uint8_t { None, Space, Line, BlankLine };

  explicit Layout(const Text& text) : text_(text) {}

  /// The widest that is asked for wins.
  void gap(Gap gap) { gap_ = std::max(gap_, gap); }
  /// A new line, after a blank one if the text has one before `next`.
  void line_before(const Syntax& next);
  void put(const Syntax& token, std::string_view spelling);
  void put(const Syntax& token) { put(token, token.text()); }
  /// It stays at the end of its line, or on a line of its own.
  void comment(const Syntax& comment);
  /// With the white space that the text has before it, unless that ends a line or `starts_line`.
  void put_as_it_is(const Syntax& token, bool starts_line);
  std::string finish();

  int margin = 0;

 private:
  [[nodiscard]] std::uint32_t lines_before(const Syntax& next) const;

  const Text& text_;
  std::string out_;
  Gap gap_ = Gap::None;
  TextOffset done_ = 0;
};

void lay_out_text(const Syntax& document, Layout& layout);
void lay_out_display(const Syntax& document, Layout& layout);

}  // namespace onnx_lsp
