#pragma once

#include <absl/container/flat_hash_map.h>
#include <memory>
#include <mutex>

#include "onnx_lsp/operators/operator.h"

namespace onnx_lsp {

/// The operators that a model may use. A registry never changes, so any thread may read it. Each snapshot
/// holds the one that it was analysed with.
class Registry final : public OperatorFinder {
 public:
  /// Makes a registry of these records. Where two have one name in one domain, the later one counts.
  explicit Registry(Operators records);
  /// Gives the registry of the standard's operators and ONNX Runtime's.
  static const std::shared_ptr<const Registry>& built_in();
  /// Makes a registry of this one's operators and some more.
  [[nodiscard]] std::shared_ptr<const Registry> with(const Operators& more) const;
  /// Has libonnx load its schemas now, which takes as long as reading a large model.
  static void load_standard_schemas();

  [[nodiscard]] OperatorVersion find(std::string_view domain, const std::string& name,
                                     std::int64_t opset) const override;
  [[nodiscard]] OperatorVersion guess(const NodeProto& node) const override;
  /// Gives the schema of every version of an operator, oldest first.
  [[nodiscard]] std::vector<const onnx::OpSchema*> history(std::string_view domain,
                                                           const std::string& name) const;
  /// Gives the sorted names of a domain's operators. Those that ONNX Runtime adds to the default domain are
  /// left out.
  [[nodiscard]] std::vector<std::string> names(std::string_view domain) const;
  /// Gives the words that a string attribute may be. An empty list means that it may be any string.
  [[nodiscard]] std::vector<std::string_view> allowed_values(const onnx::OpSchema& schema,
                                                             std::string_view attribute) const;

 private:
  struct Entry {
    const Operator* record = nullptr;
    /// The schema of the record's signature, which is made when it is first asked for.
    mutable std::unique_ptr<const onnx::OpSchema> own_schema;
  };

  [[nodiscard]] const Entry* entry(std::string_view domain, std::string_view name) const;
  [[nodiscard]] const onnx::OpSchema* own_schema(const Entry& entry, std::string_view name) const;

  const Operators records_;
  mutable std::mutex schemas_mutex_;
  /// The entry of each operator, by its domain and its name.
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, Entry> entries_;
};

}  // namespace onnx_lsp
