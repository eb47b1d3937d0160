#pragma once

// Reduces a tensor to a few figures, and compares two tensors, a block of elements at a time.

#include "onnx_lsp/runtime/inputs/arrays.h"
#include "onnx_lsp/runtime/run.h"

namespace onnx_lsp {

/// Takes the figures of one tensor.
Observed observe(const TensorView& tensor);
/// Adds what was seen of a value one more time.
void add_observed(Observed& total, Observed next);

/// Turns the integers of a quantised tensor into the numbers that they stand for.
struct Dequantization {
  double scale = 1;
  double zero_point = 0;
};

/// Reads a tensor's numbers from the element `first` on, until `numbers` is full.
void read_numbers(const TensorView& tensor, std::int64_t first, const Dequantization& dequantization,
                  std::span<double> numbers);
/// Adds the differences between two equally long lists of numbers to a gap. A NaN agrees with a NaN.
void add_differences(std::span<const double> found, std::span<const double> expected,
                     const RunRequest& request, Gap& gap);

/// Gives the distance between the elements at one position of two tensors of integers or booleans. It is 0
/// only if they are equal, even where a double cannot tell them apart.
double integer_distance(const TensorView& a, const TensorView& b, std::int64_t at);

/// Spells what was seen of a value's elements, as in `min -1, max 2, mean 0.3, 4 NaN`. It is empty if it has
/// none.
std::string elements_text(const Observed& observed);
/// Spells a value's dtype and shape as it ran, and how often it was made if that was more than once.
std::string observed_type(const Observed& observed);
/// Spells a number of a run briefly.
std::string brief_number(double number);

}  // namespace onnx_lsp
