#include "onnx_lsp/syntax/layout.h"
#include <absl/strings/ascii.h>

namespace onnx_lsp {

std::uint32_t Layout::lines_before(const Syntax& next) const {
  return text_.line_of(next.range().begin) - text_.line_of(done_);
}

void Layout::line_before(const Syntax& next) { gap(lines_before(next) > 1 ? Gap::BlankLine : Gap::Line); }

void Layout::put(const Syntax& token, std::string_view spelling) {
  const Gap gap = std::exchange(gap_, Gap::None);
  if (gap == Gap::Space && !out_.empty()) out_ += ' ';
  if (gap == Gap::BlankLine && !out_.empty()) out_ += text_.line_end();
  if (gap >= Gap::Line && !out_.empty()) out_ += text_.line_end();
  if (gap >= Gap::Line) out_.append(margin, ' ');
  out_ += spelling;
  done_ = token.range().end;
}

void Layout::comment(const Syntax& comment) {
  const Gap asked = std::exchange(gap_, Gap::None);
  const bool has_own_line = lines_before(comment) > 0 || out_.empty();
  if (has_own_line) {
    gap(asked);
    line_before(comment);
  } else {
    out_ += "  ";
  }
  put(comment, absl::StripTrailingAsciiWhitespace(comment.text()));
  gap_ = has_own_line ? Gap::Line : std::max(asked, Gap::Line);
}

void Layout::put_as_it_is(const Syntax& token, bool starts_line) {
  if (starts_line || lines_before(token) > 0) {
    line_before(token);
  } else {
    out_ += text_.slice({done_, token.range().begin});
  }
  put(token, absl::StripTrailingAsciiWhitespace(token.text()));
}

std::string Layout::finish() {
  return (text_.str().starts_with("\uFEFF") ? "\uFEFF" : "") + (out_ += text_.line_end());
}

std::string lay_out(const Tree& tree, const Text& text) {
  Layout layout(text);
  (tree.dialect() == Format::Display ? lay_out_display : lay_out_text)(tree.root(text), layout);
  return layout.finish();
}

}  // namespace onnx_lsp
