#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>
#include "onnx_lsp/model/model.h"
#include "onnx_lsp/model/source_map.h"
#include "onnx_lsp/syntax/text.h"

namespace onnx_lsp {

struct Lowered;

/// What each node and declaration of a main graph was lowered to. Later versions of the text share the messages of
/// the lines that they still have, so an edit lowers only what it changed.
class KeptLines {
 public:
  /// Before the lines of a version. `context` is all else in the text that their meaning depends on.
  void start(Lowered& lowered, std::shared_ptr<const Text> text, std::string context);
  /// Adds a line that has no syntax error to the graph: as it was kept, or else by calling `lower`.
  void add(Lowered& lowered, onnx::GraphProto& graph, TextRange range, absl::FunctionRef<void()> lower);
  void finish(const Lowered& lowered);

 private:
  struct Line {
    TextRange range;
    size_t first_mark = 0;
    size_t end_mark = 0;
    onnx::NodeProto* node = nullptr;
    onnx::TensorProto* initializer = nullptr;
    absl::InlinedVector<onnx::ValueInfoProto*, 1> declarations;
  };

  void keep(Lowered& lowered, onnx::GraphProto& graph, TextRange range, absl::FunctionRef<void()> lower);

  // Of the one version that is kept. It is replaced when too much has changed, so memory does not grow with edits.
  std::shared_ptr<const Text> text_;
  std::string context_;
  Model::Memory memory_;
  std::vector<Mark> marks_;
  std::vector<Line> lines_;
  absl::flat_hash_map<std::string_view, size_t> by_text_;

  // Of the version that is being lowered.
  std::shared_ptr<const Text> current_;
  bool is_keeping_ = false;
  std::vector<bool> is_taken_;
  size_t next_ = 0;
  size_t misses_ = 0;
};

}  // namespace onnx_lsp
