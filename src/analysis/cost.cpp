#include "onnx_lsp/analysis/cost.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/analysis/weight_nodes.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/long_lists.h"
#include "onnx_lsp/model/names.h"

namespace onnx_lsp {
namespace {

bool is_parameter(const Value& value) {
  return value.initializer != nullptr || value.sparse_initializer != nullptr || is_weight_in_node(value);
}

/// Counts the MACs of a node that has no body and calls no function.
Dim operator_macs(const Node& node, const Inference& inference) {
  if (node.record == nullptr) return {};
  return node.record->macs != nullptr ? node.record->macs({node, inference.facts}) : 0;
}

class MacCounter {
 public:
  explicit MacCounter(const Inference& inference) : inference_(inference) {}

  Dim of(const Node& node, int depth = 0) {
    if (node.callee != nullptr) return of(*node.callee, depth);
    if (node.bodies.empty()) return operator_macs(node, inference_);
    Dim most = 0;
    for (const Scope* body : node.bodies) most = max(most, of(*body, depth));
    return most == 0 || node.proto->op_type() == "If" ? most : most * trips(node);
  }

 private:
  [[nodiscard]] Dim only_element(const Values& values, size_t position) const {
    const Value* value = value_at(values, position);
    const auto contents = value != nullptr ? inference_.of(*value).contents : nullptr;
    return contents && contents->size() == 1 ? contents->front() : Dim();
  }

  /// Counts how often a Loop or a Scan runs its body. It is unknown for a Loop that may end early.
  [[nodiscard]] Dim trips(const Node& node) const {
    const NodeProto& proto = *node.proto;
    if (node.schema != nullptr && proto.op_type() == "Loop") {
      const bool has_condition = proto.input_size() > 1 && !proto.input(1).empty();
      const bool goes_on =
          only_element(node.inputs, 1) == 1 && only_element(node.bodies.front()->outputs, 0) == 1;
      return !has_condition || goes_on ? max(only_element(node.inputs, 0), 0) : Dim();
    }
    // Before opset 9, a Scan also has a batch, and a length for each of its samples.
    constexpr int plain_scan_since = 9;
    const NodeShapes shapes(node, inference_.facts);
    const auto scanned = shapes.integer("num_scan_inputs").integer();
    if (node.schema == nullptr || proto.op_type() != "Scan" ||
        node.schema->SinceVersion() < plain_scan_since || !scanned)
      return {};
    const auto* axes = find_attribute(proto.attribute(), "scan_input_axes");
    if (axes != nullptr && axes->ints().empty()) return {};
    return size_on(shapes.input(node.inputs.size() - *scanned),
                   axes != nullptr ? static_cast<int>(axes->ints(0)) : 0);
  }

  Dim of(const Scope& scope, int depth) {
    // A scope's count is unknown while it is being counted, which ends a recursion.
    if (const auto [known, is_new] = scopes_.try_emplace(&scope); !is_new || depth > max_nesting)
      return known->second;
    Dim total = 0;
    for (const Node* node : scope.nodes) total = total + of(*node, depth + 1);
    return scopes_[&scope] = total;
  }

