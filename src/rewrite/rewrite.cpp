// Puts the parts of a rewrite in order: mending, the changes to the interface, and the verified passes.

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/rewrite/attempts.h"
#include "onnx_lsp/rewrite/errors.h"
#include "onnx_lsp/rewrite/interface_edits.h"
#include "onnx_lsp/rewrite/quantize/quantize.h"
#include "onnx_lsp/rewrite/repair/repair.h"
#include "onnx_lsp/rewrite/user_rules.h"
#include "onnx_lsp/storage/weight_files.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/transform/anonymize.h"

namespace onnx_lsp {
namespace {

/// How many runs a rewrite needs is not known at its start, so each counts as this share of what is left.
constexpr double share_of_a_run = 0.15;

/// A default of one element is more likely a setting that the author meant callers to give.
size_t count_weights_as_inputs(const Index& index) {
  return std::ranges::count_if(index.main().inputs, [&](const Value* each) {
    return is_used(each) && is_overridable(index.model(), *each) && element_count(*each->initializer) > 1;
  });
}

void require_one_precision(const RewriteRequest& request) {
  if (request.float_dtype != 0 && request.quantizes())
    throw Error("a model cannot be quantised and converted to another float in one rewrite");
  if (request.converts_interface && request.float_dtype == 0)
    throw Error(
        "the inputs and outputs can be converted only with the model, to float16, bfloat16 or float32");
  if (!request.kept_float.empty() && !request.halves() && !request.quantizes())
    throw Error("nodes can be kept in float only where the model is quantised, or converted to 16 bits");
  if (const int needed = opset_needed(request.quantization); request.opset != 0 && request.opset < needed)
    throw Error("a model that is quantised so needs opset {} or later, and not {}", needed, request.opset);
}

class Rewrite {
 public:
  Rewrite(RewriteRequest request, RewriteHost host) : request_(std::move(request)), host_(std::move(host)) {
    request_.fuses |= request_.quantizes();
    request_.simplifies |= request_.fuses;
    request_.inlines_functions |= request_.fuses;
    // A model of 16 bits is a standard to compare with only where it does not overflow.
    if (request_.float_dtype == TensorProto::FLOAT) request_.large_scales = {moderate_scale};
    if (!host_.run_plain || !host_.progress.report) return;
    host_.run_plain = [this, run = host_.run_plain](const PlainRun& asked) {
      host_.progress.report(share_done_ += share_of_a_run * (1 - share_done_));
      return run(asked);
    };
  }

  Rewritten run(Model model) {
    if (model.is_fragment || !model.proto().has_graph())
      throw Error("only a whole model, with its header, can be rewritten");
    require_known_steps(request_);
    require_one_precision(request_);
    require_weights(model);
    model_ = original_ = without_errors(std::move(model), host_.progress.should_stop, rewritten_.changes);
    rewritten_.nodes_before = count_nodes(model_->index());
    require_rewritable_opset();
    choose_opset();
    change_interface();
    require_sizes(*model_, request_);
    const std::string unverifiable = apply_rules();

    Trying trying(*model_, request_, host_);
    std::optional<Verifier> verifier;
    Verification verdict = not_run(host_);
    if (request_.verifying != Verifying::Off && host_.run_plain)
      verdict = unverifiable.empty() ? start_verifying(verifier) : not_verified(unverifiable);
    trying.verifier = verifier ? &*verifier : nullptr;
    Attempt attempt = best_attempt(trying);
    rewritten_.trade_off = std::move(attempt.trade_off);
    rewritten_.verdict = verdict.is_verified ? std::move(attempt.check.verdict) : std::move(verdict);
    require_verified(rewritten_.verdict, request_);
    for (const auto& [change, count] : attempt.changes) count_change(rewritten_.changes, change, count);
    for (std::string& note : attempt.notes) {
      if (std::ranges::count(rewritten_.notes, note) == 0) rewritten_.notes.push_back(std::move(note));
    }
    rewritten_.unrepaired = list_unrepaired(*attempt.result, request_);
    for (const std::string& each : rewritten_.unrepaired) rewritten_.notes.push_back("not repaired: " + each);
    rewritten_.nodes_after = count_nodes(attempt.result->index());
    if (request_.simplifies) rewritten_.weights_as_inputs = count_weights_as_inputs(attempt.result->index());
    rewritten_.model = attempt.result->model().copy();
    if (request_.anonymizes) hide();
    return std::move(rewritten_);
  }

