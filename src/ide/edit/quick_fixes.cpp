// Offers the fixes of a text's faults as edits.

#include "onnx_lsp/editing/fixes/fixes.h"
#include "onnx_lsp/ide/edit/actions.h"
#include "onnx_lsp/ide/edit/model_edits.h"

namespace onnx_lsp {

std::vector<Action> quick_fixes(const Snapshot& snapshot, TextRange range,
                                std::span<const Diagnostic> others) {
  if (snapshot.is_view()) return {};
  constexpr size_t most_fixes = 20;
  std::vector<Action> actions;
  FixFinder finder(snapshot);
  Editor editor(snapshot);
  for (const Diagnostic& fault : std::array{std::span(snapshot.diagnostics()), others} | std::views::join) {
    const TextRange place = snapshot.locate(fault);
    if (place.end < range.begin || range.end < place.begin || actions.size() >= most_fixes) continue;
    for (Fix& fix : finder.fixes_of(fault)) {
      if (Edits edits = editor.spell(fix.changes); !edits.empty())
        actions.push_back({std::move(fix.title), std::move(edits), &fault});
    }
  }
  return actions;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is that of `MakeChanges`
std::unique_ptr<const Snapshot> with_changed_text(const Snapshot& snapshot, ChangeSet changes) {
  const std::string& old = snapshot.text().str();
  Source source =
      parse_source(std::make_shared<Text>(with_edits(old, Editor(snapshot).spell(changes))), Format::Text);
  if (!source.errors.empty() || source.text->str() == old) return nullptr;
  source.model.folder = snapshot.model().folder;
  source.model.path = snapshot.model().path;
  source.model.base = snapshot.model().base;
  return std::make_unique<const Snapshot>(
      std::move(source),
      AnalysisOptions{.bindings = snapshot.bindings(), .registry = snapshot.shared_registry()});
}

}  // namespace onnx_lsp
