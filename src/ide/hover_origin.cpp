#include <absl/strings/ascii.h>
#include <sstream>
#include "onnx_lsp/ide/hover.h"
#include "onnx_lsp/report/markdown.h"

namespace onnx_lsp {
namespace {

constexpr size_t most_frames = 8;

bool source_has_frame(const fs::path& file, const StackFrame& frame) {
  constexpr size_t longest_source = 16 << 20;
  std::istringstream lines(start_of_file(file, longest_source).value_or(""));
  std::string line;
  for (int number = 0; number < frame.line && std::getline(lines, line);) ++number;
  return lines && absl::StripAsciiWhitespace(line) == frame.code;
}

/// The model may come from another machine, so the end of the path will do if the line there is the same.
std::optional<fs::path> find_file(const StackFrame& frame, std::span<const fs::path> workspace) {
  std::string spelt(frame.file);
  std::ranges::replace(spelt, '\\', '/');
  const fs::path recorded = fs::path(spelt).lexically_normal();
  const std::vector<fs::path> steps(recorded.begin(), recorded.end());
  for (const fs::path& folder : workspace) {
    fs::path tail;
    for (const fs::path& step : steps | std::views::reverse | std::views::take(max_nesting)) {
      if (step == ".." || step.has_root_path()) break;
      tail = tail.empty() ? step : step / tail;
      fs::path file = folder / tail;
      if (!is_file(file)) continue;
      if (file == recorded || tail == recorded || source_has_frame(file, frame)) return file;
    }
  }
  return std::nullopt;
}

}  // namespace

Paragraphs explain_origin(const Snapshot& snapshot, const Node& node, const Links& links) {
  const auto frames = stack_trace(*node.proto);
  if (frames.empty() && node.proto->metadata_props().empty()) return {};
  std::string text;
  if (const Module& module = snapshot.modules().of(node); module.depth > 0)
    text = "**Module** " + code_span(module.path()) +
           (module.class_name.empty() ? "" : ", a " + code_span(module.class_name));
  if (text.empty() && !frames.empty()) text = "**Source**";
  for (const StackFrame& frame : frames | std::views::take(most_frames)) {
    const std::string place =
        code_span(fmt::format("{}:{}", frame.file.substr(frame.file.find_last_of("/\\") + 1), frame.line));
    const auto file = find_file(frame, links.workspace);
    text += fmt::format("\n- {} in {}{}",
                        file ? fmt::format("[{}]({})", place, links.to_line(*file, frame.line)) : place,
                        code_span(frame.function), frame.code.empty() ? "" : ": " + code_span(frame.code));
  }
  return text.empty() ? Paragraphs() : Paragraphs{text};
}

}  // namespace onnx_lsp
