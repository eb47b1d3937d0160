#include "onnx_lsp/runtime/recorder.h"

#include <absl/strings/match.h>

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/runtime/inputs/inputs.h"
#include "onnx_lsp/runtime/probes.h"
#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr size_t most_inputs_described = 6;

/// Whether a node has its infinity from an attribute, as a Constant does.
bool states_infinity(const Node& node) {
  const std::string& op = node.proto->op_type();
  return op == "Constant" || op == "ConstantOfShape" ||
         std::ranges::any_of(node.proto->attribute(),
                             [](const auto& each) { return each.name() == "value" && std::isinf(each.f()); });
}

/// Whether all the infinities of a tensor are negative, as those of a mask are.
bool has_only_negative_infinities(const TensorView& tensor) {
  for (std::int64_t at = 0, count = tensor.count(); at < count; ++at) {
    if (real_at(tensor.data, tensor.dtype, at) == INFINITY) return false;
  }
  return true;
}

/// Whether a value is in the subgraph of a search, or of another operator outside the standard. That operator
/// chooses the sizes there, so that a name need not stand for what it does in the main graph.
bool has_foreign_sizes(const Value& value) {
  for (const Scope* scope = value.scope; scope->owner != nullptr; scope = scope->parent()) {
    if (!canonical_domain(scope->owner->proto->domain()).empty()) return true;
  }
  return false;
}

}  // namespace

const Node* top_node_of(const Node& node) {
  const Node* top = &node;
  for (int depth = 0; depth < 2 * max_nesting; ++depth) {
    const Scope& scope = *top->scope;
    if (scope.owner == nullptr && scope.callers.empty()) break;
    top = scope.owner != nullptr ? scope.owner : scope.callers.front();
  }
  return top;
}

bool are_outputs_finite(const Index& index, const RunResults& results) {
  return std::ranges::all_of(index.main().outputs, [&](const Value* each) {
    return each == nullptr || results.values[each->id].is_finite();
  });
}

Recorder::Recorder(const Snapshot& snapshot, const RunRequest& request, Comparison* comparison,
                   RunResults& results, bool sees_inside)
    : snapshot_(snapshot),
      request_(request),
      comparison_(comparison),
      results_(results),
      sees_inside_(sees_inside),
      is_data_(find_data_nodes(snapshot.index())) {
  results.values.resize(snapshot.index().values().size());
  if (!sees_inside && snapshot.index().scopes().size() > 1)
    results.notes.emplace_back(
        "the values inside subgraphs and functions were not seen, nor was any NaN that stays there");
  if (request.save_folder.empty()) return;
  for (const int id : request.chosen) saved_[id];
  for (const Values* values : {&snapshot.index().main().inputs, &snapshot.index().main().outputs}) {
    for (const Value* value : request.chosen.empty() ? *values : Values()) {
      if (value != nullptr && value->initializer == nullptr) saved_[value->id];
    }
  }
}

void Recorder::see(const Value& value, const TensorView& tensor) {
  Observed seen = observe(tensor);
  Observed& total = results_.values[value.id];
  if (total.times == 0 || seen.shape != total.shape) check_shape(value, seen);
  look_for_non_finite(value, tensor, seen);
  if (total.times > 0) last_[&value] = seen;
  add_observed(total, std::move(seen));
  if (comparison_ != nullptr) comparison_->compare(value, tensor);
  if (const auto saved = saved_.find(value.id); saved != saved_.end()) {
    saved->second.set_data_type(tensor.dtype);
    saved->second.mutable_dims()->Assign(tensor.shape.begin(), tensor.shape.end());
    saved->second.set_raw_data(std::string(tensor.data));
  }
}

const Observed* Recorder::last_seen(const Value& value) {
  if (const auto last = last_.find(&value); last != last_.end()) return &last->second;
  if (results_.values[value.id].times > 0) return &results_.values[value.id];
  if (value.initializer == nullptr) return nullptr;
  const TensorProto stored = read_stored(snapshot_.model(), *value.initializer);
  const Observed& seen = last_[&value] = observe(TensorView::of(stored));
  if (!seen.is_finite()) places_.emplace(&value, Places{NonFinite(TensorView::of(stored)), SIZE_MAX});
  return &seen;
}

