#pragma once

// What a diagnostic code is. The codes themselves are in `codes/`, with a header for each family, so that a
// new one rebuilds little. A test holds the table in docs/diagnostics.md to them.

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace onnx_lsp {

/// How serious a diagnostic is. The numbers are those of the Language Server Protocol.
enum class Severity : std::uint8_t { Error = 1, Warning, Info, Hint };

/// A kind of fault in a model.
struct Code {
  /// The name that users see and programs rely on. It never changes.
  std::string_view name;
  /// The severity that a diagnostic of this kind has, unless its check lowers it.
  Severity severity;
  std::string_view meaning;

  constexpr bool operator==(const Code& other) const { return name == other.name; }
};

/// Gives the code that has a name, or null if none has it.
const Code* find_code(std::string_view name);
/// Gives every code, in the order of the manual.
std::span<const Code* const> all_codes();

}  // namespace onnx_lsp
