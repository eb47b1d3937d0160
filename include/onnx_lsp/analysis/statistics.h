#pragma once

// Reads the data of tensors, to describe one or to compare two.

#include <cmath>
#include <cstdint>
#include <vector>

#include "onnx_lsp/model/model.h"
#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/error.h"

namespace onnx_lsp {

/// Whether a tensor refers to bytes that are in the layout of `raw_data`.
bool has_raw_layout(const TensorProto& tensor);
/// Passes a tensor's data to `sink` in the layout of `raw_data`, a piece at a time. No element is split
/// between pieces. Throws `Error` if the data cannot be read.
void stream_elements(WeightReader& weights, const TensorProto& tensor, const Sink& sink);

/// A description of a tensor's elements. The least, the greatest and the mean leave out NaN.
struct Statistics {
  /// The first few elements of the tensor.
  std::vector<double> first;
  std::int64_t count = 0;
  std::int64_t nans = 0;
  std::int64_t zeros = 0;
  double least = INFINITY;
  double greatest = -INFINITY;
  double mean = 0;
};

/// Computes a tensor's statistics, reading its data a piece at a time. A complex element counts as its
/// magnitude. Throws `Error` if the data cannot be read, or is not numbers.
Statistics measure(const Model& model, const TensorProto& tensor, const ShouldStop& should_stop = {});

/// How far apart two tensors are. They must have one shape, and either one dtype or two that
/// `are_comparable`. A NaN is equal to a NaN, and infinitely far from a number.
struct Distance {
  /// The number of elements that differ.
  std::int64_t differing = 0;
  /// The largest absolute difference between two elements.
  double largest = 0;
};

/// Whether two tensors have one shape, and both hold real numbers or both complex ones.
bool are_comparable(const TensorProto& first, const TensorProto& second);

/// Compares two tensors, reading both a piece at a time. Throws `Error` if either cannot be read.
Distance distance(WeightReader& first_weights, const TensorProto& first, WeightReader& second_weights,
                  const TensorProto& second);

}  // namespace onnx_lsp
