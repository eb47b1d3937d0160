#include <algorithm>
#include <vector>

#include "onnx_lsp/model/codes.h"
#include "onnx_lsp/model/codes/data.h"
#include "onnx_lsp/model/codes/deploying.h"
#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/model/codes/reading.h"
#include "onnx_lsp/model/codes/runs.h"
#include "onnx_lsp/model/codes/structure.h"
#include "onnx_lsp/model/codes/unused.h"
#include "onnx_lsp/model/diagnostic.h"

namespace onnx_lsp {

std::span<const Code* const> all_codes() {
  static const std::vector<const Code*> all =
      [](const auto&... families) {
        std::vector<const Code*> joined;
        (joined.insert(joined.end(), families.begin(), families.end()), ...);
        return joined;
      }(codes::reading_family, codes::structure_family, codes::inference_family, codes::data_family,
        codes::runs_family, codes::deploying_family, codes::unused_family);
  return all;
}

Diagnostic syntax_error(TextRange range, std::string message) {
  return {.code = codes::syntax, .message = std::move(message), .range = range};
}

const Code* find_code(std::string_view name) {
  const auto found = std::ranges::find(all_codes(), name, &Code::name);
  return found != all_codes().end() ? *found : nullptr;
}

}  // namespace onnx_lsp
