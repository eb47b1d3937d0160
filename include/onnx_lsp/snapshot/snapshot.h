#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "onnx_lsp/analysis/checks/checks.h"
#include "onnx_lsp/analysis/modules.h"
#include "onnx_lsp/analysis/sizes/valid_sizes.h"
#include "onnx_lsp/shapes/inference.h"
#include "onnx_lsp/snapshot/source.h"
#include "onnx_lsp/snapshot/view.h"
#include "onnx_lsp/syntax/onnx_text/stretch.h"

namespace onnx_lsp {

class Snapshot;

/// A string literal's ONNX text, or one of a log's several dumps, and where it starts in the file around it.
struct Embedded {
  TextOffset start;
  std::shared_ptr<const Snapshot> snapshot;
};

/// One version of a document, with all that is known of it. It never changes, and any thread may read it.
class Snapshot {
 public:
  /// Analyses a source. `literals` are given for a file that holds models, whose source has their faults and
  /// no model of its own.
  explicit Snapshot(Source source, const AnalysisOptions& options = {},
                    std::optional<std::vector<Embedded>> literals = std::nullopt);
  /// Takes over the parts of an earlier snapshot, and makes a change to its nodes. `stretch` has the new
  /// nodes, and stands where `old_range` was. Only `revise` calls this.
  Snapshot(Snapshot&& earlier, const NodeChange& change, TextRange old_range, Stretch stretch,
           std::shared_ptr<const Text> text, const AnalysisOptions& options);
  /// Makes the snapshot of a document that holds no model. Its one diagnostic gives the reason why.
  static std::shared_ptr<const Snapshot> of_failure(std::shared_ptr<const Text> text, std::string reason);
  /// Makes the snapshot of a text of rules, which has their faults and no model.
  static std::shared_ptr<const Snapshot> of_rules(std::shared_ptr<const Text> text);

  [[nodiscard]] const Source& source() const { return indexed_->source; }
  [[nodiscard]] const Model& model() const { return source().model; }
  [[nodiscard]] const Registry& registry() const { return *registry_; }
  [[nodiscard]] const std::shared_ptr<const Registry>& shared_registry() const { return registry_; }
  [[nodiscard]] const Bindings& bindings() const { return bindings_; }
  /// Gives the ONNX texts in a file of Python or C++, or a log's several dumps. There is no list for any
  /// other document.
  [[nodiscard]] const std::optional<std::vector<Embedded>>& literals() const { return literals_; }
  [[nodiscard]] const Index& index() const { return indexed_->index; }
  [[nodiscard]] const Inference& inference() const { return inference_; }
  [[nodiscard]] const Facts& facts(const Value& value) const { return inference_.of(value); }
  [[nodiscard]] const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }
  [[nodiscard]] bool has_syntax_errors() const { return !source().errors.empty(); }
  /// Gives the stretches in which revisions have found syntax errors, in the order of the text.
  [[nodiscard]] const std::vector<BrokenStretch>& broken_stretches() const { return broken_; }

  /// Whether the snapshot's text is a view of a binary, textproto or JSON, which cannot be edited.
  [[nodiscard]] bool is_view() const {
    return source().format != Format::Display && source().format != Format::Text;
  }
  [[nodiscard]] bool is_compact() const { return is_view() && source().is_compact; }
  [[nodiscard]] Format dialect() const { return is_view() ? Format::Display : source().format; }

  // What the methods up to `place_in_other_view` give is computed when it is first asked for.
  /// Gives the text that was parsed, or for any other format the model's view.
  [[nodiscard]] const Text& text() const;
  [[nodiscard]] const SourceMap& map() const;
  /// Whether a value is a shape value: one that comes from `Shape` or `Size`, or from such values and
  /// constants alone.
  [[nodiscard]] bool is_shape(const Value& value) const;
  [[nodiscard]] bool has_error(const Node& node) const;
  [[nodiscard]] const Modules& modules() const;
  /// Gives the modules, with those that have too many parts divided into blocks by their structure, and
  /// with a block for each well-known layer.
  [[nodiscard]] const Modules& blocks() const;
  [[nodiscard]] const ValidSizes& valid_sizes() const;
  /// Gives the place of a part in the view that is not this snapshot's: the display view for a compact one,
  /// and the other way round.
  [[nodiscard]] Position place_in_other_view(const Part& part) const;

  /// Gives the range of the text at which to show a part of the model.
  [[nodiscard]] TextRange locate(const Part& part) const;
  [[nodiscard]] TextRange locate(const Diagnostic& diagnostic) const;
  [[nodiscard]] TextRange locate(const Related& related) const {
    return related.range ? *related.range : locate(related.part);
  }
  /// Gives the innermost node around a cursor, or null if there is none.
  [[nodiscard]] const Node* node_at(TextOffset cursor) const;
  /// Gives the value that the token under a cursor names, or null if it names none.
  [[nodiscard]] const Value* value_at(TextOffset cursor) const;

 private:
  /// A source, and all that points into it. So they stay in one place when they change hands.
  struct Indexed {
    Indexed(Source read, const Registry& registry)
        : source(std::move(read)), index(source.model, &registry), checks(index, registry) {}
    Source source;
    Index index;
    Checks checks;
    Inferrer inferrer;
  };

  /// Checks the model. `infer` gives its inference.
  void analyse(absl::FunctionRef<Inference()> infer);
  [[nodiscard]] View print(bool is_compact) const;
  [[nodiscard]] TextRange locate(const SourceMap& map, const Part& part) const;

  Bindings bindings_;
  std::shared_ptr<const Registry> registry_;
  std::optional<std::vector<Embedded>> literals_;
  std::unique_ptr<Indexed> indexed_;
  Inference inference_;
  std::vector<Diagnostic> diagnostics_;
  std::vector<BrokenStretch> broken_;
  mutable std::once_flag has_text_;
  mutable std::once_flag has_map_;
  mutable std::once_flag has_shape_values_;
  mutable std::once_flag has_faulty_nodes_;
  mutable std::once_flag has_modules_;
  mutable std::optional<Modules> modules_;
  mutable std::once_flag has_blocks_;
  mutable std::optional<Modules> blocks_;
  mutable std::once_flag has_valid_sizes_;
  mutable std::optional<ValidSizes> valid_sizes_;
  mutable std::once_flag has_other_view_;
  mutable std::optional<Text> other_text_;
  mutable std::optional<SourceMap> other_map_;
  mutable std::shared_ptr<const SourceMap> map_;
  mutable std::vector<bool> shape_values_;
  mutable absl::flat_hash_set<const Node*> faulty_nodes_;
};

/// Words a note for someone who writes out a model that has errors. Returns nothing if the model has none.
std::optional<std::string> errors_note(const Snapshot& snapshot);

/// Analyses a model that is in memory with the operators of a snapshot, and with no dimension bound.
inline std::unique_ptr<const Snapshot> snapshot_of(Model model, const Snapshot& like) {
  return std::make_unique<const Snapshot>(source_of(std::move(model)),
                                          AnalysisOptions{.registry = like.shared_registry()});
}

}  // namespace onnx_lsp
