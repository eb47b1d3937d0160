#include "onnx_lsp/syntax/display/other_dumps.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using absl::StrContains;

constexpr std::string_view printable_graph =
    "this is the output of onnx.helper.printable_graph, which leaves out the opset and the constants; open "
    "the "
    ".onnx file itself, or print onnx.printer.to_text(model)";
constexpr std::string_view torchscript =
    "this is PyTorch's TorchScript graph, as torch.onnx.export(verbose=True) prints it, and not an ONNX "
    "model; "
    "open the .onnx file that the export wrote, or print onnx.printer.to_text(onnx.load(path))";
constexpr std::string_view torch_fx =
    "this is PyTorch's FX graph, from before the conversion to ONNX; open the .onnx file that the export "
    "wrote, "
    "or print torch.onnx.export(..., dynamo=True).model";
constexpr std::string_view onnx_ir_repr =
    "this is the repr() of an onnx_ir model or graph, which leaves out the nodes; use print(model) or "
    "str(model)";

/// The message for a line that only one of the tools prints; empty for any other line.
std::string_view message_for(std::string_view line) {
  if (StrContains(line, "[num_users=") || StrContains(line, "[#users=") || line == "ExportedProgram:")
    return torch_fx;
  if (StrContains(line, "graph(%")) return torchscript;
  if (absl::ConsumePrefix(&line, "len()=")) return onnx_ir_repr;
  if (!line.starts_with('%') || line.starts_with("%\"")) return "";
  const auto [results, call] =
      std::pair<std::string_view, std::string_view>(absl::StrSplit(line, absl::MaxSplits(" = ", 1)));
  const std::string_view op = call.substr(0, call.find_first_of("[("));
  if (StrContains(results, " : ")) return StrContains(op, "::") ? torchscript : "";
  const bool is_node = op.size() < call.size() && is_identifier(op) && call.ends_with(')');
  const bool is_input =
      call.empty() && line.ends_with(']') && (StrContains(line, "[FLOAT") || StrContains(line, "[INT"));
  return is_node || is_input ? printable_graph : "";
}

}  // namespace

std::optional<Diagnostic> find_other_dump(std::string_view text) {
  std::optional<Diagnostic> found;
  for (const std::string_view whole : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
    // An exporter's log has PyTorch's graph and then the model, and the model is what counts.
    if (StrContains(whole, "\u2B05") || StrContains(whole, "=>") || StrContains(whole, "graph(name=") ||
        whole.ends_with("graph("))
      return std::nullopt;
    if (found) continue;
    std::string_view line = absl::StripAsciiWhitespace(whole);
    while (absl::ConsumePrefix(&line, "\u00A0")) line = absl::StripLeadingAsciiWhitespace(line);
    const auto begin = static_cast<TextOffset>(line.data() - text.data());
    if (const std::string_view message = message_for(line); !message.empty())
      found = syntax_error({begin, static_cast<TextOffset>(begin + line.size())}, std::string(message));
  }
  return found;
}

}  // namespace onnx_lsp
