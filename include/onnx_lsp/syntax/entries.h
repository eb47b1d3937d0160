#pragma once

// Holds a syntax tree as one flat list, which is quick to walk and can be put together from parts.

#include <tree_sitter/api.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnx_lsp/model/source_map.h"
#include "onnx_lsp/syntax/format.h"

namespace onnx_lsp {

/// The names of a grammar's kinds of syntax and of its fields, by their numbers.
struct Vocabulary {
  static const Vocabulary& of(Format dialect);
  static const Vocabulary& of_rules();

  const TSLanguage* language;
  /// The last of the kinds is that of an error.
  std::vector<std::string_view> kinds;
  /// The first of the fields is empty, and stands for none.
  std::vector<std::string_view> fields;
};

/// A node of a syntax tree. In a list, it is followed by all that it holds.
struct SyntaxEntry {
  TextRange range;
  /// The number of entries that it takes up, with those that it holds.
  std::uint32_t size = 1;
  std::uint16_t kind = 0;
  std::uint8_t field = 0;
  bool is_named : 1 = false;
  bool is_extra : 1 = false;
  bool is_error : 1 = false;
  bool is_missing : 1 = false;
  bool has_error : 1 = false;

  bool operator==(const SyntaxEntry&) const = default;
};
using SyntaxEntries = std::vector<SyntaxEntry>;

/// A range of a text that tree-sitter is not shown.
struct Cutout {
  enum class Content : std::uint8_t {
    /// The range is left out of the tree too.
    Nothing,
    /// The entries are lines of a body.
    Nodes,
    /// The entries are items of a list of values, each with the comma after it.
    Values,
  };

  TextRange range;
  Content content = Content::Nothing;
  /// What the range spells, as it was read in another way.
  SyntaxEntries entries;
};

/// A text without its cutouts, which are in order.
class Abridged {
 public:
  Abridged(std::string_view text, std::span<const Cutout> cutouts);

  [[nodiscard]] std::string_view text() const { return cutouts_.empty() ? whole_ : rest_; }
  /// Takes a range of this text to the whole one.
  [[nodiscard]] TextRange in_whole(TextRange range) const;
  /// Lists a tree of this text as one of the whole, with the entries of each cutout in their place. `misfits`
  /// gets the index of each cutout where the tree has no place for them.
  SyntaxEntries list(TSNode root, const Vocabulary& vocabulary, std::vector<size_t>& misfits) const;

 private:
  std::string_view whole_;
  std::span<const Cutout> cutouts_;
  std::string rest_;
  /// Where each cutout is in this text.
  std::vector<TextOffset> places_;
};

}  // namespace onnx_lsp
