#pragma once

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// The short names that the compact view has for the inputs' long symbols, such as `d1` for
/// `p2o.DynamicDimension.0`.
class ShortSymbols {
 public:
  explicit ShortSymbols(const Snapshot& snapshot);

  /// Gives facts with the short names in place of the long ones.
  [[nodiscard]] Facts renamed(const Facts& facts) const;
  /// Defines each short name that `renamed` uses for these facts, as in `d1 = p2o.DynamicDimension.0`.
  [[nodiscard]] std::vector<std::string> definitions(const Facts& facts) const;

 private:
  /// Each long symbol with its short one, in the order of the inputs.
  std::vector<std::pair<Dim, Dim>> pairs_;
};

}  // namespace onnx_lsp
