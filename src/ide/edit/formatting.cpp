#include "onnx_lsp/ide/edit/formatting.h"
#include "onnx_lsp/syntax/layout.h"

namespace onnx_lsp {

std::string formatted(std::shared_ptr<const Text> text, Format fallback) {
  Tree tree;
  const Source source = parse_source(std::move(text), fallback, {.tree = &tree});
  return formatted(source, tree);
}

std::string formatted(const Source& source, const Tree& tree) {
  require_syntax(source);
  if (source.has_line_prefixes) throw Error("formatting would drop the prefix that the log has on each line");
  std::string result = lay_out(tree, *source.text);
  if (result == source.text->str()) return result;
  // Line ends decide what is a log and where a name ends, so the result is read back before it is trusted.
  const Source after = parse_source(std::make_shared<Text>(result), source.format);
  if (!after.errors.empty() ||
      after.model.proto().SerializeAsString() != source.model.proto().SerializeAsString())
    throw Error("formatting would change what the text means, so it was left as it is");
  return result;
}

}  // namespace onnx_lsp