std::string Recorder::inputs_text(const Node& node, bool with_elements) {
  std::vector<std::string> pieces;
  for (const Value* input : node.inputs) {
    const bool is_read = input != nullptr &&
                         (with_elements || input->initializer == nullptr || snapshot_.facts(*input).contents);
    const Observed* seen = is_read ? last_seen(*input) : nullptr;
    if (input == nullptr || (seen == nullptr && input->initializer == nullptr)) continue;
    std::string text = fmt::format(
        "{} {}", quote(input->name),
        seen != nullptr ? array_type(seen->dtype, seen->shape) : describe(snapshot_.facts(*input)));
    // A few integers are sizes, axes or indices, which are what a failure is most often about.
    if (seen != nullptr && is_integer(seen->dtype) && seen->finite > 1 &&
        seen->finite == std::ssize(seen->first)) {
      text += fmt::format(" (= [{}])", fmt::join(seen->first | std::views::transform(brief_number), ", "));
    } else if (seen != nullptr && (with_elements || is_integer(seen->dtype)) &&
               !elements_text(*seen).empty()) {
      text += " (" + elements_text(*seen) + ")";
    }
    if (std::ranges::count(pieces, text) == 0) pieces.push_back(std::move(text));
    if (pieces.size() == most_inputs_described) break;
  }
  return fmt::to_string(fmt::join(pieces, "; "));
}

bool Recorder::may_be_first(const Node& node) const {
  const Finding& first = results_.first_non_finite;
  return !first || top_node_of(node)->position < top_node_of(snapshot_.index().nodes()[first.node])->position;
}

void Recorder::look_for_non_finite(const Value& value, const TensorView& tensor, const Observed& seen) {
  const Node* node = value.producer;
  places_.erase(&value);
  if (!seen.is_finite() && (node == nullptr || may_be_first(*node))) {
    NonFinite places(tensor);
    // A mask that is made of sizes and constants may overflow to the infinity that it stands for.
    const bool is_mask =
        node != nullptr && seen.nans == 0 && !is_data_[node->id] && has_only_negative_infinities(tensor);
    if (node != nullptr && !is_mask) suspect(value, seen, places);
    if (!value.uses.empty())
      places_.emplace(&value, Places{std::move(places), value.is_constant() ? SIZE_MAX : value.uses.size()});
  }
  has_seen_non_finite_ |= !seen.is_finite();
  if (node == nullptr || value.position > 0) return;
  for (const Value* input : node->inputs) {
    const auto kept = places_.find(input);
    if (kept != places_.end() && input->scope == node->scope && --kept->second.uses == 0) places_.erase(kept);
  }
}

/// Takes a result for the first that is not finite, if its node made any element so.
void Recorder::suspect(const Value& value, const Observed& seen, const NonFinite& places) {
  const Node* node = value.producer;
  if (sees_inside_ && (node->callee != nullptr || !node->bodies.empty())) return;
  // These are set for an input of which the places are not known, and which so explains every element.
  bool had_nan = false;
  bool had_infinity = states_infinity(*node);
  std::vector<const NonFinite*> given;
  for (const Value* input : node->inputs) {
    const Observed* before = input != nullptr ? last_seen(*input) : nullptr;
    const auto kept = places_.find(input);
    given.push_back(kept != places_.end() ? &kept->second.places : nullptr);
    if (given.back() != nullptr) continue;
    // What has no probe, such as a sequence, may pass on whatever came before it.
    const bool is_doubtful = input != nullptr && before == nullptr && has_seen_non_finite_;
    had_nan |= before != nullptr ? before->nans > 0 : is_doubtful;
    had_infinity |= before != nullptr ? before->infinities > 0 : is_doubtful;
  }
  for (const Value* outer : captures(*node)) {
    const Observed* before = last_seen(*outer);
    had_nan |= before != nullptr && before->nans > 0;
    had_infinity |= before != nullptr && before->infinities > 0;
  }
  if (had_nan) return;
  const NewNonFinite made = find_new_non_finite(snapshot_, *node, places, given);
  const bool made_nan = made.nans > 0;
  if (!made_nan && (had_infinity || made.infinities == 0)) return;
  const std::int64_t times = results_.values[value.id].times;
  const std::string inputs = inputs_text(*node, true);
  results_.first_non_finite = {
      static_cast<int>(value.id), static_cast<int>(node->id),
      fmt::format("{} is the first to make {}: {} of the {} elements of {} {}{}{}",
                  printable(node->proto->op_type()), made_nan ? "a NaN" : "an infinity",
                  number_text(made_nan ? made.nans : made.infinities),
                  number_text(seen.finite + seen.nans + seen.infinities), quote(value.name),
                  array_type(seen.dtype, seen.shape),
                  times > 0 ? fmt::format(", after it had run {}", count_of(times, "time")) : "",
                  inputs.empty() ? "" : ". In went " + inputs)};
}

