// Offers the fixes of a text's faults as edits. Those that only remove lines are made here.

#include "onnx_lsp/editing/fixes/fixes.h"
#include "onnx_lsp/ide/edit/actions.h"
#include "onnx_lsp/ide/edit/model_edits.h"
#include "onnx_lsp/model/codes/unused.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

bool is_dead_code(const Diagnostic& fault) {
  return fault.code == codes::unused_node || fault.code == codes::unused_initializer ||
         fault.code == codes::unused_function;
}

Edits without_dead_code(const Snapshot& snapshot) {
  const Index& index = snapshot.index();
  Editor editor(snapshot);
  for (const Diagnostic& each : snapshot.diagnostics()) {
    if (each.code == codes::unused_node) editor.remove_node(*index.node_of(each.part.owner));
    if (each.code == codes::unused_function) editor.remove_function(*index.scope_of(each.part.owner));
    if (each.code == codes::unused_initializer) editor.remove_declarations(*index.value_of(each.part));
  }
  return editor.finish();
}

}  // namespace

std::vector<Action> quick_fixes(const Snapshot& snapshot, TextRange range,
                                std::span<const Diagnostic> others) {
  if (snapshot.is_view()) return {};
  constexpr size_t most_fixes = 20;
  std::vector<Action> actions;
  FixFinder finder(snapshot);
  Editor editor(snapshot);
  bool has_swept = false;
  for (const Diagnostic& fault : std::array{std::span(snapshot.diagnostics()), others} | std::views::join) {
    const TextRange place = snapshot.locate(fault);
    if (place.end < range.begin || range.end < place.begin || actions.size() >= most_fixes) continue;
    const auto offer = [&](std::string title, Edits edits) {
      if (!edits.empty()) actions.push_back({std::move(title), std::move(edits), &fault});
    };
    for (const Fix& fix : finder.fixes_of(fault)) offer(fix.title, editor.spell(fix.changes));
    if (is_dead_code(fault) && !std::exchange(has_swept, true))
      offer("Remove all that no output depends on", without_dead_code(snapshot));
    // A function's inputs are matched by position, so removing one would shift what its calls give.
    const Value* input = fault.code == codes::unused_input ? snapshot.index().value_of(fault.part) : nullptr;
    if (input == nullptr || input->scope->function != nullptr || !input->uses.empty()) continue;
    editor.remove_declarations(*input);
    offer("Remove the input " + quote(input->name), editor.finish());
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
