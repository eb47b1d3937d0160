#pragma once

// Makes keys that stand for their parts, where the parts themselves are not compared. An ordinary hash will
// not do for that: in a browser it has 32 bits, and two of a large model's nodes would often share one.

#include <cstdint>
#include <ranges>
#include <string_view>

namespace onnx_lsp {

using Fingerprint = std::uint64_t;

Fingerprint with_bytes(Fingerprint before, std::string_view bytes);

/// Adds a string, a number, an address, or a list of those.
template <class Part>
Fingerprint with_part(Fingerprint before, const Part& part) {
  if constexpr (std::is_convertible_v<Part, std::string_view>) {
    return with_bytes(before, part);
  } else if constexpr (std::ranges::range<Part>) {
    for (const auto& each : part) before = with_part(before, each);
    return with_part(before, std::ranges::size(part));
  } else {
    static_assert(std::is_scalar_v<Part>);
    // The two zeros of a float are equal.
    const Part value = part == Part{} ? Part{} : part;
    return with_bytes(before, {reinterpret_cast<const char*>(&value), sizeof(Part)});
  }
}

template <class... Parts>
Fingerprint fingerprint(const Parts&... parts) {
  Fingerprint result = 0;
  ((result = with_part(result, parts)), ...);
  return result;
}

}  // namespace onnx_lsp
