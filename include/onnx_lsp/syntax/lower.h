#pragma once

// Lowers a syntax tree, which means to turn it into the protobuf messages of a model.

#include <vector>

#include "onnx_lsp/model/diagnostic.h"
#include "onnx_lsp/model/model.h"
#include "onnx_lsp/syntax/lines.h"
#include "onnx_lsp/syntax/tree.h"

namespace onnx_lsp {

/// The model that a text describes, as far as the text can be read.
struct Lowered {
  Model model;
  std::vector<Mark> marks;
  std::vector<Diagnostic> errors;
  /// Where each dump after the first starts, in a log that has several. Only the first is in `model`.
  std::vector<TextOffset> later_dumps;

  /// Notes that `syntax` spells a part of the model. It does nothing if `syntax` is null.
  void mark(const void* owner, Role role, const Syntax& syntax, int index = 0) {
    if (syntax) marks.push_back({{owner, role, index}, syntax.range()});
  }
  /// Notes where a graph or a function is spelt, and each of its pieces.
  void mark_definition(const auto& definition, const void* owner) {
    marks.push_back({{owner}, definition.range});
    mark(owner, Role::Name, definition.name);
    mark(owner, Role::InputList, definition.inputs);
    mark(owner, Role::OutputList, definition.outputs);
    mark(owner, Role::InitializerList, definition.locals);
    mark(owner, Role::Body, definition.body);
  }
  void fail(const Syntax& syntax, std::string message) {
    errors.push_back(syntax_error(syntax.range(), std::move(message)));
  }
};

/// Makes the model that a parsed text describes. With `kept`, it reuses the lines of an earlier version.
Lowered lower(const Tree& tree, const std::shared_ptr<const Text>& text, KeptLines* kept = nullptr);

/// Passes the lines of a document through `KeptLines`, if there is one, as they are lowered.
class Lines {
 public:
  Lines(Lowered& lowered, KeptLines* kept) : lowered_(lowered), kept_(kept) {}

  /// Adds the line from `first` to `last`, which `lower` lowers unless it is kept.
  void add(const LineOwner& owner, const Syntax& first, const Syntax& last, absl::FunctionRef<void()> lower) {
    if (kept_ == nullptr || !last || first.has_error() || last.has_error()) return lower();
    kept_->add(lowered_, owner, {first.range().begin, last.range().end}, lower);
  }

 private:
  Lowered& lowered_;
  KeptLines* kept_;
};

// The declarations below are the steps of `lower`, and what the two dialects share of them.

void lower_text(const Syntax& document, Lowered& lowered, Lines& lines);
void lower_display(const Syntax& document, Lowered& lowered, Lines& lines);
/// Says what is wrong at each place where the tree has an error, once a line.
void report_syntax_errors(const Syntax& document, const Text& text, Format dialect, Lowered& lowered);
/// Notes the names that a piece of text may define, which does not parse.
void note_unparsed(std::string_view text, Lowered& lowered);

/// Gives the children of `syntax`. A child that does not parse is replaced by its own children.
std::vector<Syntax> salvage(const Syntax& syntax);
/// Whether a node has an error of its own, and not only in the bodies of its subgraphs.
bool is_damaged(const Syntax& node);
/// Splits a run such as `1, 2, 3` into its numbers.
std::vector<std::string_view> split_numbers(std::string_view run);
bool is_integer_literal(std::string_view number);

/// Counts a level of recursion for as long as it lives.
class Nesting {
 public:
  explicit Nesting(int& depth) : depth_(++depth) {}
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

  /// Whether the depth is past `max_nesting`. If it is, this also reports a syntax error at `syntax`.
  [[nodiscard]] bool is_too_deep(const Syntax& syntax, Lowered& lowered) const;

 private:
  int& depth_;
};

}  // namespace onnx_lsp
