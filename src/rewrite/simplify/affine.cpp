#include "onnx_lsp/rewrite/simplify/affine.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/rules/builtin.h"

namespace onnx_lsp {
namespace {

/// Adding a number past this and taking it away again is a way to round, and a mask is no bias. Where it
/// centres an input, it must also be added before any sum, in which it would cancel.
constexpr double largest_shift = 500;
/// A factor past this, or below one over it, may be there to overflow or to underflow.
constexpr double largest_scale = 1e12;
/// A shift is moved ahead of its factor only if that is at least this.
constexpr double least_divisor = 1e-3;
constexpr size_t longest_affine_chain = 16;
constexpr std::uint64_t largest_channel_list = UINT64_C(1) << 20;

Affine composed(const Affine& first, const Affine& second) {
  Affine both{.scale = {}, .shift = {}, .axis = std::min(first.axis, second.axis)};
  const auto count = std::max(
      {std::ssize(first.scale), std::ssize(first.shift), std::ssize(second.scale), std::ssize(second.shift)});
  for (std::int64_t at = 0; at < count; ++at) {
    both.scale.push_back(first.scale_at(at) * second.scale_at(at));
    both.shift.push_back((first.shift_at(at) * second.scale_at(at)) + second.shift_at(at));
  }
  for (auto* list : {&both.scale, &both.shift}) {
    if (std::ranges::count(*list, list->front()) == std::ssize(*list)) list->resize(1);
  }
  return both;
}

bool shifts_far(const Affine& function) {
  return std::ranges::any_of(function.shift, [](double each) { return std::abs(each) > largest_shift; });
}

/// Some steps that follow one another, as one function of their source.
struct Chain {
  Affine function;
  const Value* source = nullptr;
  size_t length = 1;
};

class AffineFolding {
 public:
  explicit AffineFolding(Draft& draft) : draft_(draft) {}

  void run() {
    // Going backwards meets each chain at its end.
    for (const Node& node : draft_.index().nodes() | std::views::reverse) {
      if (node.scope->root().function == nullptr && !taken_.contains(&node))
        draft_.try_rule(node, [&] { return fold_after(node) || fold_before(node); });
    }
  }

 private:
  /// Reads a constant that is a list along one axis of `x`, or one number, and does not widen `x`.
  [[nodiscard]] std::optional<Affine> as_scale(const Value* constant, const Value& x) const {
    const auto& own = draft_.facts(constant).shape;
    const auto& shape = draft_.facts(&x).shape;
    if (!own || !shape || own->size() > shape->size()) return std::nullopt;
    Affine step;
    for (std::int64_t axis = -std::ssize(*own); axis < 0; ++axis) {
      if (own->end()[axis] == 1) continue;
      if (step.axis != 0 || own->end()[axis] != shape->end()[axis]) return std::nullopt;
      step.axis = axis;
    }
    step.scale = list_in(constant);
    return step.scale.empty() ? std::nullopt : std::optional(step);
  }

  [[nodiscard]] std::vector<double> list_in(const Value* value) const {
    const auto tensor = draft_.constant(value, largest_channel_list);
    if (!tensor) return reals_of(draft_.facts(value)).value_or(std::vector<double>());
    std::vector<double> list(*element_count(*tensor));
    for (size_t at = 0; at < list.size(); ++at)
      list[at] = real_at(tensor->raw_data(), tensor->data_type(), at);
    return list;
  }

  [[nodiscard]] std::optional<Chain> normalization_of(const Node& node) const {
    enum : std::uint8_t { X, Scale, Shift, Mean, Variance };
    const auto& shape = draft_.facts(node.inputs[X]).shape;
    if (node.outputs.size() != 1 || integer_of(node, "training_mode") != 0 ||
        integer_of(node, "spatial", 1) != 1 || !shape || shape->size() < 2)
      return std::nullopt;
    Affine step{list_in(node.inputs[Scale]), list_in(node.inputs[Shift]), 1 - std::ssize(*shape)};
    const std::vector<double> mean = list_in(node.inputs[Mean]);
    const std::vector<double> variance = list_in(node.inputs[Variance]);
    for (const size_t count : {step.scale.size(), step.shift.size(), mean.size(), variance.size()}) {
      if (count == 0 || count != mean.size()) return std::nullopt;
    }
    for (size_t at = 0; at < mean.size(); ++at) {
      step.scale[at] /= std::sqrt(variance[at] + real_of(node, "epsilon"));
      step.shift[at] -= mean[at] * step.scale[at];
      if (!std::isfinite(step.scale[at] + step.shift[at])) return std::nullopt;
    }
    if (mean.size() == 1) step.axis = 0;
    return Chain{step, node.inputs[X]};
  }