  const Inference& inference_;
  absl::flat_hash_map<const Scope*, Dim> scopes_;
};

/// Drops the moments that `moment` is above at every size, and keeps it unless one of them is above it.
template <class Item, class IsWithin>
void keep_if_peak(std::vector<Item>& peaks, const Item& moment, const IsWithin& is_within) {
  if (std::ranges::any_of(peaks, [&](const Item& each) { return is_within(moment, each); })) return;
  std::erase_if(peaks, [&](const Item& each) { return is_within(each, moment); });
  peaks.push_back(moment);
}

/// Compares whole formulas, which shows more than their coefficients do, and takes longer.
std::vector<Moment> highest_of(const std::vector<Moment>& moments) {
  struct Candidate {
    const Moment* moment;
    Dim bytes;
    double estimate;
  };
  std::vector<Candidate> kept;
  for (const Moment& each : moments) {
    keep_if_peak(kept, {&each, each.bytes.dim(), each.bytes.estimate(typical_size)},
                 [](const Candidate& a, const Candidate& b) {
                   return a.estimate <= b.estimate && at_most(a.bytes, b.bytes);
                 });
  }
  std::ranges::stable_sort(kept, std::greater{}, &Candidate::estimate);
  std::vector<Moment> highest;
  std::ranges::transform(kept, std::back_inserter(highest),
                         [](const Candidate& each) { return *each.moment; });
  return highest;
}

void find_peaks(const Scope& scope, const Inference& inference, Costs& costs) {
  const int count = static_cast<int>(scope.nodes.size());
  std::vector<absl::InlinedVector<Dim, 1>> made(count);
  std::vector<absl::InlinedVector<Dim, 1>> freed(count);
  // What is computed from constants alone is the same in every run, so a runtime makes it once, as a weight.
  const std::vector<bool> is_weight = find_weight_nodes(scope);
  for (const Value* value : scope.values) {
    if (count == 0 ||
        (value->producer != nullptr ? is_weight[value->producer->position] : is_parameter(*value)))
      continue;
    const Lifetime life = lifetime(*value);
    const Dim bytes = size_in_bytes(inference.of(*value));
    if (!bytes.is_known()) costs.unsized.push_back(value);
    if (!bytes.is_known() || (life.created < 0 && !life.last_used)) continue;
    const int first = std::max(life.created, 0);
    made[first].push_back(bytes);
    freed[std::clamp(life.last_used.value_or(first), first, count - 1)].push_back(bytes);
  }
  // A model can make every moment one that no other is above, or give every value a symbol of its own. Then
  // there is no formula worth having, and one moment stands as a lower bound.
  constexpr size_t most_peaks = 256;
  constexpr size_t most_terms = 256;
  std::vector<Moment> peaks;
  Moment now{};
  for (int at = 0; at < count; ++at) {
    for (const Dim& bytes : made[at]) now.bytes.add(bytes);
    now.node = scope.nodes[at];
    if (peaks.size() > most_peaks || now.bytes.term_count() > most_terms) {
      now.bytes.add(Dim());
      peaks = {now};
      break;
    }
    if (!freed[at].empty())
      keep_if_peak(peaks, now, [](const Moment& a, const Moment& b) { return a.bytes.is_within(b.bytes); });
    for (const Dim& bytes : freed[at]) now.bytes.add(bytes, -1);
  }
  costs.peaks = highest_of(peaks);
}

void add_weight(const Value& value, const Facts& facts, Cost& cost) {
  if (stored_tensor(value) == nullptr) {
    cost.parameters.add(facts.shape ? product(*facts.shape) : Dim());
    const auto* sparse = stored_sparse_tensor(value);
    if (sparse == nullptr) return cost.weight_bytes.add(size_in_bytes(facts));
    for (const auto* part : {&sparse->values(), &sparse->indices()})
      cost.weight_bytes.add(size_in_bytes(facts_of(*part)));
    return;
  }
  const TensorProto& tensor = *stored_tensor(value);
  const auto count = element_count(tensor);
  const auto bytes = byte_size(tensor);
  cost.parameters.add(count && tensor.data_type() != 0 ? *count : Dim());
  cost.weight_bytes.add(bytes ? static_cast<std::int64_t>(*bytes) : Dim());
}

/// Adds the weights that a node keeps in its attributes, as tree ensembles and vocabularies do.
template <class Add>
void add_attribute_weights(const Node& node, const Add& add) {
  const bool is_classical = node.proto->domain() == "ai.onnx.ml";
  if (node.proto->op_type() == "Constant") return;
  for (const auto& attribute : node.proto->attribute()) {
    Cost cost;
    if (is_classical && attribute.has_t()) {
      cost.parameters.add(element_count(attribute.t()).value_or(0));
      cost.weight_bytes.add(size_in_bytes(facts_of(attribute.t())));
      add(attribute.t().data_type(), cost);
    } else if (is_long_list(attribute) || (is_classical && list_length(attribute) > 0)) {
      cost.parameters.add(list_length(attribute));
      cost.weight_bytes.add(list_bytes(attribute));
      add(list_dtype(attribute), cost);
    }
  }
}

}  // namespace

Dim size_in_bytes(const Facts& facts) {
  if (facts.kind != Kind::Tensor || !facts.shape || bit_width(facts.dtype) == 0) return {};
  const int bits = bit_width(facts.dtype);
  return bits % 8 == 0 ? product(*facts.shape) * (bits / 8) : ceil_div(product(*facts.shape) * bits, 8);
}

Costs count_costs(const Index& index, const Inference& inference, const Modules& modules) {
  Costs costs{.of_module = std::vector<Cost>(modules.all().size())};
  const Scope& main = index.main();
  const auto add_to = [&](const Node* user, int dtype, const Cost& weight) {
    user = user != nullptr ? ancestor_in(main, user) : nullptr;
    Cost& cost = costs.of_module[(user != nullptr ? modules.of(*user) : modules.root(main)).id];
    cost.parameters.add(weight.parameters);
    cost.weight_bytes.add(weight.weight_bytes);
    costs.bytes_by_dtype[dtype].add(weight.weight_bytes);
  };
  for (const Value& value : index.values()) {
    if (!is_parameter(value)) continue;
    Cost weight;
    add_weight(value, inference.of(value), weight);
    add_to(first_user(value), inference.of(value).dtype, weight);
  }
  for (const Node& node : index.nodes())
    add_attribute_weights(node, [&](int dtype, const Cost& weight) { add_to(&node, dtype, weight); });
  MacCounter counter(inference);
  for (const Node* node : main.nodes) {
    const Dim macs = costs.macs_of_node.emplace_back(counter.of(*node));
    costs.of_module[modules.of(*node).id].macs.add(macs);
    if (macs != 0) costs.macs_by_operator[operator_name(*node->proto)].add(macs);
    if (!macs.is_known()) costs.uncounted.push_back(node);
  }
  for (const Module& module : modules.all() | std::views::reverse) {
    if (module.parent == nullptr) continue;
    for (const auto part : {&Cost::parameters, &Cost::weight_bytes, &Cost::macs})
      (costs.of_module[module.parent->id].*part).add(costs.of_module[module.id].*part);
  }
  find_peaks(main, inference, costs);
  return costs;
}

}  // namespace onnx_lsp
