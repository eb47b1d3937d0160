// What the rules of operators may ask of a run of inference.

#include <algorithm>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/shapes/inference_run.h"

namespace onnx_lsp {
namespace {

/// An integer takes at most this many bytes in protobuf's encoding.
constexpr int longest_varint = 10;

}  // namespace

Facts InferenceRun::declared_input(const Scope& body, size_t position) {
  if (frame_.call != nullptr || std::cmp_greater_equal(position, body.graph->input_size())) return {};
  return facts_of(body.graph->input(static_cast<int>(position)).type(), [&](const std::string& name) {
    return options_.gathers_from != nullptr ? Dim() : symbols_.declared(name, false);
  });
}

Facts InferenceRun::constant(const TensorProto& tensor) {
  const bool may_be_shape =
      tensor.data_type() == TensorProto::INT64 || tensor.data_type() == TensorProto::INT32;
  const auto reference = find_reference(tensor);
  const std::int64_t most = may_be_shape ? most_contents : most_reals;
  if (!reference || element_count(tensor).value_or(INT64_MAX) > most ||
      reference->length > most_contents * longest_varint)
    return facts_of(tensor);
  ++unmemoized_effects_;
  try {
    return facts_of(weights_.load(tensor));
  } catch (const Error&) {
    // Data that cannot be read has a diagnostic of its own.
    return facts_of(tensor);
  }
}

Dim InferenceRun::new_symbol(const Node& node, std::string_view stem, std::int64_t least) {
  ++unmemoized_effects_;
  if (frame_.call == nullptr && node.scope->root().function != nullptr) return {};
  if (visits_ != nullptr) visits_->note_global_effect(fmt::format("{} from {}", stem, least));
  // The loop around the node needs `made_`.
  if (frame_.is_repeated) ++side_effects_;
  const auto [entry, is_new] = state_.symbol_of.try_emplace({&node, frame_.instance, std::string(stem)});
  if (is_new && outer_ == nullptr) entry->second = symbols_.make(stem, node, least);
  if (is_new && outer_ != nullptr)
    entry->second =
        outer_->new_symbol(std::string(stem) + std::string(state_.symbol_of.size() - 1, '_'), least);
  return made_.emplace_back(entry->second);
}

void InferenceRun::assume(const Dim& dim, std::int64_t least) {
  // The symbols are those of the model that the function is run for.
  if (outer_ != nullptr) return outer_->evaluator.assume(dim, least);
  const Dim raised = symbols_.assume(dim, least);
  if (!raised.is_known() || visits_ == nullptr) return;
  ++side_effects_;
  visits_->note_global_effect(fmt::format("{} >= {}", raised.text(), as_atom(raised)->least));
}

bool InferenceRun::has_time(const Node& loop) {
  if (budget_ <= evaluation_budget / 2) reach(loop, Limit::Evaluations);
  return budget_ > evaluation_budget / 2;
}

void InferenceRun::reach(const Node& node, Limit limit) {
  ++unmemoized_effects_;
  ++side_effects_;
  result_.limits.try_emplace(&node, limit);
}

bool InferenceRun::gathers_conditions() const {
  return options_.gathers_from != nullptr && frame_.is_certain;
}

void InferenceRun::require(const Node& node, const Condition& condition) {
  if (!gathers_conditions() || !condition.is_known()) return;
  const auto [known, is_new] = required_.try_emplace(condition);
  if (is_new) {
    const auto is_of_inputs = [&](const Dim& symbol) { return symbols_.is_of_inputs(symbol); };
    const auto symbols = condition.symbols();
    known->second =
        !symbols.empty() && std::ranges::all_of(symbols, is_of_inputs) && !condition.always_holds();
    if (known->second)
      result_.conditions.emplace_back(condition, frame_.call != nullptr ? frame_.call : &node);
  }
  has_condition_ |= known->second;
}

const Facts& InferenceRun::facts_behind(const Value& value) {
  ++unmemoized_effects_;
  ++side_effects_;
  return is_ready(value, *running_) ? found(value).facts : nothing;
}

bool InferenceRun::is_batch(const Dim& symbol) {
  ++unmemoized_effects_;
  return symbols_.is_batch(symbol);
}

bool InferenceRun::has_traced_outputs() {
  ++unmemoized_effects_;
  return std::ranges::all_of(index_.main().graph->output(), [](const onnx::ValueInfoProto& output) {
    const auto& sizes = output.type().tensor_type().shape().dim();
    return !sizes.empty() && std::ranges::all_of(sizes, &onnx::TensorShapeProto::Dimension::has_dim_value);
  });
}

void InferenceRun::swallow(const Node& node, std::string message) {
  ++unmemoized_effects_;
  findings_.swallow(node, std::move(message));
}

void InferenceRun::dispute(const Node& node, int output, const Facts& theirs) {
  ++unmemoized_effects_;
  if (node.outputs[output] != nullptr && !frame_.is_trial) findings_.dispute(*node.outputs[output], theirs);
}

void InferenceRun::pin(const Node& node, const Dim& formula, std::int64_t size, bool or_one) {
  if (!frame_.is_certain || !formula.is_formula()) return;
  ++unmemoized_effects_;
  findings_.pin(node, formula, size, or_one);
}

}  // namespace onnx_lsp
