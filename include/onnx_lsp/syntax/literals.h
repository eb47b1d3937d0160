#pragma once

#include <optional>
#include <string>
#include <vector>
#include "onnx_lsp/model/source_map.h"

namespace onnx_lsp {

/// A language in whose string literals people write ONNX text.
enum class Host : std::uint8_t { Python, Cpp };

std::optional<Host> host_of_name(std::string_view name);

/// What a placeholder's characters become. No token has it, so the part that it is in is unknown.
constexpr char placeholder_mark = '$';

/// A string literal, or several that stand side by side.
struct Literal {
  TextOffset start = 0;
  /// As long as its source, so that places in the two are the same: an escape is padded with spaces.
  std::string content;
  /// It is given to one of ONNX's parsing functions, or is delimited as `R"ONNX(`.
  bool is_declared = false;
  /// More text is joined to it or put into it, in ways that cannot be seen here.
  bool is_partial = false;
};

/// Those that have a `=>`, as every graph and function does.
std::vector<Literal> find_literals(std::string_view text, Host host);

}  // namespace onnx_lsp
