// Puts the passes that a request asks for in order, and checks the model before and after them.

#include "onnx_lsp/model/names.h"
#include "onnx_lsp/rewrite/float16.h"
#include "onnx_lsp/rewrite/simplify.h"
#include "onnx_lsp/rewrite/subgraphs.h"
#include "onnx_lsp/rewrite/verify.h"
#include "onnx_lsp/runtime/observing.h"
#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

std::unique_ptr<const Snapshot> analysed(Model model, const ShouldStop& should_stop) {
  Source source;
  source.model = std::move(model);
  return std::make_unique<const Snapshot>(std::move(source), AnalysisOptions{.should_stop = should_stop});
}

/// A wrong declared shape harms no pass, since none trusts it.
void refuse_errors(const Snapshot& snapshot, std::string_view lead) {
  for (const Diagnostic& each : snapshot.diagnostics()) {
    if (each.severity != Severity::Error || each.code.name == codes::declared_shape.name ||
        each.code.name == codes::deprecated_operator.name)
      continue;
    const Node* node = snapshot.index().node_at(each.part);
    const std::string reason = fmt::format("{}: {}", lead, each.message);
    throw node != nullptr ? Refusal(*node, reason) : Refusal(reason);
  }
}

size_t count_nodes(const Index& index) {
  return std::ranges::count_if(index.nodes(), [](const Node& each) { return !is_op(&each, "Constant"); });
}

void halve(Draft& draft, const RunRequest& request, const RunModel& run, const ShouldStop& should_stop) {
  inline_calls(draft);
  if (request.inputs.empty() && request.inputs_path.empty())
    return void(convert_to_float16(draft, {.should_stop = should_stop}));
  const auto snapshot = analysed(draft.copy(), should_stop);
  const RunResults samples = run(*snapshot, request, nullptr);
  if (samples.failure) throw Refusal("the sample inputs did not run: " + samples.failure.message);
  convert_to_float16(draft, {.samples = &samples, .should_stop = should_stop});
}

}  // namespace

Refusal::Refusal(const Node& at, std::string_view reason)
    : Error("{} ({}){}: {}", at.label(), printable(operator_name(*at.proto)),
            at.scope->path().empty() ? "" : " in " + printable(at.scope->path()), reason),
      name(at.proto->name()),
      op(at.proto->op_type()),
      result(at.proto->output().empty() ? "" : at.proto->output(0)) {}

void inline_calls(Draft& draft) {
  if (!draft.model().proto().functions().empty())
    draft.edit([&](Model& model) { draft.count("calls inlined", inline_functions(model.proto())); });
}

Rewritten rewrite(Model model, const RewriteRequest& request, const RunModel& run,
                  const ShouldStop& should_stop) {
  if (model.is_fragment || !model.proto().has_graph())
    throw Error("only a whole model, with its header, can be rewritten");
  require_data(model);
  list_initializers(model.proto());
  Rewritten rewritten;
  {
    const auto before = analysed(model.copy(), should_stop);
    refuse_errors(*before, "the model has an error to mend first");
    rewritten.nodes_before = count_nodes(before->index());
  }
  Draft draft(std::move(model), should_stop);
  const bool edits_nodes = request.simplifies || request.opset != 0 || request.to_float16;
  if (edits_nodes && draft.opset() > 0 && draft.opset() < oldest_rewritten_opset)
    throw Refusal(fmt::format("the model has opset {}, and nodes are rewritten only from opset {} on",
                              draft.opset(), oldest_rewritten_opset));
  // New weights and constant inputs are meant to change the outputs, so the original gets them too.
  if (!request.weights.empty()) replace_weights(draft, request.weights);
  if (!request.settings.empty()) set_inputs(draft, request.settings);
  const Model original = request.verifies ? draft.copy() : Model();
  if (request.inlines_functions) inline_calls(draft);
  if (request.inlines_functions && !draft.model().proto().functions().empty())
    draft.notes.emplace_back("a function that imports another opset than the model was not inlined");
  const Resizing resizing = resize_inputs(draft, request.dims, request.shapes);
  // Simplifying would hide a node that cannot run at the new sizes.
  if (!request.settings.empty() || !request.dims.empty() || !request.shapes.empty())
    refuse_errors(*analysed(draft.copy(), should_stop), "it would not run at these sizes");
  if (request.simplifies) simplify(draft, request.run, run);
  if (request.opset != 0) change_opset(draft, request.opset);
  if (request.opset != 0 && request.simplifies) {
    refuse_errors(*analysed(draft.copy(), should_stop), "the result would not be valid");
    simplify(draft, request.run, run);
  }
  if (request.to_float16) halve(draft, request.run, run, should_stop);
  if (request.writes_shapes) write_shapes(draft);

  const auto result = analysed(draft.copy(), should_stop);
  refuse_errors(*result, "the result would not be valid");
  rewritten.nodes_after = count_nodes(result->index());
  if (request.verifies && resizing.has_new_numbers)
    throw Refusal(
        "no input fits both the old sizes and the new, so the two models cannot be compared; free the size "
        "first, and then fix it");
  if (request.verifies) rewritten.error = verify(*result, original, request, resizing, run, draft.notes);
  rewritten.changes = std::move(draft.changes);
  rewritten.notes = std::move(draft.notes);
  rewritten.model = draft.release();
  return rewritten;
}

std::string changes_text(const Rewritten& rewritten) {
  std::string text = rewritten.changes.empty() ? "No node or value was changed.\n" : "";
  for (const auto& [change, count] : rewritten.changes)
    text += change.starts_with("opset") ? fmt::format("{:>7}  {}\n", "", change)
                                        : fmt::format("{:>7}  {}\n", number_text(count), change);
  if (!rewritten.changes.empty())
    text += fmt::format("Nodes, without Constant: {} → {}\n",
                        number_text(static_cast<std::int64_t>(rewritten.nodes_before)),
                        number_text(static_cast<std::int64_t>(rewritten.nodes_after)));
  if (rewritten.error)
    text += fmt::format("Verified: the outputs agree, and differ by at most {}\n",
                        brief_number(*rewritten.error));
  return text;
}

}  // namespace onnx_lsp
