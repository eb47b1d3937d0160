#include "onnx_lsp/rewrite/errors.h"

#include "onnx_lsp/rewrite/subgraphs.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// ONNX Runtime imports each of its own domains for a model that does not.
void import_domains(const Snapshot& snapshot, onnx::ModelProto& model, Changes& changes) {
  const onnx::ModelProto& old = snapshot.model().proto();
  for (const Node& node : snapshot.index().nodes()) {
    const std::string domain(canonical_domain(node.proto->domain()));
    if (node.opset || domain.empty()) continue;
    // The domain of an operator that is not known may be misspelt.
    if (node.callee == nullptr && snapshot.registry().history(domain, node.proto->op_type()).empty())
      continue;
    const auto import_into = [&](Opsets& opsets, std::int64_t version) {
      if (imported_version(opsets, domain)) return;
      auto& added = *opsets.Add();
      added.set_domain(domain);
      added.set_version(version);
      changes.emplace_back(fmt::format("import of {} added", quote(domain)), 1);
    };
    import_into(*model.mutable_opset_import(), newest_opset(domain).value_or(1));
    for (int at = 0; at < old.functions_size(); ++at) {
      if (&old.functions(at) == node.scope->root().function)
        import_into(*model.mutable_functions(at)->mutable_opset_import(),
                    imported_version(model.opset_import(), domain).value_or(1));
    }
  }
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
  Source source;
  source.model = std::move(model);
  return std::make_unique<const Snapshot>(std::move(source), AnalysisOptions{.should_stop = should_stop});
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

std::unique_ptr<const Snapshot> without_errors(Model model, const RewriteHost& host, Changes& changes) {
  const ShouldStop& should_stop = host.progress.should_stop;
  auto snapshot = analysed(std::move(model), should_stop);
  const auto has_error = [&] { return std::ranges::any_of(snapshot->diagnostics(), blocks_rewriting); };
  std::vector<std::string> titles;
  if (auto fixed = has_error() && host.fix ? host.fix(titles) : std::nullopt)
    snapshot = analysed(std::move(*fixed), should_stop);
  for (const std::string& title : titles) changes.emplace_back("fixed: " + title, 1);
  if (has_error()) {
    Model mended = snapshot->model().copy();
    import_domains(*snapshot, mended.proto(), changes);
    mend_ir_version(mended.proto(), changes);
    snapshot = analysed(std::move(mended), should_stop);
  }
  if (auto error = first_error(*snapshot, "the model has an error to mend first")) throw std::move(*error);
  return snapshot;
}

}  // namespace onnx_lsp
