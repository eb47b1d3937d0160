#pragma once

// Wraps tree-sitter, which parses both dialects.

#include <absl/container/inlined_vector.h>

#include <memory>
#include <span>
#include <string_view>

#include "onnx_lsp/support/error.h"
#include "onnx_lsp/syntax/entries.h"
#include "onnx_lsp/syntax/text.h"

namespace onnx_lsp {

/// A text of this many bytes is parsed in parts.
constexpr TextOffset long_text = 64 << 10;

/// A node of a syntax tree. It may be null.
class Syntax {
 public:
  Syntax() = default;
  Syntax(const SyntaxEntry* entry, const char* text, const Vocabulary* vocabulary)
      : entry_(entry), text_(text), vocabulary_(vocabulary) {}

  explicit operator bool() const { return vocabulary_ != nullptr; }
  /// Gives the name of the node's grammar rule, or a keyword's or punctuation mark's own text.
  [[nodiscard]] std::string_view kind() const { return *this ? vocabulary_->kinds[entry_->kind] : ""; }
  [[nodiscard]] TextRange range() const { return entry_->range; }
  [[nodiscard]] std::string_view text() const { return {text_ + range().begin, text_ + range().end}; }
  [[nodiscard]] bool is_named() const { return entry_->is_named; }
  [[nodiscard]] bool is_error() const { return entry_->is_error; }
  [[nodiscard]] bool is_missing() const { return entry_->is_missing; }
  [[nodiscard]] bool has_error() const { return entry_->has_error; }

  /// Gives the child that is in a field of the grammar rule. It is null if there is none.
  Syntax operator[](std::string_view field) const;
  using List = absl::InlinedVector<Syntax, 8>;
  /// Gives all of the node's children, punctuation and comments included.
  [[nodiscard]] List children() const;
  /// Gives the node's children without punctuation, comments, and what does not parse.
  [[nodiscard]] List items() const;

 private:
  static constexpr SyntaxEntry none{};

  const SyntaxEntry* entry_ = &none;
  const char* text_ = "";
  const Vocabulary* vocabulary_ = nullptr;
};

/// The syntax tree of a text in one of the two dialects.
class Tree {
 public:
  Tree() = default;
  /// Parses a text as if it did not have the ranges in `skipped`, which are in order.
  Tree(const Text& text, Format dialect, const ShouldStop& should_stop = {},
       std::span<const TextRange> skipped = {});

  [[nodiscard]] Format dialect() const { return dialect_; }
  /// Gives the stretches that were read as blank, because the parser was lost in them after a syntax error.
  [[nodiscard]] const std::vector<TextRange>& passed_over() const { return passed_over_; }
  [[nodiscard]] Syntax root(const Text& text) const {
    return {entries_.data(), text.str().data(), &Vocabulary::of(dialect_)};
  }

 private:
  SyntaxEntries entries_;
  Format dialect_ = Format::Text;
  std::vector<TextRange> passed_over_;
};

}  // namespace onnx_lsp