 private:
  [[nodiscard]] bool has_rules() const { return !request_.rules.empty() || !request_.required_rules.empty(); }

  void require_rewritable_opset() const {
    const auto opset = imported_version(model_->model().proto().opset_import(), "");
    if ((request_.simplifies || request_.opset != 0 || request_.float_dtype != 0 || has_rules()) && opset &&
        *opset < oldest_rewritten_opset)
      throw Refusal(fmt::format("the model has opset {}, and nodes are rewritten only from opset {} on",
                                *opset, oldest_rewritten_opset));
  }

  void choose_opset() {
    const int needed = opset_needed(request_.quantization);
    if (request_.opset == 0 &&
        imported_version(model_->model().proto().opset_import(), "").value_or(0) < needed)
      request_.opset = needed;
  }

  /// Makes the changes that the user has spelt out, none of which can be left out.
  void change_interface() {
    const bool has_new_values = !request_.weights.empty() || !request_.settings.empty();
    const bool inlines = request_.inlines_functions && !model_->model().proto().functions().empty();
    const bool has_edits = request_.interface != InterfaceEdits();
    if (!has_new_values && !has_edits && !inlines && !request_.freezes_defaults && request_.dims.empty() &&
        request_.shapes.empty())
      return;
    const ShouldStop& should_stop = host_.progress.should_stop;
    Draft draft({model_->model().copy()}, should_stop);
    if (!request_.weights.empty()) replace_weights(draft, request_.weights);
    if (!request_.settings.empty()) set_inputs(draft, request_.settings);
    // New weights and constant inputs are meant to change the outputs, so the original gets them too.
    if (has_new_values) original_ = analysed(draft.copy().model, should_stop);
    if (has_edits) {
      stand_in_ = in_turn_with_edits(draft);
      original_ = analysed(draft.copy().model, should_stop);
      if (auto error = first_error(*original_, "the result would not be valid")) throw std::move(*error);
      follow_new_names(request_);
    }
    if (request_.freezes_defaults) freeze_defaults(draft);
    if (inlines) inline_calls(draft);
    if (inlines && !draft.model().proto().functions().empty())
      draft.note("a function that imports another opset than the model was not inlined");
    resizing_ = resize_inputs(draft, request_.dims, request_.shapes);
    go_on_from(draft);
    // Simplifying would hide a node that cannot run at the new sizes.
    if (auto error = first_error(*model_, "it would not run at these sizes")) throw std::move(*error);
  }

  RunPlain in_turn_with_edits(Draft& draft) const {
    std::vector<Turn> turns;
    turns.push_back(edit_interface(draft, request_.interface));
    return in_turn(std::move(turns), output_names(draft.model().proto().graph()), host_);
  }

  /// No model can stand beside one with random weights, so it is only seen to run.
  void hide() {
    Anonymized hidden = anonymize(rewritten_.model, request_.run.seed);
    rewritten_.model = std::move(hidden.model);
    count_change(rewritten_.changes, "tensors given random elements",
                 static_cast<int>(hidden.replaced.size()));
    count_change(rewritten_.changes, "values given numbers for names", static_cast<int>(hidden.names.size()));
    std::ranges::move(hidden.notes, std::back_inserter(rewritten_.notes));
    const bool could_run = rewritten_.verdict.is_verified;
    rewritten_.verdict =
        not_verified("the weights are random now, so the outputs are other than the original's");
    require_verified(rewritten_.verdict, request_);
    if (!could_run) return;
    const auto result = analysed(rewritten_.model.copy(), host_.progress.should_stop);
    if (Verifier(result->model(), *result, {}, {.run = request_.run.without_inputs()}, host_).can_measure()) {
      rewritten_.verdict.text += "The result runs on made-up inputs.\n";
    } else {
      rewritten_.notes.emplace_back("with random weights and made-up inputs, the model does not run");
    }
  }

