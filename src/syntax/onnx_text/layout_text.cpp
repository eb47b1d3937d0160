#include <absl/strings/str_join.h>
#include "onnx_lsp/model/long_lists.h"
#include "onnx_lsp/syntax/layout.h"
#include "onnx_lsp/syntax/lower.h"

namespace onnx_lsp {
namespace {

constexpr int text_indent = 2;

bool holds(const Syntax& syntax, std::string_view kind) {
  return std::ranges::any_of(syntax.children(), [&](const Syntax& child) {
    return child.kind() == kind || (child.is_named() && holds(child, kind));
  });
}

/// Whether a list is long, and is wrapped over several lines, which it then keeps.
bool is_wrapped(const Syntax& list) {
  return (list.kind() == "list" || list.kind() == "data") &&
         std::ranges::count(list.text(), ',') >= longest_short_list &&
         list.text().find_first_of("\r\n") != std::string_view::npos && !holds(list, "graph");
}

bool has_wrapped_list(const Syntax& attributes) {
  return std::ranges::any_of(attributes.items(),
                             [](const Syntax& each) { return is_wrapped(each["value"]); });
}

std::string numbers_text(const Syntax& numbers) {
  // Rows of numbers have been laid out by hand.
  if (numbers.text().find_first_of("\r\n") != std::string_view::npos) return std::string(numbers.text());
  return absl::StrJoin(split_numbers(numbers.text()), ", ");
}

/// Gives the gap between two children of a rule that are on one line.
Layout::Gap gap_between(const Syntax& parent, const Syntax& before, const Syntax& after) {
  const std::string_view rule = parent.kind();
  const std::string_view left = before.kind();
  const std::string_view right = after.kind();
  const auto is_one_of = [](std::string_view kind, std::string_view marks) {
    return kind.size() == 1 && marks.find(kind) != std::string_view::npos;
  };
  if (left == ",") return is_one_of(right, ")") ? Layout::Gap::None : Layout::Gap::Space;
  if (rule == "tensor_type" || rule == "compound_type" || rule == "quoted_operator" ||
      is_one_of(left, "([{<@") || is_one_of(right, ",)]}>"))
    return Layout::Gap::None;
  return right == ":" && !(rule == "entry" && left == "string" && parent["value"].kind() == "number")
             ? Layout::Gap::None
             : Layout::Gap::Space;
}

size_t flat_width(const Syntax& syntax) {
  const auto children = syntax.children();
  size_t width = children.empty()
                     ? (syntax.kind() == "numbers" ? numbers_text(syntax).size() : syntax.text().size())
                     : 0;
  for (size_t at = 0; at < children.size(); ++at)
    width += flat_width(children[at]) +
             (at > 0 && gap_between(syntax, children[at - 1], children[at]) == Layout::Gap::Space ? 1 : 0);
  return width;
}

class TextLayout {
 public:
  explicit TextLayout(Layout& out) : out_(out) {}

  void document(const Syntax& document) {
    std::string_view before;
    for (const Syntax& piece : document.children()) {
      const std::string_view kind = piece.kind();
      const bool ends_definition = before == "graph" || before == "function";
      if (kind != "comment") out_.line_before(piece);
      if (ends_definition && kind != "prompt") out_.gap(Layout::Gap::BlankLine);
      kind == "log" || kind == "prompt" ? out_.put_as_it_is(piece, true) : write(piece);
      before = kind;
    }
  }

 private:
  void write(const Syntax& syntax, bool is_wide = false) {
    const std::string_view kind = syntax.kind();
    if (kind == "comment") return out_.comment(syntax);
    if (kind == "numbers") return out_.put(syntax, numbers_text(syntax));
    const auto children = syntax.children();
    if (children.empty()) return out_.put(syntax);
    const bool is_list = kind == "values" || kind == "attributes" || kind == "parameters" ||
                         kind == "inputs" || kind == "entries" || kind == "data";
    if (kind == "body" || ((kind == "header" || kind == "locals" || is_wide) && children.size() > 2) ||
        (is_list && holds(syntax, "comment")) ||
        (kind == "attributes" && (holds(syntax, "graph") || has_wrapped_list(syntax)))) {
      return one_a_line(children);
    }
    if (is_wrapped(syntax)) return keep_lines(syntax, children);
    const size_t brackets = 4;
    const bool has_wide_signature =
        (kind == "graph" || kind == "function") &&
        flat_width(syntax["inputs"]) + flat_width(syntax["outputs"]) > widest_signature + brackets;
    for (size_t at = 0; at < children.size(); ++at) {
      if (at > 0) out_.gap(gap_between(syntax, children[at - 1], children[at]));
      write(children[at], has_wide_signature && children[at].kind() == "values");
    }
  }

  /// Lays out a long list with its line breaks where they are.
  void keep_lines(const Syntax& list, const Syntax::List& children) {
    out_.put(children.front());
    const int margin = std::exchange(out_.margin, wrapped_list_margin);
    for (size_t at = 1; at < children.size(); ++at) {
      out_.gap(gap_between(list, children[at - 1], children[at]));
      if (children[at - 1].kind() == "," && out_.lines_before(children[at]) > 0) out_.gap(Layout::Gap::Line);
      write(children[at]);
    }
    out_.margin = margin;
  }

  /// Lays out a list in brackets with one item a line.
  void one_a_line(const Syntax::List& children) {
    out_.put(children.front());
    out_.margin += text_indent;
    for (size_t at = 1; at + 1 < children.size(); ++at) {
      const Syntax& child = children[at];
      if (child.kind() != "," && child.kind() != "comment")
        at == 1 ? out_.gap(Layout::Gap::Line) : out_.line_before(child);
      write(child);
    }
    out_.margin -= text_indent;
    out_.gap(Layout::Gap::Line);
    out_.put(children.back());
  }

  Layout& out_;
};

}  // namespace

void lay_out_text(const Syntax& document, Layout& layout) { TextLayout(layout).document(document); }

}  // namespace onnx_lsp