/// No node made the NaN or the infinity that reached an output, so an input or a weight had it.
void Recorder::blame_given_values() {
  for (const bool wants_nan : {true, false}) {
    for (const Node& node : snapshot_.index().nodes()) {
      if (std::ranges::all_of(node.outputs, [&](const Value* each) {
            return each == nullptr || results_.values[each->id].is_finite();
          }))
        continue;
      std::vector<const Value*> read = sees_inside_ ? std::vector<const Value*>() : captures(node);
      read.insert(read.begin(), node.inputs.begin(), node.inputs.end());
      for (const Value* input : read) {
        const Observed* seen = input != nullptr && input->producer == nullptr ? last_seen(*input) : nullptr;
        if (seen == nullptr || (wants_nan ? seen->nans : seen->infinities) == 0) continue;
        results_.first_non_finite = {static_cast<int>(input->id), static_cast<int>(node.id),
                                     fmt::format("the {} {} is not finite to begin with: {}",
                                                 input->initializer != nullptr ? "weight" : "input",
                                                 quote(input->name), elements_text(*seen))};
        return;
      }
    }
  }
}

void Recorder::check_shape(const Value& value, const Observed& seen) {
  const Facts& facts = snapshot_.facts(value);
  if (facts.kind != Kind::Tensor || has_undeclared_input_ || has_foreign_sizes(value)) return;
  const auto fits = [&](const Dim& inferred, std::int64_t size) {
    return size_at(inferred, results_.sizes).value_or(size) == size;
  };
  const bool is_right = (facts.dtype == 0 || facts.dtype == seen.dtype) &&
                        (!facts.shape || std::ranges::equal(*facts.shape, seen.shape, fits));
  // A formula holds only from a size of 1 up.
  const bool has_zero = std::ranges::count(results_.sizes | std::views::values, 0) > 0;
  has_undeclared_input_ =
      !is_right && value.origin == Origin::Input && value.scope == &snapshot_.index().main();
  if (is_right || has_zero || has_undeclared_input_ || !misshapen_.insert(&value).second) return;
  results_.wrong_shapes.push_back(
      {static_cast<int>(value.id), value.producer != nullptr ? static_cast<int>(value.producer->id) : no_id,
       fmt::format("{} ran as {}, but was inferred or declared as {}", quote(value.name),
                   array_type(seen.dtype, seen.shape), describe(facts))});
}

void Recorder::fail(std::string_view message) {
  const Node* node = node_named_in(snapshot_.index(), message);
  const bool lacks_memory =
      absl::StrContains(message, "bad_alloc") || absl::StrContains(message, "Failed to allocate memory");
  std::string text = (lacks_memory ? "ONNX Runtime ran out of memory: " : "ONNX Runtime failed: ") +
                     reworded(snapshot_.index(), message);
  try {
    if (const std::string inputs = node != nullptr ? inputs_text(*node, false) : ""; !inputs.empty())
      text += (text.ends_with('.') ? " In went " : ". In went ") + inputs;
  } catch (const Error& error) {
    results_.notes.emplace_back(error.what());
  }
  results_.failure = {.node = node != nullptr ? static_cast<int>(node->id) : no_id,
                      .message = std::move(text)};
}

void Recorder::finish() {
  const Index& index = snapshot_.index();
  std::vector<const Value*> wanted(index.main().outputs.begin(), index.main().outputs.end());
  for (const int id : request_.chosen) wanted.push_back(&index.values()[id]);
  for (const Value* value : wanted) {
    if (value != nullptr && value->initializer != nullptr && results_.values[value->id].times == 0)
      see(*value, TensorView::of(read_stored(snapshot_.model(), *value->initializer)));
  }
  if (!results_.first_non_finite && !are_outputs_finite(index, results_)) blame_given_values();
  save();
}

void Recorder::save() const {
  if (saved_.empty()) return;
  ArrayFolder folder(request_.save_folder);
  for (const auto& [id, tensor] : saved_) {
    const std::string_view name = snapshot_.index().values()[id].name;
    if (!folder.write(name, tensor))
      results_.notes.push_back(
          fmt::format("{} was not saved, since the run did not see it as a tensor of numbers", quote(name)));
  }
}

}  // namespace onnx_lsp
