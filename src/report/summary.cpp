#include "onnx_lsp/report/summary.h"
#include <absl/strings/ascii.h>
#include "onnx_lsp/analysis/sizes/size_gaps.h"
#include "onnx_lsp/model/names.h"

namespace onnx_lsp {
namespace {

void add_rows(Summary& summary, const Module& module, const std::vector<const Value*>& outputs) {
  for (const Module* child : module.children) {
    summary.rows.push_back({child, outputs[child->id], &summary.costs.of_module[child->id]});
    add_rows(summary, *child, outputs);
  }
}

/// Finds the last result of each module that is used outside it. The result has an entry for each module id.
std::vector<const Value*> module_outputs(const Snapshot& snapshot) {
  const Modules& modules = snapshot.modules();
  const Scope& main = snapshot.index().main();
  std::vector<const Value*> outputs(modules.all().size());
  for (const Value* value : main.values) {
    if (value->producer == nullptr || snapshot.is_shape(*value)) continue;
    const auto leave_for = [&](const Module* user) {
      for (const Module* in = &modules.of(*value->producer); in != user;) {
        if (user->depth > in->depth) {
          user = user->parent;
          continue;
        }
        if (outputs[in->id] == nullptr || outputs[in->id]->producer != value->producer)
          outputs[in->id] = value;
        in = in->parent;
      }
    };
    for (const Use& use : value->uses) leave_for(&modules.of(*ancestor_in(main, use.node)));
    if (value->is_output) leave_for(&modules.root(main));
  }
  return outputs;
}

AnalysisOptions options_of(const Snapshot& snapshot) {
  return {.bindings = snapshot.bindings(), .registry = snapshot.shared_registry()};
}

}  // namespace

Summary::Summary(const Snapshot& snapshot)
    : snapshot(snapshot),
      costs(count_costs(snapshot.index(), snapshot.inference(), snapshot.modules())),
      total(costs.of_module.front()) {
  add_rows(*this, snapshot.modules().root(snapshot.index().main()), module_outputs(snapshot));
  absl::flat_hash_map<std::string, size_t> counts;
  for (const Node& node : snapshot.index().nodes()) ++counts[operator_name(*node.proto)];
  operators.assign(counts.begin(), counts.end());
  std::ranges::sort(operators, [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });

  const onnx::ModelProto& model = snapshot.model().proto();
  const auto add = [&](std::string key, std::string value) {
    if (!absl::StripAsciiWhitespace(value).empty()) properties.emplace_back(std::move(key), std::move(value));
  };
  add("graph", model.graph().name());
  add("producer",
      model.producer_name() + (model.producer_version().empty() ? "" : " ") + model.producer_version());
  add("ir_version", model.has_ir_version() ? std::to_string(model.ir_version()) : "");
  for (const auto& opset : model.opset_import())
    add("opset " + (opset.domain().empty() ? "ai.onnx" : opset.domain()), std::to_string(opset.version()));
  add("domain", model.domain());
  add("model_version", model.model_version() != 0 ? std::to_string(model.model_version()) : "");
  add("doc_string", model.doc_string());
  for (const auto& entry : model.metadata_props()) add(entry.key(), entry.value());
}

Cache Summary::cache() const {
  return find_cache(snapshot.index(), snapshot.inference(), options_of(snapshot));
}

std::string Summary::gap_in_sizes() const {
  return gap_in_valid_sizes(snapshot.index(), options_of(snapshot));
}

Figure Summary::peak(const std::function<Dim(const Dim& symbol)>& rename) const {
  const auto bytes = [&](const Moment& each) { return rename ? each.bytes.substitute(rename) : each.bytes; };
  Figure figure(costs.peaks.empty() ? Tally() : bytes(costs.peaks.front()));
  figure.is_whole &= costs.unsized.empty();
  if (costs.peaks.size() <= 1) return figure;
  figure.number.reset();
  figure.formula = fmt::format(
      "max({})",
      fmt::join(costs.peaks | std::views::transform([&](const Moment& each) { return bytes(each).text(); }),
                ", "));
  return figure;
}

}  // namespace onnx_lsp
