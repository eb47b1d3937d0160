#pragma once

// Reads a quantised value's scales, and a quantised weight's elements, to describe them.

#include "onnx_lsp/analysis/scaled_integers.h"
#include "onnx_lsp/analysis/statistics.h"

namespace onnx_lsp {

/// The least and the greatest of some numbers. It is empty until it is given one that is not NaN.
struct Extremes {
  double least = INFINITY;
  double greatest = -INFINITY;

  void add(double number) {
    least = std::min(least, number);
    greatest = std::max(greatest, number);
  }
  [[nodiscard]] bool is_empty() const { return least > greatest; }
};

struct ScaledStatistics {
  /// The dtype of an element, once it is unpacked.
  int dtype = 0;
  /// The number of elements of a weight, and how many of them were read. Both are 0 for any other value.
  std::int64_t count = 0;
  std::int64_t read = 0;
  std::int64_t scale_count = 0;
  Extremes scales;
  Extremes zero_points;
  /// The real numbers that a weight's elements stand for, or that those of another value can stand for.
  Extremes reals;
  Extremes elements;
  /// How many elements are equal to the least, and to the greatest.
  std::int64_t at_least = 0;
  std::int64_t at_greatest = 0;
  /// The counts of the elements in equal parts of `spanned`, which for a narrow integer is its whole range.
  std::vector<std::int64_t> histogram;
  Extremes spanned;
};

/// Describes a quantised value of a dtype. Of a large weight, only evenly spaced stretches are read. Throws
/// `Error` if the data cannot be read, or if the scales do not fit the weight.
ScaledStatistics measure_scaled(const Model& model, const ScaledIntegers& value, int dtype);

}  // namespace onnx_lsp
