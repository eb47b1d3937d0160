#pragma once

// Converts to and from the floats of fewer than 32 bits, which C++ has no types for.

#include <cstdint>
#include <string>
#include <string_view>

namespace onnx_lsp {

bool is_narrow_float(int dtype);
double decode_narrow_float(std::uint64_t bits, int dtype);
/// Gives the bits of the dtype's nearest number, with ties to even. A finite number that is too large gives
/// the largest.
std::uint64_t encode_narrow_float(double value, int dtype);
/// Rounds float32 numbers to float16 in the same way. Both are in the layout of `raw_data`.
void encode_halves(std::string_view floats, std::string& halves);
/// Whether the dtype has the value once it is rounded: it does not overflow, and its sign, infinity or NaN
/// exists.
bool fits_narrow_float(double value, int dtype);

}  // namespace onnx_lsp