  [[nodiscard]] Original standard() const {
    return stand_in_ ? Original(stand_in_) : Original(original_->model());
  }

  void go_on_from(Draft& draft) {
    auto [model, changes, notes] = draft.release();
    for (const auto& [change, count] : changes) count_change(rewritten_.changes, change, count);
    std::ranges::move(notes, std::back_inserter(rewritten_.notes));
    model_ = analysed(std::move(model), host_.progress.should_stop);
  }

  /// The rules see the model as the user does, before any simplifying. The result says why the model can no
  /// longer be run, and is empty if it can.
  std::string apply_rules() {
    if (!has_rules()) return "";
    Draft draft({model_->model().copy()}, host_.progress.should_stop);
    // A replacement may need an operator of the new opset.
    if (request_.opset > draft.opset()) change_opset(draft, request_.opset);
    std::string unverifiable = apply_user_rules(draft, model_->model(), request_, host_);
    go_on_from(draft);
    if (auto error = first_error(*model_, "the result would not be valid")) throw std::move(*error);
    if (!request_.halves()) request_.large_scales = {moderate_scale};
    return unverifiable;
  }

  /// Where a number has become another, no input fits both models. So the model in which that size is free is
  /// checked against the original first, and then stands for it. The result is the verdict of that check.
  Verification start_verifying(std::optional<Verifier>& verifier) {
    if (!resizing_.with_free_sizes) {
      verifier.emplace(standard(), *model_, resizing_.freed, request_, host_);
      return {.is_verified = true};
    }
    const auto general = analysed(std::move(*resizing_.with_free_sizes), host_.progress.should_stop);
    const RewriteRequest without_inputs{.max_error = request_.max_error,
                                        .run = request_.run.without_inputs()};
    Check check = Verifier(standard(), *original_, {}, without_inputs, host_).check(*general);
    if (check.fault) throw std::move(*check.fault);
    verifier.emplace(general->model(), *model_, resizing_.freed, request_, host_);
    if (check.verdict.is_verified && !verifier->original_failure().empty())
      throw Refusal("it would not run at the new sizes: " + verifier->original_failure());
    verifier->claim =
        "with the changed sizes left free, the outputs agree with the original's at the old sizes. With them "
        "fixed again, the outputs agree with those of that model";
    return std::move(check.verdict);
  }

  RewriteRequest request_;
  RewriteHost host_;
  double share_done_ = 0;
  /// The model that the result must agree with, and the model with its new interface.
  std::shared_ptr<const Snapshot> original_;
  std::shared_ptr<const Snapshot> model_;
  /// Where the interface is edited, this runs the model as it was in the place of `original_`.
  RunPlain stand_in_;
  Resizing resizing_;
  Rewritten rewritten_;
};

}  // namespace

size_t count_nodes(const Index& index) {
  return std::ranges::count_if(index.nodes(), [](const Node& each) { return !is_op(&each, "Constant"); });
}

std::vector<std::string> output_names(const GraphProto& graph) {
  std::vector<std::string> names;
  std::ranges::transform(graph.output(), std::back_inserter(names), &onnx::ValueInfoProto::name);
  return names;
}

void inline_calls(Draft& draft) {
  if (!draft.model().proto().functions().empty())
    draft.edit([&](Model& model) { draft.count("calls inlined", inline_functions(model.proto())); });
}

Rewritten rewrite(Model model, const RewriteRequest& request, const RewriteHost& host) {
  return Rewrite(request, host).run(std::move(model));
}

std::string weights_as_inputs_note(const Rewritten& rewritten) {
  return fmt::format(
      "the model lists {} among its inputs, so neither simplifying nor a runtime can fold them",
      count_of(rewritten.weights_as_inputs, "weight"));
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
  return text + rewritten.verdict.text;
}

}  // namespace onnx_lsp
