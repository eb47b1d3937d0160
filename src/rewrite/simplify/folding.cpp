// Puts constants in the place of what is computed from constants.

#include "onnx_lsp/analysis/cost.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/runtime/inputs/arrays.h"

namespace onnx_lsp {
namespace {

/// A result may always have this many bytes, or a hundredth of the weights. A larger one must save as much.
constexpr std::int64_t small_result = 16 << 10;
constexpr std::int64_t weights_share = 100;
/// No node is folded that reads more bytes than this, and one run reads no more than four times as many.
constexpr std::int64_t largest_operands = INT64_C(8) << 20;
constexpr std::int64_t most_read = 4 * largest_operands;
/// After this many nodes that the runtime refuses, folding ends.
constexpr size_t most_refused = 8;

bool has_numpy_dtype(int dtype) {
  return dtype > 0 && dtype <= TensorProto::UINT64 && dtype != TensorProto::STRING;
}

class Folding {
 public:
  Folding(Draft& draft, const absl::flat_hash_set<std::string>& refused)
      : draft_(draft), is_fixed_(draft.index().values().size()) {
    std::int64_t weights = 0;
    for_each_tensor(draft.model(), [&](const TensorProto& tensor, const std::string&) {
      weights += static_cast<std::int64_t>(byte_size(tensor).value_or(0));
    });
    allowance_ = std::max(small_result, weights / weights_share);
    add(draft.index().main(), refused);
  }

  /// Makes a model of the nodes to fold, whose outputs are the results that other nodes need.
  Source source() {
    Source source;
    static_cast<Provenance&>(source.model) = draft_.model();
    onnx::ModelProto& model = source.model.proto();
    model.set_ir_version(std::max<std::int64_t>(draft_.model().proto().ir_version(), first_ir_with_defaults));
    model.add_opset_import()->set_version(draft_.opset());
    GraphProto& graph = *model.mutable_graph();
    graph.set_name("constants");
    for (const Node* node : nodes_) copy(*node, graph);
    for (const Node* node : nodes_) {
      for (const Value* output : node->outputs) {
        const auto stays = [&](const Use& use) { return !copied_.contains(use.node); };
        // No constant can be a sequence, so one that another node needs stays as it is.
        const bool is_wanted =
            output != nullptr && draft_.facts(output).kind == Kind::Tensor &&
            (output->returns.empty() ? std::ranges::any_of(output->uses, stays) : node->outputs.size() == 1);
        if (is_wanted) graph.add_output()->set_name(name_of(results.emplace_back(output)));
      }
    }
    return source;
  }

  static std::string name_of(const Value* value) {
    return value != nullptr ? fmt::format("v{}", value->id) : "";
  }

  std::vector<const Value*> results;
  /// The node that each node of the source is a copy of.
  std::vector<const Node*> originals;

 private:
  [[nodiscard]] std::optional<std::int64_t> bytes_of(const Value* value) const {
    const Facts& facts = draft_.facts(value);
    if (!facts.items) return value != nullptr ? size_in_bytes(facts).integer() : 0;
    Dim bytes = 0;
    for (const Facts& item : *facts.items) bytes = bytes + size_in_bytes(item);
    return bytes.integer();
  }

  void add(const Scope& scope, const absl::flat_hash_set<std::string>& refused) {
    for (const Value* value : scope.values) {
      is_fixed_[value->id] =
          (value->initializer != nullptr && (value->origin != Origin::Input || scope.owner == nullptr)) ||
          is_op(value->producer, "Constant");
    }
    for (const Node* node : scope.nodes) {
      for (const Scope* body : node->bodies) add(*body, refused);
      if (!is_foldable(*node) || refused.contains(node->proto->output(0))) continue;
      nodes_.push_back(node);
      for (const Value* output : node->outputs) {
        if (output != nullptr) is_fixed_[output->id] = true;
      }
    }
  }

