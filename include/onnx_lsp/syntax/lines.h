#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>
#include "onnx_lsp/model/model.h"
#include "onnx_lsp/model/source_map.h"
#include "onnx_lsp/syntax/text.h"

namespace onnx_lsp {

struct Lowered;

/// The message that a line is added to, with a hash of all else in the text that the line's meaning depends
/// on.
struct LineOwner {
  LineOwner(GraphProto& graph, size_t context);
  LineOwner(FunctionProto& function, size_t context);
  LineOwner(onnx::ModelProto& model, size_t context);

  size_t context;
  // Each of these lists is null if the owner has none of its kind.
  Repeated<NodeProto>* nodes = nullptr;
  Repeated<onnx::ValueInfoProto>* declarations = nullptr;
  Repeated<FunctionProto>* functions = nullptr;
  GraphProto* graph = nullptr;
};

/// Keeps what each line was lowered to, in one baseline version of a text. A line is a node, a declaration or
/// a function, and may hold other lines. Later versions share the messages of the lines that they still have,
/// so an edit parses and lowers only what it changed. Tree-sitter alone would go through every line again,
/// since it reuses nothing inside a long list.
class KeptLines {
 public:
  /// Finds the stretches of a new version that need no parsing. They are the runs of lines that it still has,
  /// but for two lines at each end, which show whether the run still means what it did.
  std::vector<TextRange> plan(const Text& text);
  /// Whether each planned run turned out to be where it was, among the lines of a like scope. Ask this after
  /// lowering. If the answer is no, parse the text again with a new `KeptLines`.
  [[nodiscard]] bool was_planned_right() const { return !is_run_broken_ && !awaited_ && runs_.empty(); }

  /// Begins a version, before its lines are added.
  void start(Lowered& lowered, std::shared_ptr<const Text> text);
  /// Adds a line that has no syntax error to its owner: as it was kept, or else by calling `lower`.
  void add(Lowered& lowered, const LineOwner& owner, TextRange range, absl::FunctionRef<void()> lower);
  /// Ends a version, after its last line has been added.
  void finish(const Lowered& lowered);

  /// Gives the memory that the kept messages are in, or null if no version is kept.
  [[nodiscard]] const Model::Memory& memory() const { return memory_; }
  /// Makes later versions lower a node or a function again, since a node inside its message is about to be
  /// replaced. It does nothing for a message that is not kept.
  void stop_sharing(const void* message);

 private:
  struct Line {
    TextRange range;
    size_t context = 0;
    /// The index of the first line after this one that it does not hold.
    std::uint32_t end = 0;
    std::uint32_t first_mark = 0;
    std::uint32_t end_mark = 0;
    /// Whether the line and the one before it can be shared, with nothing but space or a comma between them.
    bool follows = false;
    NodeProto* node = nullptr;
    TensorProto* initializer = nullptr;
    FunctionProto* function = nullptr;
    absl::InlinedVector<onnx::ValueInfoProto*, 1> declarations;
  };

  /// Kept lines that follow one another, by the indices of the first and the last, and how far they have
  /// moved.
  struct Run {
    size_t first;
    size_t last;
    TextOffset shift;
  };

  /// The part of a new version in which some lines are sought, and how far the line before them has moved.
  struct Window {
    TextRange range;
    TextOffset shift;
  };

  [[nodiscard]] TextRange moved(size_t line, TextOffset shift) const {
    return lines_[line].range.moved(shift);
  }
  /// Finds the runs among `siblings` that a window has. The ends of each are positions in `siblings`.
  std::vector<Run> find_runs(const Text& text, const std::vector<size_t>& siblings, Window& window) const;
  /// Plans the lines from `first` to `end`, and moves the start of the window past those that it has.
  void plan_lines(const Text& text, size_t first, size_t end, Window& window,
                  std::vector<TextRange>& skipped);
  void share(Lowered& lowered, const LineOwner& owner, size_t at, TextOffset shift) const;
  void keep(Lowered& lowered, const LineOwner& owner, TextRange range, absl::FunctionRef<void()> lower);

  // The fields below describe the one version that is kept. It is replaced when too much has changed, so
  // memory does not grow with edits.
  std::shared_ptr<const Text> text_;
  Model::Memory memory_;
  std::vector<Mark> marks_;
  /// The lines in the order of their starts.
  std::vector<Line> lines_;
  /// The lines that hold no others.
  absl::flat_hash_map<std::string_view, size_t> by_text_;
  /// The lines that hold others.
  absl::flat_hash_map<const void*, size_t> by_message_;

  // The fields below describe the version that is being lowered.
  std::shared_ptr<const Text> current_;
  bool is_keeping_ = false;
  /// Where the line that was kept last ends, if another may follow it.
  std::optional<TextOffset> last_end_;
  std::vector<bool> is_taken_;
  /// The runs that have not been met yet, by where their first lines start. The lines between a run's first
  /// and its last are not parsed.
  absl::flat_hash_map<TextOffset, Run> runs_;
  /// The last line of the run that has just been met, which must come next.
  std::optional<TextRange> awaited_;
  bool is_run_broken_ = false;
  size_t parsed_ = 0;
};

}  // namespace onnx_lsp
