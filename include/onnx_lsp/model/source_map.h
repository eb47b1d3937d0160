#pragma once

// Names the parts of a model, and finds each in the model's text.

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace onnx_lsp {

/// A position in a text, in bytes of UTF-8.
using TextOffset = std::uint32_t;

struct TextRange {
  TextOffset begin = 0;
  TextOffset end = 0;

  /// Whether a cursor is in the range or at either edge of it.
  [[nodiscard]] bool touches(TextOffset cursor) const { return begin <= cursor && cursor <= end; }
  [[nodiscard]] bool holds(TextRange inner) const { return touches(inner.begin) && touches(inner.end); }
  /// Gives the range at another place. The shift wraps around for a move backwards.
  [[nodiscard]] TextRange moved(TextOffset shift) const { return {begin + shift, end + shift}; }
  auto operator<=>(const TextRange&) const = default;
};

/// What a piece of text is to the message that owns it.
enum class Role : std::uint8_t {
  // The roles from here to `Type` are extents, which hold other pieces.
  /// All of a node, an attribute, a graph, a function, or a value's declaration.
  Whole,
  /// The braces of a graph or a function, with the nodes between them. In the compact view, it is a module's
  /// heading and lines.
  Body,
  /// In the compact view, a module's heading and lines, where they repeat an earlier module's or are a
  /// well-known layer, so that the heading says all.
  Repeat,
  /// The inputs of a node, a graph or a function, with any brackets.
  InputList,
  /// The outputs of a node, a graph or a function, with any brackets.
  OutputList,
  /// A graph's initializers and declarations, with their brackets.
  InitializerList,
  /// A node's attributes, with their brackets.
  AttributeList,
  /// The entries of an `opset_import`, with their brackets.
  OpsetList,
  /// The header of a model or a function.
  Header,
  /// An attribute's value, or a tensor's data.
  Data,
  /// The type in a declaration. With an index, it is the type on a node's output or on a returned value.
  Type,
  // The roles from here on are single tokens.
  /// The name of a node, an attribute, a graph, a function, an initializer or a `value_info`.
  Name,
  /// The operator of a node.
  Operator,
  /// The input of a node, a graph or a function that is at the part's index.
  Input,
  /// The output of a node, a graph or a function that is at the part's index.
  Output,
  /// An output where the display dialect repeats it, in the `return` line.
  Returned,
  /// One entry of an `opset_import`.
  Opset,
};

/// Whether the role is that of a bracketed list.
inline bool is_list(Role role) { return Role::InputList <= role && role <= Role::Header; }

/// A part of a model. `owner` is a message inside its `ModelProto`, or for a heading of the compact view a
/// `Module`.
struct Part {
  const void* owner = nullptr;
  Role role = Role::Whole;
  int index = 0;

  bool operator==(const Part&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Part& part) {
    return Hash::combine(std::move(hash), part.owner, part.role, part.index);
  }
};

/// A part of a model, and the range of the text that spells it.
struct Mark {
  Part part;
  TextRange range;
};

/// Ties the parts of a model to ranges of its text. Each of its tables is made when it is first needed.
class SourceMap {
 public:
  explicit SourceMap(std::vector<Mark> marks) : marks_(std::move(marks)) {}
  /// Makes the map of a text in which some nodes, that lay within `old_range` in `earlier`, have given way to
  /// those in `range`. The marks of the rest are shared with `earlier`, and are moved only when asked for.
  SourceMap(const std::shared_ptr<const SourceMap>& earlier, TextRange old_range, TextRange range,
            std::vector<Mark> marks);

  [[nodiscard]] std::optional<TextRange> find(const Part& part) const;
  /// Gives the part's range. If the text lacks the part, it gives that of the owner's operator, name or
  /// whole.
  [[nodiscard]] TextRange locate(const Part& part) const;
  /// Gives the token under a cursor, or null if there is none.
  [[nodiscard]] const Mark* token_at(TextOffset cursor) const;
  /// Gives the extents around a cursor, innermost first.
  [[nodiscard]] std::vector<const Mark*> extents_at(TextOffset cursor) const;

  /// Gives every token in the order of the text, which `tokens_in` and `extents` keep to as well.
  [[nodiscard]] std::span<const Mark> tokens() const;
  [[nodiscard]] std::span<const Mark> tokens_in(TextRange range) const;
  [[nodiscard]] std::span<const Mark> extents() const;

 private:
  /// A stretch of the base, and the one that has taken its place.
  struct Replacement {
    TextRange in_base;
    TextRange now;
  };
  using Side = TextRange Replacement::*;

  /// Takes an offset that is in no replaced stretch from one text to the other.
  [[nodiscard]] TextOffset moved(TextOffset offset, Side from, Side to) const;
  [[nodiscard]] TextRange moved_from_base(TextRange range) const;
  /// Merges a table of the base, without its replaced marks, into the like table of this map's own marks.
  void merge(std::span<const Mark> of_base, std::vector<Mark>& own,
             bool (*is_before)(const Mark&, const Mark&)) const;
  [[nodiscard]] std::optional<TextRange> find_own(const Part& part) const;

  /// The map of an earlier text, which has all the marks that `marks_` lacks. It is null in most maps.
  std::shared_ptr<const SourceMap> base_;
  /// The stretches of the base that have been replaced, in the order of the text.
  std::vector<Replacement> replacements_;
  std::vector<Mark> marks_;
  mutable std::once_flag has_tokens_;
  mutable std::once_flag has_extents_;
  mutable std::once_flag has_ranges_;
  mutable std::atomic<size_t> lookups_ = 0;
  mutable std::vector<Mark> tokens_;
  mutable std::vector<Mark> extents_;
  /// For each extent, the index of the one around it, or -1.
  mutable std::vector<int> enclosing_;
  mutable absl::flat_hash_map<Part, TextRange> ranges_;
};

}  // namespace onnx_lsp
