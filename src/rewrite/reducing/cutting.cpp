#include "onnx_lsp/rewrite/reducing/cutting.h"

#include "onnx_lsp/analysis/constants.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/analysis/weight_nodes.h"
#include "onnx_lsp/editing/subgraphs.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/storage/new_weights.h"
#include "onnx_lsp/transform/extract.h"

namespace onnx_lsp {
namespace {

constexpr size_t most_nodes_ahead = 16;

/// A result that one of the nodes reads is no output, since an optimiser could not then fuse the two.
Cut cut_of(const Scope& main, const NodeList& nodes) {
  const absl::flat_hash_set<const Node*> chosen(nodes.begin(), nodes.end());
  absl::flat_hash_set<const Value*> read;
  Cut cut;
  for (const Node* node : main.nodes) {
    for (const Value* value : chosen.contains(node) ? reads(*node) : std::vector<const Value*>()) {
      if (read.insert(value).second && value->producer != nullptr && !chosen.contains(value->producer))
        cut.inputs.push_back(value);
    }
  }
  for (const Node* node : main.nodes) {
    for (const Value* value : chosen.contains(node) ? node->outputs : Values()) {
      if (value != nullptr &&
          (value->is_output ||
           (!read.contains(value) && (is_used(value) || std::ranges::none_of(node->outputs, is_used)))))
        cut.outputs.push_back(value);
    }
  }
  return cut;
}

}  // namespace

Cutter::Cutter(const Snapshot& whole, const ReduceRequest& request, const RewriteHost& host, int& runs)
    : whole_(whole),
      host_(host),
      may_run_(request.values != RealValues::Never),
      runs_(runs),
      is_weight_node_(find_weight_nodes(whole.index().main())) {
  try {
    RunResults ignored;
    Feeds feeds = may_run_ ? find_feeds(whole, request.run, ignored) : Feeds();
    values_.insert(feeds.begin(), feeds.end());
    feeds_ = named_tensors(std::move(feeds));
  } catch (const Error&) {
    // A command may need no inputs, so it is no fault that none can be made up.
    if (request.values == RealValues::Always || !request.run.inputs.empty() ||
        !request.run.inputs_path.empty())
      throw;
  }
}

bool Cutter::is_weight(const Value& value) const {
  return value.producer != nullptr && is_weight_node_[value.producer->position];
}

void Cutter::find_values(std::vector<const Value*> wanted, std::span<const Node* const> likely) {
  const auto is_settled = [&](const Value* value) {
    if (values_.contains(value) || value->producer == nullptr) return true;
    const TensorProto* stored = stored_tensor(*value);
    const auto known = stored != nullptr ? *stored
                       : is_op(value->producer, "Constant")
                           ? Constants{whole_.index(), whole_.inference()}.read(value, UINT64_MAX)
                           : std::nullopt;
    if (known) values_[value] = *known;
    return known.has_value();
  };
  std::erase_if(wanted, is_settled);
  if (wanted.empty() || !may_run_) return;
  for (const Node* node : likely | std::views::take(most_nodes_ahead))
    std::ranges::remove_copy_if(reads(*node), std::back_inserter(wanted), is_settled);
  for (const Value* each : wanted) values_[each];
  Notes ignored;
  Model model = extract(whole_, {.outputs = wanted}, ignored);
  Tensors inputs = feeds_;
  std::erase_if(inputs, [&](const TensorProto& each) {
    return std::ranges::count(model.proto().graph().input(), each.name(), &onnx::ValueInfoProto::name) == 0;
  });
  const ScratchFolder folder;
  const StagedModel staged(model, Placing::AsTheyAre, host_.progress.should_stop);
  const PlainRun run{.model = staged.path(),
                     .inputs = {(folder.path() / "inputs").string()},
                     .folder = folder.path().string()};
  write_tensors(run.inputs.front(), inputs);
  ++runs_;
  const PlainResults results = host_.run_plain(run);
  if (results.outcomes.empty() || !results.outcomes.front().failure.empty()) return;
  for (TensorProto& each : read_tensors(results.outcomes.front().outputs)) {
    if (each.doc_string().empty()) values_[whole_.index().main().find(each.name())] = std::move(each);
  }
}

Model Cutter::cut(const NodeList& nodes, bool has_defaults, std::span<const Node* const> likely) {
  const Scope& main = whole_.index().main();
  const Cut cut = cut_of(main, nodes);
  Notes ignored;
  Model model = extract(whole_, cut, ignored);
  std::vector<const Value*> wanted = cut.inputs;
  std::erase_if(wanted, [&](const Value* each) { return !has_defaults && !is_weight(*each); });
  find_values(std::move(wanted), likely);
  set_ir_version(model.proto(), std::max(model.proto().ir_version(), first_ir_with_defaults));
  GraphProto& graph = *model.proto().mutable_graph();
  for (auto& input : *graph.mutable_input()) {
    const Value* value = main.find(input.name());
    const auto known = values_.find(value);
    if (known == values_.end() || known->second.data_type() == 0 || (!has_defaults && !is_weight(*value)))
      continue;
    drop_if(*graph.mutable_initializer(), [&](const auto& each) { return each.name() == input.name(); });
    TensorProto& tensor = *graph.add_initializer() = known->second;
    tensor.set_name(input.name());
    tensor.clear_doc_string();
    tensor.clear_metadata_props();
    if (input.type().has_tensor_type() && !input.type().tensor_type().has_shape())
      write_type(facts_of(tensor), *input.mutable_type());
    store_new_weight(model, tensor);
    if (is_weight(*value)) input.clear_name();
  }
  drop_if(*graph.mutable_input(), [](const auto& each) { return each.name().empty(); });
  return model;
}

}  // namespace onnx_lsp