  [[nodiscard]] std::optional<Chain> arithmetic_of(const Node& node) const {
    for (const int position : {1, 0}) {
      const Value* x = node.inputs[1 - position];
      auto step = position == 0 && is_op(&node, "Div") ? std::nullopt : as_scale(node.inputs[position], *x);
      if (!step) continue;
      const bool is_factor = is_op(&node, "Mul Div");
      for (double& each : step->scale) {
        if (!(std::abs(each) <= (is_factor ? largest_scale : largest_shift)) ||
            (is_factor && std::abs(each) < 1 / largest_scale && (each != 0 || is_op(&node, "Div"))))
          return std::nullopt;
        each = is_op(&node, "Div") ? 1 / each : is_op(&node, "Sub") && position == 1 ? -each : each;
      }
      if (!is_factor)
        step->shift = std::exchange(step->scale, {is_op(&node, "Sub") && position == 0 ? -1.0 : 1.0});
      return Chain{*step, x};
    }
    return std::nullopt;
  }

  /// A runtime knows a layer such as GELU by its constants, so those stay.
  bool is_in_layer(const Node& node) {
    if (!in_layers_) {
      in_layers_.emplace();
      for (const KnownLayer& layer : find_layers(draft_.index(), draft_.inference()))
        in_layers_->insert(layer.nodes.begin(), layer.nodes.end());
    }
    return in_layers_->contains(&node);
  }

  /// Floats that are computed from sizes, or that are rounded or compared next, must keep their last bits.
  std::optional<Chain> step_of(const Node* node) {
    if (!is_op(node, "Add BatchNormalization Div Mul Sub") || draft_.is_edited(*node) ||
        result_of(*node) == nullptr)
      return std::nullopt;
    const Facts& facts = draft_.facts(result_of(*node));
    if ((facts.dtype != TensorProto::FLOAT && facts.dtype != TensorProto::DOUBLE) ||
        (facts.reals && std::ranges::any_of(*facts.reals, &Real::is_known)))
      return std::nullopt;
    return is_op(node, "BatchNormalization") ? normalization_of(*node) : arithmetic_of(*node);
  }

  static bool is_rounded_next(const Value& value) {
    return std::ranges::any_of(value.uses, [](const Use& use) {
      return has_trait(use.node, Trait::Magnifying) || is_op(use.node, "Cast");
    });
  }

  /// Gives the longest chain that ends at a node, and lists its nodes.
  std::optional<Chain> chain_to(const Node* last, std::vector<const Node*>& nodes) {
    auto chain = step_of(last);
    nodes = {last};
    for (; chain && chain->length < longest_affine_chain && is_used_once(*chain->source); ++chain->length) {
      const Node* earlier = chain->source->producer;
      const auto step = earlier != nullptr && earlier->scope == last->scope ? step_of(earlier) : std::nullopt;
      const std::int64_t axis = step ? step->function.axis : 0;
      if (!step || (axis != 0 && chain->function.axis != 0 && axis != chain->function.axis) ||
          is_in_layer(*earlier) || shifts_far(composed(step->function, chain->function)))
        break;
      chain->function = composed(step->function, chain->function);
      chain->source = step->source;
      nodes.push_back(earlier);
    }
    return chain;
  }

  /// Writes a function of `x` before a node, and gives the name of its result.
  std::string write(const Node& place, const Affine& function, std::string x) {
    const auto list = [&](const std::vector<double>& numbers, std::string_view role) {
      return draft_.add_constant(fmt::format("{}_{}", place.proto->output(0), role),
                                 tensor_of_list(numbers, draft_.facts(result_of(place)).dtype,
                                                numbers.size() > 1 ? -1 - function.axis : -1));
    };
    if (function.scales()) x = draft_.insert(place, "Mul", {x, list(function.scale, "scale")});
    return function.shifts() ? draft_.insert(place, "Add", {x, list(function.shift, "shift")}) : x;
  }