  bool is_foldable(const Node& node) {
    if (!is_standard(node) || (node.inputs.empty() && !is_op(&node, "SequenceEmpty")) ||
        node.outputs.empty() || !node.bodies.empty() || is_random(node) ||
        has_trait(&node, Trait::FusedByRuntime))
      return false;
    std::int64_t read = 0;
    std::int64_t saved = 0;
    for (const Value* input : node.inputs) {
      if (input != nullptr && (!is_fixed_[input->id] || !bytes_of(input))) return false;
      read += bytes_of(input).value_or(0);
      if (input != nullptr && is_used_once(*input)) saved += bytes_of(input).value_or(0);
    }
    std::int64_t made = 0;
    for (const Value* output : node.outputs) {
      if (output != nullptr && (!has_numpy_dtype(draft_.facts(output).innermost().dtype) ||
                                bytes_of(output).value_or(INT64_MAX) > largest_operands))
        return false;
      made += bytes_of(output).value_or(0);
    }
    if (made > std::max(allowance_, saved) || read > largest_operands || total_read_ + read > most_read)
      return false;
    total_read_ += read;
    return true;
  }

  void copy(const Node& node, GraphProto& graph) {
    if (!copied_.insert(&node).second) return;
    for (const Value* input : node.inputs) {
      if (input != nullptr && input->producer != nullptr) copy(*input->producer, graph);
      if (input != nullptr && input->producer == nullptr && copied_.insert(input).second)
        (*graph.add_initializer() = *input->initializer).set_name(name_of(input));
    }
    NodeProto& added = *graph.add_node() = *node.proto;
    for (int at = 0; at < added.input_size(); ++at) added.set_input(at, name_of(node.inputs[at]));
    for (int at = 0; at < added.output_size(); ++at) added.set_output(at, name_of(node.outputs[at]));
    originals.push_back(&node);
  }

  Draft& draft_;
  /// Whether each value is a constant, or is computed from constants by a node that is folded.
  std::vector<bool> is_fixed_;
  std::vector<const Node*> nodes_;
  absl::flat_hash_set<const void*> copied_;
  std::int64_t allowance_ = 0;
  std::int64_t total_read_ = 0;
};

}  // namespace

/// Puts constants in the place of results whose integers are all known.
bool fold_known_contents(Draft& draft, const Node& node) {
  const Value* result =
      node.outputs.size() == 1 && !is_op(&node, "Constant Identity") ? result_of(node) : nullptr;
  const Facts& facts = draft.facts(result);
  const bool is_exact = facts.dtype == TensorProto::INT64 || facts.dtype == TensorProto::INT32 ||
                        facts.dtype == TensorProto::BOOL;
  const auto numbers = is_exact ? draft.integers(result) : std::nullopt;
  const auto shape = numbers && facts.shape ? as_integers(*facts.shape) : std::nullopt;
  if (!numbers || !shape) return false;
  TensorProto tensor;
  tensor.set_data_type(facts.dtype);
  tensor.mutable_dims()->Assign(shape->begin(), shape->end());
  tensor.set_raw_data("");
  for (const std::int64_t& each : *numbers)
    tensor.mutable_raw_data()->append(reinterpret_cast<const char*>(&each),
                                      bit_width(facts.dtype) / CHAR_BIT);
  return draft.fold(*result, std::move(tensor)) && draft.count("constants folded");
}

void fold_constants(Draft& draft, const RunRequest& settings, const RunModel& run,
                    absl::flat_hash_set<std::string>& refused) {
  while (refused.size() < most_refused) {
    Folding folding(draft, refused);
    Source source = folding.source();
    if (folding.results.empty()) return;
    if (!run) return draft.note("some constants were not folded, since the workspace is not trusted");
    const Snapshot snapshot(std::move(source));
    const ScratchFolder folder;
    RunResults results;
    try {
      // The CPU's results are the same on every machine that the model may go to.
      results = run(snapshot,
                    {.save_folder = folder.path().string(),
                     .library = settings.library,
                     .time_limit = settings.time_limit},
                    nullptr);
    } catch (const Error& error) {
      results.failure.message = error.what();
    }
    if (results.failure && results.failure.node != no_id &&
        refused.insert(folding.originals[results.failure.node]->proto->output(0)).second)
      continue;
    if (results.failure) return draft.note("some constants were not folded: " + results.failure.message);
    for (const Value* result : folding.results) {
      const auto file = folder.path() / array_file_name(Folding::name_of(result));
      if (!is_absent(file) && draft.fold(*result, read_array(file))) draft.count("constants folded");
    }
    return;
  }
}

}  // namespace onnx_lsp
