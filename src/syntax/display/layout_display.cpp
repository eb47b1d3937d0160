#include <absl/strings/ascii.h>
#include <span>
#include "onnx_lsp/syntax/layout.h"
#include "onnx_lsp/syntax/lower.h"

namespace onnx_lsp {
namespace {

constexpr int display_indent = 4;

bool holds_graph(const Syntax& argument) {
  const Syntax value = argument["value"];
  return value.kind() == "graph" ||
         (value.kind() == "list" && !value.items().empty() && value.items()[0].kind() == "graph");
}

class DisplayLayout {
 public:
  explicit DisplayLayout(Layout& out) : out_(out) {}

  /// Lays out the children of a document, or those between a body's braces.
  void lines(std::span<const Syntax> pieces) {
    const int margin = out_.margin;
    const int width =
        static_cast<int>(std::to_string(std::ranges::count(pieces, "node", &Syntax::kind)).size());
    std::string_view before;
    for (const Syntax& piece : pieces) {
      const std::string_view kind = piece.kind();
      if (kind != "log")
        out_.gap((before == "graph" || before == "function") ? Layout::Gap::BlankLine : Layout::Gap::Line);
      if (kind == "log") {
        out_.put_as_it_is(piece, before != "log");
      } else if (kind == "label") {
        label(piece, width);
      } else {
        out_.margin += kind == "node" && before == "label" ? width + display_indent : 0;
        write(piece);
      }
      out_.margin = margin;
      before = kind;
    }
  }

 private:
  void label(const Syntax& label, int width) {
    const auto parts = label.items();
    const auto number = absl::StripAsciiWhitespace(parts[0].text().substr(0, parts[0].text().size() - 1));
    const auto name = parts.size() > 1 ? absl::StripAsciiWhitespace(parts[1].text().substr(1)) : "";
    out_.put(label, fmt::format("{:>{}} |{}{}", number, width, name.empty() ? "" : "  # ", name));
  }

  void write(const Syntax& syntax) {
    const std::string_view kind = syntax.kind();
    const auto children = syntax.children();
    if (children.empty()) return out_.put(syntax);
    if (kind == "graph" || kind == "function" || kind == "outline") return definition(children);
    if (kind == "header" || kind == "values" || kind == "parameters") return one_a_line(children);
    if (kind == "body") {
      out_.put(children.front());
      out_.margin += display_indent;
      lines(std::span(children).subspan(1, children.size() - 2));
      out_.margin -= display_indent;
      out_.gap(Layout::Gap::Line);
      return out_.put(children.back());
    }
    const bool has_parts = kind == "node" || kind == "outputs" || kind == "inputs" || kind == "attributes" ||
                           kind == "return" || kind == "list" || (kind == "argument" && holds_graph(syntax));
    if (!has_parts) return out_.put(syntax);
    out_.margin += kind == "argument" ? display_indent : 0;
    for (size_t at = 0; at < children.size(); ++at) {
      const std::string_view left = at > 0 ? children[at - 1].kind() : "";
      const std::string_view right = children[at].kind();
      if (left == "," || left == "arrow" || left == "return" || right == "arrow" || right == "attributes")
        out_.gap(Layout::Gap::Space);
      if (right == "graph") out_.gap(Layout::Gap::Line);
      write(children[at]);
    }
    out_.margin -= kind == "argument" ? display_indent : 0;
  }

  void definition(const Syntax::List& children) {
    const int margin = out_.margin;
    for (const Syntax& child : children) {
      const std::string_view kind = child.kind();
      const bool is_section = kind == "name" || kind == "inputs" || kind == "outputs" ||
                              kind == "initializers" || kind == "attributes" || kind == "len()=";
      if (is_section || kind == ")") {
        out_.margin = margin + (is_section ? display_indent : 0);
        out_.gap(Layout::Gap::Line);
      }
      if (kind == "operator" || kind == "body") out_.gap(Layout::Gap::Space);
      is_section ? out_.put(child) : write(child);
    }
  }

  void one_a_line(const Syntax::List& children) {
    out_.put(children.front());
    out_.margin += display_indent;
    for (size_t at = 1; at + 1 < children.size(); ++at) {
      if (children[at].kind() != ",") out_.gap(Layout::Gap::Line);
      out_.put(children[at]);
    }
    out_.margin -= display_indent;
    out_.gap(children.size() == 2 ? Layout::Gap::BlankLine : Layout::Gap::Line);
    out_.put(children.back());
  }

  Layout& out_;
};

}  // namespace

void lay_out_display(const Syntax& document, Layout& layout) {
  DisplayLayout(layout).lines(document.children());
}

}  // namespace onnx_lsp
