#pragma once

// Turns the names of targets, as flags, settings and a project's file have them, into their tables.

#include "onnx_lsp/deploy/table.h"

namespace onnx_lsp {

/// The target that has no table, since a real build of it is asked.
constexpr std::string_view runtime_target_name = "onnxruntime";

struct Targets {
  bool has_runtime = false;
  TargetTables tables;

  Targets() = default;
  /// Each name is that of a target in any letter case, or of a table's file from `folder` on, or several of
  /// those with commas between. Throws `Error` if one is neither.
  explicit Targets(const std::vector<std::string>& names, const fs::path& folder = {});

  [[nodiscard]] bool is_empty() const { return !has_runtime && tables.empty(); }
  /// Gives these targets and some others, each once.
  [[nodiscard]] Targets with(const Targets& others) const;
};

}  // namespace onnx_lsp
