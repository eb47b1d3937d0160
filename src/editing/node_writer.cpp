#include "onnx_lsp/editing/node_writer.h"

#include "onnx_lsp/runtime/inputs/arrays.h"

namespace onnx_lsp {

using onnx::MakeAttribute;

std::string NodeWriter::numbers(const std::vector<double>& list, int dtype, int more_axes) {
  TensorProto tensor;
  tensor.set_data_type(dtype);
  tensor.add_dims(std::ssize(list));
  for (int axis = 0; axis < more_axes; ++axis) tensor.add_dims(1);
  for (const double each : list) append_number(tensor, each);
  return draft_.add_constant("numbers", std::move(tensor));
}

std::string NodeWriter::cast(const std::string& x, int dtype) {
  return (*this)("Cast", {x}, {MakeAttribute("to", std::int64_t{dtype})});
}

std::string NodeWriter::concat(const Names& parts, std::int64_t axis) {
  return (*this)("Concat", parts, {MakeAttribute("axis", axis)});
}

std::string NodeWriter::gather(const std::string& x, const std::string& indices, std::int64_t axis) {
  return (*this)("Gather", {x, indices}, {MakeAttribute("axis", axis)});
}

std::string NodeWriter::transpose(const std::string& x, const Integers& order) {
  return (*this)("Transpose", {x}, {MakeAttribute("perm", order)});
}

std::string NodeWriter::unsqueeze(const std::string& x, const Integers& axes) {
  return opset_ < 13 ? (*this)("Unsqueeze", {x}, {MakeAttribute("axes", axes)})
                     : (*this)("Unsqueeze", {x, integers(axes)});
}

std::string NodeWriter::reduce(const std::string& op, const std::string& x, const Integers& axes) {
  return opset_ < (op == "ReduceSum" ? 13 : 18) ? (*this)(op, {x}, {MakeAttribute("axes", axes)})
                                                : (*this)(op, {x, integers(axes)});
}

std::string NodeWriter::slice(const std::string& x, const Integers& starts, const Integers& ends,
                              const Integers& axes) {
  if (opset_ >= 10) return (*this)("Slice", {x, integers(starts), integers(ends), integers(axes)});
  return (*this)("Slice", {x},
                 {MakeAttribute("starts", starts), MakeAttribute("ends", ends), MakeAttribute("axes", axes)});
}

std::string NodeWriter::size_of(const std::string& x, std::int64_t axis, const Dim& size) {
  return size.integer() ? integer(*size.integer()) : gather((*this)("Shape", {x}), integer(axis));
}

std::string NodeWriter::reshape_exactly(const std::string& x, const std::string& target,
                                        std::optional<size_t> rank) {
  if (opset_ >= 14) return (*this)("Reshape", {x, target}, {MakeAttribute("allowzero", std::int64_t{1})});
  // A 0 in the target copies the input's size, so the input is first given a 0 on each of those axes.
  const std::string is_filled = cast(cast(target, TensorProto::BOOL), TensorProto::INT64);
  Integers row(rank.value_or(0), 1);
  row.push_back(-1);
  const std::string as_row =
      rank ? integers(row)
           : concat({(*this)("Add", {(*this)("Sub", {target, target}), integers({1})}), integers(row)});
  const std::string emptied =
      (*this)("Expand", {(*this)("Reshape", {x, as_row}), concat({is_filled, integers({1})})});
  return (*this)("Reshape", {emptied, target});
}

}  // namespace onnx_lsp
