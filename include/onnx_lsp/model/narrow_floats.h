#pragma once

// Converts to and from the floats of fewer than 32 bits, which C++ has no types for.

#include <cstdint>
#include <string>
#include <string_view>

namespace onnx_lsp {

bool is_narrow_float(int dtype);
/// Whether the dtype is float16 or bfloat16.
bool is_half(int dtype);
double decode_narrow_float(std::uint64_t bits, int dtype);
/// Gives the bits of the dtype's nearest number, with ties to even. A finite number that is too large gives
/// the largest.
std::uint64_t encode_narrow_float(double value, int dtype);
/// What becomes of a finite number that is too large for its new dtype.
enum class Overflow : std::uint8_t { ToLargest, ToInfinity };
/// Rounds numbers from one of float32, float16 and bfloat16 to the nearest of another. Both are in the layout
/// of `raw_data`.
void recast_floats(std::string_view bytes, int from, int to, std::string& recast,
                   Overflow overflow = Overflow::ToLargest);
/// Whether the dtype has the value once it is rounded: it does not overflow, and its sign, infinity or NaN
/// exists.
bool fits_narrow_float(double value, int dtype);

}  // namespace onnx_lsp