  /// Puts a layer with new weights, and what is left to add, in the place of a node.
  bool replace_with(const Node& node, NodeProto layer, const Affine& rest) {
    layer.set_output(0, draft_.names().take(node.proto->output(0) + "_product"));
    const std::string product = draft_.prepend(node, std::move(layer)).output(0);
    draft_.replace_results(node, {write(node, rest, product)});
    return true;
  }

  bool fold_after(const Node& node) {
    std::vector<const Node*> nodes;
    const auto chain = chain_to(&node, nodes);
    if (!chain || (is_rounded_next(*result_of(node)) && !is_op(&node, "BatchNormalization"))) return false;
    Affine function = chain->function;
    const Node* producer = is_used_once(*chain->source) ? chain->source->producer : nullptr;
    const auto layer = producer != nullptr && producer->scope == node.scope
                           ? LinearLayer::of(draft_, producer, is_op(nodes.back(), "BatchNormalization"))
                           : std::nullopt;
    const bool folds =
        layer && layer->fits(function, false) && (layer->has_room_for_bias() || function.scales());
    const size_t needed =
        std::max(1, static_cast<int>(function.scales()) + static_cast<int>(function.shifts()));
    if ((!folds && needed >= chain->length) || is_in_layer(node)) return false;
    if (const auto folded = folds ? layer->folded(draft_, {}, function) : std::nullopt) {
      nodes.push_back(producer);
      replace_with(node, *folded, function);
      draft_.count("steps folded into the layer before them", static_cast<int>(chain->length));
    } else if (needed < chain->length) {
      draft_.replace_results(node, {write(node, function, std::string(chain->source->name))});
      draft_.count("steps merged with their neighbours", static_cast<int>(chain->length - needed));
    } else {
      return false;
    }
    taken_.insert(nodes.begin(), nodes.end());
    return true;
  }

  bool fold_before(const Node& node) {
    const auto layer = LinearLayer::of(draft_, &node);
    const Node* last = layer && is_used_once(*node.inputs[0]) ? node.inputs[0]->producer : nullptr;
    std::vector<const Node*> nodes;
    const auto chain = last != nullptr && last->scope == node.scope ? chain_to(last, nodes) : std::nullopt;
    if (!chain || !layer->fits(chain->function, true) || shifts_far(chain->function) || is_in_layer(*last))
      return false;
    // The layer before the chain takes all of it, and so has the first choice.
    const auto earlier =
        is_used_once(*chain->source) ? LinearLayer::of(draft_, chain->source->producer) : std::nullopt;
    if (earlier && earlier->fits(chain->function, false) &&
        (earlier->has_room_for_bias() || chain->function.scales()))
      return false;
    Affine before = chain->function;
    Affine ahead{.axis = before.axis};
    if (before.shifts() && !layer->takes_shift_before()) {
      const auto is_tiny = [](double each) { return std::abs(each) < least_divisor; };
      if (chain->length < 2 || std::ranges::any_of(before.scale, is_tiny)) return false;
      ahead.shift.resize(std::max(before.scale.size(), before.shift.size()));
      for (std::int64_t at = 0; at < std::ssize(ahead.shift); ++at)
        ahead.shift[at] = before.shift_at(at) / before.scale_at(at);
      before.shift = {0};
    }
    Affine after;
    auto folded =
        layer->has_room_for_bias() || before.scales() ? layer->folded(draft_, before, after) : std::nullopt;
    if (!folded) return false;
    folded->set_input(0, write(node, ahead, std::string(chain->source->name)));
    if (!folded->name().empty() && after.shifts()) folded->set_name(draft_.names().take(folded->name()));
    taken_.insert(nodes.begin(), nodes.end());
    return replace_with(node, *folded, after) &&
           draft_.count("steps folded into the layer after them", static_cast<int>(chain->length));
  }

  Draft& draft_;
  /// The nodes whose work another has taken over in this round.
  absl::flat_hash_set<const Node*> taken_;
  std::optional<absl::flat_hash_set<const Node*>> in_layers_;
};

}  // namespace

void fold_affine_steps(Draft& draft) { AffineFolding(draft).run(); }

}  // namespace onnx_lsp
