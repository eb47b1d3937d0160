#include "onnx_lsp/rewrite/errors.h"

#include "onnx_lsp/editing/fixes/fixes.h"
#include "onnx_lsp/editing/subgraphs.h"
#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/model/codes/structure.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// ONNX Runtime imports each of its own domains for a model that does not.
ChangeSet missing_imports(const Snapshot& snapshot, Changes& changes) {
  const Index& index = snapshot.index();
  ChangeSet imports;
  absl::flat_hash_set<std::pair<const Scope*, std::string>> added;
  for (const Node& node : index.nodes()) {
    const std::string domain(canonical_domain(node.proto->domain()));
    if (node.opset || domain.empty()) continue;
    // The domain of an operator that is not known may be misspelt.
    if (node.callee == nullptr && snapshot.registry().history(domain, node.proto->op_type()).empty())
      continue;
    const std::int64_t version =
        imported_version(*index.main().opsets, domain).value_or(newest_opset(domain).value_or(1));
    for (const Scope* scope : {&index.main(), &node.scope->root()}) {
      if (imported_version(*scope->opsets, domain) || !added.emplace(scope, domain).second) continue;
      imports.import_opset(*scope, domain, version);
      count_change(changes, fmt::format("import of {} added", quote(domain)));
    }
  }
  return imports;
}

/// Tools add initializers to a model of IR version 3, and do not list them as that version asks.
void mend_ir_version(onnx::ModelProto& model, Changes& changes) {
  constexpr int first_with_opsets = 3;
  if (model.ir_version() < first_with_opsets && !model.opset_import().empty()) {
    model.set_ir_version(first_with_opsets);
    changes.emplace_back("IR version raised to 3, the first that has opsets", 1);
  }
  if (const int count = list_initializers(model); count > 0)
    changes.emplace_back("initializers listed as inputs, as IR version 3 asks", count);
}

}  // namespace

std::unique_ptr<const Snapshot> analysed(Model model, const ShouldStop& should_stop) {
  return std::make_unique<const Snapshot>(source_of(std::move(model)),
                                          AnalysisOptions{.should_stop = should_stop});
}

bool blocks_rewriting(const Diagnostic& diagnostic) {
  return diagnostic.severity == Severity::Error && diagnostic.code != codes::declared_shape &&
         diagnostic.code != codes::deprecated_operator;
}

std::optional<Refusal> first_error(const Snapshot& snapshot, std::string_view lead) {
  const auto found = std::ranges::find_if(snapshot.diagnostics(), blocks_rewriting);
  if (found == snapshot.diagnostics().end()) return std::nullopt;
  const Node* node = snapshot.index().node_at(found->part);
  const std::string reason = fmt::format("{}: {}", lead, found->message);
  return node != nullptr ? Refusal(*node, reason) : Refusal(reason);
}

std::unique_ptr<const Snapshot> without_errors(Model model, const ShouldStop& should_stop, Changes& changes) {
  const auto errors_of = [](const Snapshot& snapshot) {
    std::vector<Diagnostic> errors;
    std::ranges::copy_if(snapshot.diagnostics(), std::back_inserter(errors), blocks_rewriting);
    return errors;
  };
  auto snapshot = analysed(std::move(model), should_stop);
  std::vector<std::string> titles;
  if (auto fixed = with_safe_fixes(*snapshot, errors_of, titles)) snapshot = std::move(fixed);
  for (const std::string& title : titles) count_change(changes, "fixed: " + title);
  if (!errors_of(*snapshot).empty()) {
    Model mended = changed_copy(snapshot->model(), missing_imports(*snapshot, changes));
    mend_ir_version(mended.proto(), changes);
    snapshot = analysed(std::move(mended), should_stop);
  }
  if (auto error = first_error(*snapshot, "the model has an error to mend first")) throw std::move(*error);
  return snapshot;
}

}  // namespace onnx_lsp
