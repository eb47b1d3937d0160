#pragma once

#include <string>
#include <string_view>

namespace onnx_lsp {

/// Finds the name that a misspelt one stands for, among those it is shown.
class Suggestion {
 public:
  explicit Suggestion(std::string_view misspelt);

  /// Whether a name has a length at which it may be the nearest so far. This reads none of its characters.
  [[nodiscard]] bool may_be(std::string_view name) const;
  void consider(std::string_view name);
  /// Gives the nearest name so far, which is empty if none is near enough.
  [[nodiscard]] const std::string& name() const { return best_; }
  /// Gives the end of a message, `; did you mean 'x'?`. It is empty if no name is near enough.
  [[nodiscard]] std::string question() const;

 private:
  std::string misspelt_;
  std::string best_;
  size_t bound_;
};

}  // namespace onnx_lsp
