#include "onnx_lsp/storage/wire.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>

#include "onnx_lsp/model/protos.h"
#include "onnx_lsp/support/error.h"

namespace onnx_lsp::wire {
namespace {

/// A tag has the wire type in this many low bits, and the field's number above them.
constexpr int type_bits = 3;

enum WireType : std::uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };
constexpr int longest_header = 20;

struct Edge {
  Message parent;
  int number;
  Message child;
};

using enum Message;
constexpr auto edges = std::to_array<Edge>({
    {Model, onnx::ModelProto::kGraphFieldNumber, Graph},
    {Model, onnx::ModelProto::kFunctionsFieldNumber, Function},
    {Model, onnx::ModelProto::kTrainingInfoFieldNumber, Training},
    {Training, onnx::TrainingInfoProto::kInitializationFieldNumber, Graph},
    {Training, onnx::TrainingInfoProto::kAlgorithmFieldNumber, Graph},
    {Graph, GraphProto::kNodeFieldNumber, Node},
    {Graph, GraphProto::kInitializerFieldNumber, Tensor},
    {Graph, GraphProto::kSparseInitializerFieldNumber, Sparse},
    {Function, FunctionProto::kNodeFieldNumber, Node},
    {Function, FunctionProto::kAttributeProtoFieldNumber, Attribute},
    {Node, NodeProto::kAttributeFieldNumber, Attribute},
    {Attribute, AttributeProto::kTFieldNumber, Tensor},
    {Attribute, AttributeProto::kTensorsFieldNumber, Tensor},
    {Attribute, AttributeProto::kGFieldNumber, Graph},
    {Attribute, AttributeProto::kGraphsFieldNumber, Graph},
    {Attribute, AttributeProto::kSparseTensorFieldNumber, Sparse},
    {Attribute, AttributeProto::kSparseTensorsFieldNumber, Sparse},
    {Sparse, onnx::SparseTensorProto::kValuesFieldNumber, Tensor},
    {Sparse, onnx::SparseTensorProto::kIndicesFieldNumber, Tensor},
});

}  // namespace

std::optional<Message> child(Message parent, int number) {
  for (const Edge& edge : edges) {
    if (edge.parent == parent && edge.number == number) return edge.child;
  }
  return std::nullopt;
}

Field read_field(Bytes& bytes, std::uint64_t offset, std::uint64_t limit) {
  const auto head = bytes.read(offset, std::min<std::uint64_t>(longest_header, limit - offset));
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(head.data()),
                                               static_cast<int>(head.size()));
  const auto corrupt = [&] {
    return Error("the file is corrupt or not an ONNX model: no valid field at byte {}", offset);
  };
  const std::uint32_t tag = input.ReadTag();
  const std::uint32_t type = tag & ((1U << type_bits) - 1);
  std::uint64_t length = type == Fixed64 ? 8 : 4;
  const bool has_varint = type == Varint || type == Delimited;
  if ((tag >> type_bits) == 0 || (!has_varint && type != Fixed64 && type != Fixed32)) throw corrupt();
  if (has_varint && !input.ReadVarint64(&length)) {
    if (head.size() == longest_header || limit != bytes.size()) throw corrupt();
    throw Error("the file is truncated: it ends in the middle of a field, at byte {}", limit);
  }
  if (type == Varint) length = 0;
  const std::uint64_t payload = offset + input.CurrentPosition();
  if (length > limit - payload) {
    if (limit != bytes.size()) throw corrupt();
    throw Error("the file is truncated or corrupt: it has {} bytes, and the field at byte {} needs {} more",
                limit, offset, length - (limit - payload));
  }
  return {static_cast<int>(tag >> type_bits), type == Delimited, offset, payload, payload + length};
}

std::string field_header(int number, std::uint64_t length) {
  using Output = google::protobuf::io::CodedOutputStream;
  std::array<std::uint8_t, longest_header> header{};
  auto* end = Output::WriteVarint64ToArray(
      length, Output::WriteTagToArray(number << type_bits | Delimited, header.data()));
  return {header.data(), end};
}

}  // namespace onnx_lsp::wire
