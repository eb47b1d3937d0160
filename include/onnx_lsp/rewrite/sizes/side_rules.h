#pragma once

// Follows sizes that are no batch, such as the sides of an image, through a graph that was traced at one
// value of each. An exporter has put numbers where the source model measured a tensor, and the rules find
// those measures again. A size is free if its formula has one of the freed symbols.

#include "onnx_lsp/editing/size_writer.h"

namespace onnx_lsp {

/// Mends the nodes of a model in order, with one inference for each wave of edits.
class SideRules {
 public:
  /// `traced` has the number that each freed symbol has replaced. With `keeps_doubtful`, a number that may or
  /// may not have been a measure is taken to be meant as it is.
  SideRules(Draft& draft, const Bindings& traced, bool keeps_doubtful)
      : draft_(draft), traced_(traced), keeps_doubtful_(keeps_doubtful) {}

  /// Mends every node, and commits that. Throws `Refusal` at a node that has baked a size in for good.
  void run();

  /// Whether `keeps_doubtful` has decided anything.
  bool has_guessed = false;
  /// The refusal for the first number that the graph gives no reason to take one way or the other.
  std::optional<Refusal> doubt;

 private:
  /// The free sizes that one axis was merged from, the outermost first.
  struct Merge {
    std::string value;
    Dims factors;
  };

  // The walk, and the steps that the rules share, in sides.cpp.

  void visit(const Scope& scope, SizeWriter writer);
  void mend(const Node& node);
  void require_free_outputs() const;
  [[nodiscard]] bool is_free(const Dim& size) const;
  [[nodiscard]] bool has_free_size(const Value* value) const;
  [[nodiscard]] Dim traced(const Dim& size) const;
  [[nodiscard]] Dims shape(const Value* value) const;
  /// Gives the name of a list of sizes, which is computed before `node`.
  std::string write(const Node& node, const Dims& sizes);
  /// Whether a number that may have been a measure is to stay as it is. If it is not, and there is a `reason`
  /// to doubt that, the model is refused unless it then runs at one size only.
  bool keeps(const Node& node, std::string_view reason = "");
  [[noreturn]] static void is_baked(const Node& node, std::string_view what);

  // The rules of the operators that keep the order of the elements, in side_reshapes.cpp.

  [[nodiscard]] std::optional<Dims> factors_of(const Value& value, const Dim& size) const;
  /// Splits a free size so that `outer` of it was traced. `target` has the entries from that axis on.
  std::optional<std::pair<Dim, Dim>> split_size(const Dim& size, const Dim& outer,
                                                std::span<const Dim> target);
  /// Gives the factors of each axis of a Reshape's result, or nothing if the axes do not line up.
  std::optional<std::vector<Dims>> align(const Node& node, const Dims& target);
  void reshape(const Node& node);
  void flatten(const Node& node);
  void squeeze(const Node& node);

  // The rules of the operators that cut an axis or lengthen it, in side_cuts.cpp.

  /// Gives the size that is now where a Concat's parts met, if `position` was such a place.
  [[nodiscard]] std::optional<Dim> seam(const Dim& size, std::int64_t position) const;
  /// Gives what a bound within a free axis is now.
  Dim inner_bound(const Node& node, const Dim& size, std::int64_t bound);
  void concat(const Node& node);
  void slice(const Node& node);
  void split(const Node& node);
  void pad(const Node& node);
  void index(const Node& node);

  // The rules of the operators that are given a size to match, in side_matches.cpp.

  /// Finds the free size of an earlier tensor that an axis of a node's result was made to match.
  [[nodiscard]] std::optional<Dim> matched_size(const Node& node, size_t axis) const;
  void resize(const Node& node);
  void fill(const Node& node);
  void pool(const Node& node);
  /// Whether a value is the same all along an axis, which counts from the end, starting at 1.
  [[nodiscard]] bool is_level(const Value* value, size_t from_end, int depth = 0) const;
  /// Has the inputs of fixed sizes fit the free ones that they are broadcast with or joined to.
  void meet(const Node& node);
  void sum(const Node& node) const;

  Draft& draft_;
  const Bindings& traced_;
  const bool keeps_doubtful_;
  /// The nodes that are done with, each by its scope and the name of its first result.
  absl::flat_hash_set<std::pair<size_t, std::string>> settled_;
  absl::flat_hash_map<Dim, std::vector<Merge>> merges_;
  /// The size that each count of windows was divided from, by the count and the window.
  absl::flat_hash_map<std::pair<Dim, Dim>, Dim> divided_;
  absl::flat_hash_set<Dim> windows_;
  /// The places where the parts of each joined axis meet.
  absl::flat_hash_map<Dim, std::vector<Dim>> seams_;
  /// The kernels of the pools that did not cover their whole input.
  absl::flat_hash_set<Integers> sliding_kernels_;

  // The rest is made anew for each wave.

  SizeWriter* writer_ = nullptr;
  /// The values that follow from an edit, whose facts mean nothing until the next wave.
  absl::flat_hash_set<const Value*> waiting_;
  /// The values so far that are computed from a tensor of a free size.
  absl::flat_hash_set<const Value*> following_;
  /// The free sizes so far, in order, by the rank of their tensor, their axis and their traced size.
  absl::flat_hash_map<std::tuple<size_t, size_t, Dim>, std::vector<Dim>> seen_;
};

}  // namespace onnx_lsp
