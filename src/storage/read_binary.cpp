#include <climits>

#include "onnx_lsp/storage/binary.h"
#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/storage/wire.h"
#include "onnx_lsp/support/error.h"

namespace onnx_lsp {
namespace {

using wire::Field;

/// Each level of subgraph is three messages: a node, an attribute and a graph.
constexpr int messages_per_level = 3;

/// Copies a model's encoding, but for the data of its large tensors.
class Skeleton {
 public:
  Skeleton(Bytes& bytes, const std::string& location) : bytes_(bytes), location_(location) {
    constexpr std::uint64_t usual_size = 8 << 20;
    encoding.reserve(std::min(bytes.size(), usual_size));
  }

  void add_message(wire::Message message, const Field& whole, int depth) {
    if (depth > messages_per_level * max_nesting) throw Error("its graphs nest too deeply");
    if (message == wire::Message::Tensor) return add_tensor(whole);
    for (std::uint64_t at = whole.payload; at < whole.end;) {
      const Field field = wire::read_field(bytes_, at, whole.end);
      at = field.end;
      const bool is_large = field.is_delimited && field.end - field.payload > largest_inline_tensor;
      const auto child = is_large && !location_.empty() ? wire::child(message, field.number) : std::nullopt;
      if (!child) {
        copy(field.begin, field.end);
        continue;
      }
      checksum.add(bytes_.read(field.begin, field.payload - field.begin));
      const size_t start = encoding.size();
      add_message(*child, field, depth + 1);
      encoding.insert(start, wire::field_header(field.number, encoding.size() - start));
    }
  }

  std::string encoding;
  /// The checksum of every byte that no reference stands for.
  Checksum checksum;

 private:
  void copy(std::uint64_t begin, std::uint64_t end) {
    if (encoding.size() + (end - begin) > INT_MAX) throw Error("it has over 2 GB that is not weights");
    bytes_.stream(begin, end - begin, [&](std::string_view piece) {
      encoding += piece;
      checksum.add(piece);
    });
  }

  void add_tensor(const Field& tensor) {
    std::optional<Field> data;
    int pieces = 0;
    bool can_refer = true;
    for (std::uint64_t at = tensor.payload; at < tensor.end;) {
      const Field field = wire::read_field(bytes_, at, tensor.end);
      at = field.end;
      if (field.number == TensorProto::kExternalDataFieldNumber) can_refer = false;
      if (!is_data_field(field.number)) continue;
      if (pieces++ == 0) data = field;
      if (pieces > 1 && data->end != field.begin) can_refer = false;
      data->end = field.end;
    }
    if (!data || !can_refer || data->end - data->payload <= largest_inline_tensor) {
      return copy(tensor.payload, tensor.end);
    }
    const bool is_one_payload = pieces == 1 && data->is_delimited;
    const std::uint64_t offset = is_one_payload ? data->payload : data->begin;
    TensorProto reference;
    refer_to_embedded(reference, location_, offset, data->end - offset, is_one_payload ? data->number : 0);
    copy(tensor.payload, data->begin);
    checksum.add(bytes_.read(data->begin, offset - data->begin));
    copy(data->end, tensor.end);
    encoding += reference.SerializeAsString();
  }

  Bytes& bytes_;
  const std::string& location_;
};

}  // namespace

Model read_binary(Bytes& bytes, const std::string& location) {
  Skeleton skeleton(bytes, location);
  skeleton.add_message(wire::Message::Model, {.end = bytes.size()}, 0);
  Model model;
  model.is_binary = true;
  if (!location.empty()) model.made_from = BaseLine{location, skeleton.checksum.text()};
  if (!model.proto().ParseFromString(skeleton.encoding)) {
    throw Error("the file is corrupt or not an ONNX model: protobuf cannot decode it");
  }
  if (!model.proto().has_graph() && model.proto().functions().empty()) {
    throw Error("the file is truncated or not an ONNX model: it holds no graph");
  }
  return model;
}

Model read_binary(const fs::path& file) {
  const auto written = stamp_of(file).written;
  Bytes bytes = Bytes::of_file(file);
  Model model = read_binary(bytes, file.filename().string());
  model.written = written;
  model.folder = file.parent_path();
  model.base = file;
  return model;
}

std::string checksum_of_binary(const fs::path& file) {
  Bytes bytes = Bytes::of_file(file);
  const std::string location = "base";
  Skeleton skeleton(bytes, location);
  skeleton.add_message(wire::Message::Model, {.end = bytes.size()}, 0);
  return skeleton.checksum.text();
}

}  // namespace onnx_lsp
