#include "onnx_lsp/analysis/decoder_mask.h"

#include <absl/strings/match.h>

namespace onnx_lsp {

Dim mask_excess(const Index& index, std::span<const Facts> inputs) {
  Dim mask;
  Dim past;
  Dim tokens;
  for (const Value* input : index.main().inputs | std::views::reverse) {
    const auto is_called = [&](std::string_view word) {
      return absl::StrContainsIgnoreCase(input->name, word);
    };
    if (input == nullptr || input->initializer != nullptr || is_called("encoder") || is_called("cross"))
      continue;
    const Dims shape = inputs[input->position].shape.value_or(Dims());
    if (shape.size() < 2) continue;
    if (is_called("mask")) {
      mask = shape.back();
    } else if (shape.size() > 2 && (is_called("past") || is_called("cache"))) {
      past = shape[shape.size() - 2];
    } else if (is_called("ids") || is_called("embeds") || is_called("tokens")) {
      tokens = shape[1];
    }
  }
  return mask - past - tokens;
}

}  // namespace onnx_lsp
