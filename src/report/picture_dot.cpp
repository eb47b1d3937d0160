#include <absl/strings/str_replace.h>
#include "onnx_lsp/report/picture.h"

namespace onnx_lsp {
namespace {

using Box = Picture::Box;

/// In a label, Graphviz reads backslash escapes and HTML entities.
std::string dot_label(std::string_view text) {
  return absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
}

std::string_view colour_of(std::string_view family) {
  constexpr auto colours =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"layer", "#cfe2ff"},
                                                                    {"attention", "#e2d5f8"},
                                                                    {"normalization", "#d3f0d8"},
                                                                    {"reduction", "#cdeeee"},
                                                                    {"activation", "#ffddc2"},
                                                                    {"quantization", "#f9d7ea"},
                                                                    {"movement", "#f3e9c6"},
                                                                    {"control", "#e2d5f8"},
                                                                    {"module", "#e4e9f2"}});
  const auto found = std::ranges::find(colours, family, [](const auto& each) { return each.first; });
  return found != colours.end() ? found->second : "#f0f0f0";
}

void write_boxes(const Picture& picture, const std::vector<std::vector<int>>& children, int frame,
                 const std::string& margin, std::string& dot) {
  for (const int at : children[frame + 1]) {
    const Box& box = picture.boxes[at];
    std::string label = dot_label(box.title);
    if (box.kind == Box::Kind::Frame) {
      dot += fmt::format("{0}subgraph cluster_{1} {{\n{0}  label=\"{2}\";\n", margin, at, label);
      write_boxes(picture, children, at, margin + "  ", dot);
      dot += margin + "}\n";
      continue;
    }
    for (const std::string& line : box.lines) label += "\\n" + dot_label(line);
    if (box.beyond > 0) label += fmt::format("\\n+{} not shown", box.beyond);
    dot +=
        fmt::format("{}n{} [label=\"{}\", fillcolor=\"{}\"{}{}];\n", margin, at, label, colour_of(box.family),
                    box.kind == Box::Kind::Node     ? ""
                    : box.kind == Box::Kind::Module ? ", shape=box3d"
                                                    : ", shape=ellipse",
                    box.error.empty() ? "" : ", color=red, penwidth=3");
  }
}

}  // namespace

std::string picture_dot(const Picture& picture) {
  std::string dot =
      "digraph model {\n  graph [fontname=Helvetica, labeljust=l, style=rounded, color=gray];\n"
      "  node [fontname=Helvetica, fontsize=11, shape=box, style=\"filled,rounded\"];\n  edge "
      "[fontname=Helvetica, fontsize=9];\n";
  std::vector<std::vector<int>> children(picture.boxes.size() + 1);
  for (int at = 0; std::cmp_less(at, picture.boxes.size()); ++at)
    children[picture.boxes[at].parent + 1].push_back(at);
  write_boxes(picture, children, -1, "  ", dot);
  for (const Picture::Edge& edge : picture.edges)
    dot += fmt::format("  n{} -> n{} [label=\" {}\"];\n", edge.from, edge.to, dot_label(edge.label));
  return dot + "}\n";
}

}  // namespace onnx_lsp
