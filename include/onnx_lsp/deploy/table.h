#pragma once

// Reads the table of a target: the operators that it takes, and the conditions that it puts on their nodes.
// docs/targets.md has the format.

#include <mutex>

#include "onnx_lsp/rules/rule.h"

namespace onnx_lsp {

/// The versions from one to another, with both ends.
struct VersionSpan {
  std::int64_t first = 1;
  std::int64_t last = INT64_MAX;

  [[nodiscard]] bool has(std::int64_t version) const { return version >= first && version <= last; }
};

/// Any thread may use a table.
class TargetTable {
 public:
  /// How we know what a table says.
  enum class Evidence : std::uint8_t { Stated, Measured, Published };

  /// Some operators, and the conditions on their nodes.
  struct Entry {
    size_t line = 0;
    /// Whether a node that fails a condition may still be taken.
    bool is_doubt = false;
    std::vector<std::string_view> operators;
    std::string_view conditions_text;
  };

  /// Reads the header and the operators. Throws `Error`, naming `source` and the line, at a fault.
  TargetTable(std::string name, std::string text, std::string source);

  /// Lists the entries that name an operator, which has its domain before it unless that is the default.
  [[nodiscard]] std::vector<const Entry*> entries_of(std::string_view op) const;
  /// Gives the conditions of an entry, as those of a rule whose variables are the names in them. It is null
  /// if there are none. They are read when they are first needed, since a model has few of the operators.
  [[nodiscard]] const RewriteRule* conditions_of(const Entry& entry) const;
  /// Reads every entry, and throws `Error` for the first that has a fault.
  void require_sound() const;

  const std::string name;
  /// The path of a user's table, or else the name.
  const std::string source;
  std::string title;
  std::string version;
  Evidence evidence = Evidence::Stated;
  /// Whether a node that the target does not take runs on ONNX Runtime's CPU provider.
  bool falls_back = false;
  bool needs_fixed_sizes = false;
  VersionSpan opsets;
  VersionSpan ir_versions;

 private:
  void read_setting(std::string_view key, std::string_view value, size_t line);
  void read_entry(std::string_view text, size_t line);
  [[noreturn]] void fail(size_t line, const std::string& message) const;

  /// The text, with each comment blanked out.
  std::string text_;
  std::deque<Entry> entries_;
  /// The entries by their operators, which may end with a `*`.
  absl::flat_hash_map<std::string_view, std::vector<const Entry*>> by_operator_;
  mutable std::mutex mutex_;
  mutable absl::flat_hash_map<const Entry*, std::unique_ptr<const RuleSet>> conditions_;
};
using TargetTables = std::vector<std::shared_ptr<const TargetTable>>;

constexpr auto built_in_target_names = std::to_array<std::string_view>(
    {"webgpu", "openvino", "opencv", "cuda", "directml", "tensorrt", "coreml", "nnapi"});
constexpr std::string_view target_extension = ".onnxtarget";

/// Gives the table that comes with onnx-lsp under a name in lower case, or null. `cpu` names that of the
/// provider which others fall back to.
std::shared_ptr<const TargetTable> built_in_target(std::string_view name);
/// Reads and checks a user's table. Throws `Error` if it cannot.
std::shared_ptr<const TargetTable> read_target_file(const fs::path& file);

}  // namespace onnx_lsp
