#pragma once

// Turns what a user has typed, as flags or as the fields of a request, into the engine's typed requests. Each
// function throws `Error` for an argument that cannot be read. The model says where a name ends, since a name
// may have an `=` of its own.

#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

using Strings = std::vector<std::string>;

struct RunArguments {
  /// Each is `NAME=FILE` or `NAME=LITERAL`.
  Strings inputs;
  /// Each is `INPUT=D,…`.
  Strings shapes;
  std::string optimization = "none";
  std::string image_fit = "stretch";
  /// The request, as far as it needs no reading.
  RunRequest request;

  [[nodiscard]] RunRequest read(const Model& model) const;
};

struct RewriteArguments {
  /// Each is `NAME=FILE`.
  Strings weights;
  /// Each is `INPUT=FILE` or `INPUT=LITERAL`.
  Strings settings;
  /// Each is `INPUT=D,…`, where a `D` is a number, a name or `?`.
  Strings shapes;
  /// Each is a rule, which must replace something.
  Strings replacements;
  Strings rule_files;
  Strings skipped;
  Strings targets;
  /// Each is `OLD=NEW`, `INPUT=DTYPE`, `INPUT=LAYOUT` and `KEY=VALUE`.
  Strings names;
  Strings dtypes;
  Strings layouts;
  Strings metadata;
  /// Each is a value's name, or several with commas between them.
  Strings outputs;
  Strings exposed;
  /// It is `int8`, `int4` or empty.
  std::string quantization;
  bool external_data = false;
  bool embed_data = false;
  RunArguments run;
  /// The request, as far as it needs no reading.
  RewriteRequest request;

  [[nodiscard]] RewriteRequest read(const Model& model) const;
};

/// Splits each argument at its first `=`. `form` shows how one is written.
NamePairs read_pairs(const Strings& arguments, std::string_view form);
/// A list may be one argument with commas in it, unless that is the name of a value of the scope.
Strings read_value_names(const Strings& arguments, const Scope& scope);
std::vector<GivenValue> read_settings(const Strings& settings, const Model& model);

}  // namespace onnx_lsp
