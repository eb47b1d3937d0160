#include "onnx_lsp/model/opsets.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <array>
#include <climits>
#include <ranges>

namespace onnx_lsp {
std::optional<std::int64_t> imported_version(const Opsets& opsets, std::string_view domain) {
  std::optional<std::int64_t> version;
  for (const auto& opset : opsets) {
    if (canonical_domain(opset.domain()) == canonical_domain(domain)) version = opset.version();
  }
  return version;
}

std::optional<int> newest_opset(std::string_view domain) {
  const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto found = ranges.find(std::string(canonical_domain(domain)));
  return found == ranges.end() ? std::nullopt : std::optional(found->second.second);
}

int least_ir_version(std::int64_t opset) {
  // The first opset of each IR version from 4 on. libonnx has no such table.
  constexpr auto first_opsets = std::to_array({9, 10, 11, 12, 15, 19, 21, 23, 24, 25});
  constexpr int ir_version_before_those = 3;
  return ir_version_before_those +
         static_cast<int>(std::ranges::upper_bound(first_opsets, opset) - first_opsets.begin());
}

}  // namespace onnx_lsp
