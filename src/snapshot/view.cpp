#include "onnx_lsp/snapshot/view.h"

namespace onnx_lsp {

std::string display_type(const Facts& facts) {
  onnx::TypeProto type;
  write_type(facts, type);
  return display_type(type);
}

View print_view(const Index& index, const Inference& inference, const ViewLimits& limits) {
  absl::flat_hash_map<FactsClass, std::string> spelt;
  const auto annotate = [&](const Value& value) {
    const auto [entry, is_new] = spelt.try_emplace(inference.classes[value.row]);
    if (is_new || entry->first == 0) entry->second = display_type(inference.of(value));
    return entry->second;
  };
  return print_display(index, annotate, limits);
}

}  // namespace onnx_lsp
