#include "onnx_lsp/shapes/rules.h"

#include <absl/strings/str_split.h>
#include <onnx/defs/schema.h>

namespace onnx_lsp {

Rule find_rule(const onnx::OpSchema& schema) {
  static const auto table = [] {
    absl::flat_hash_map<std::pair<std::string_view, std::string_view>, Rule> all;
    for (const Rules& family : {algebra_rules(), classical_rules(), container_rules(), control_rules(),
                                elementwise_rules(), generator_rules(), indexing_rules(), layer_rules(),
                                movement_rules(), reshaping_rules(), runtime_rules(), window_rules()}) {
      for (const RuleEntry& entry : family) {
        for (const std::string_view name : absl::StrSplit(entry.operators, ' '))
          all[{entry.domain, name}] = entry.rule;
      }
    }
    return all;
  }();
  const auto found = table.find({schema.domain(), schema.Name()});
  return found != table.end() ? found->second : nullptr;
}

}  // namespace onnx_lsp
