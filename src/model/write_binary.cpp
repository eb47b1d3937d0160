#include <climits>
#include <deque>
#include <variant>

#include "onnx_lsp/model/binary.h"
#include "onnx_lsp/model/error.h"
#include "onnx_lsp/model/weights.h"
#include "onnx_lsp/model/wire.h"

namespace onnx_lsp {
namespace {

using wire::Field;

/// A model's encoding as pieces: bytes at hand, and tensors whose data is still in another file.
class Splice {
 public:
  explicit Splice(const Model& model) : skeleton_(Bytes::of_string(model.proto().SerializeAsString())) {
    size_ = add_message(wire::Message::Model, {.end = skeleton_.size()});
  }

  [[nodiscard]] std::uint64_t size() const { return size_; }

  void write(WeightReader& weights, const Sink& sink) const {
    for (const auto& piece : pieces_) {
      if (const auto* bytes = std::get_if<std::string>(&piece)) {
        sink(*bytes);
      } else {
        weights.stream(std::get<onnx::TensorProto>(piece), sink);
      }
    }
  }

 private:
  std::string_view bytes(std::uint64_t begin, std::uint64_t end) {
    return skeleton_.read(begin, end - begin);
  }

  std::uint64_t add(std::string_view bytes) {
    if (pieces_.empty() || !std::holds_alternative<std::string>(pieces_.back())) pieces_.emplace_back();
    std::get<std::string>(pieces_.back()) += bytes;
    return bytes.size();
  }

  std::uint64_t add_message(wire::Message message, const Field& whole) {
    if (message == wire::Message::Tensor) return add_tensor(whole);
    std::uint64_t size = 0;
    for (std::uint64_t at = whole.payload; at < whole.end;) {
      const Field field = wire::read_field(skeleton_, at, whole.end);
      at = field.end;
      const auto child = field.is_delimited ? wire::child(message, field.number) : std::nullopt;
      if (!child || bytes(field.payload, field.end).find(embedded_key) == std::string_view::npos) {
        size += add(bytes(field.begin, field.end));
        continue;
      }
      // The header's length is known only after the payload, which starts a piece of its own.
      auto& header = std::get<std::string>(pieces_.emplace_back());
      pieces_.emplace_back();
      const std::uint64_t length = add_message(*child, field);
      header = wire::field_header(field.number, length);
      size += header.size() + length;
    }
    return size;
  }

  /// Puts the data where protobuf would: fields are written in the order of their numbers.
  std::uint64_t add_tensor(const Field& whole) {
    onnx::TensorProto tensor;
    const bool parsed = tensor.ParseFromString(bytes(whole.payload, whole.end));
    const auto reference = parsed ? find_reference(tensor) : std::nullopt;
    if (!reference || reference->storage != Storage::Embedded) return add(bytes(whole.payload, whole.end));

    std::string before;
    std::string after;
    const int number = reference->field != 0 ? reference->field : onnx::TensorProto::kStringDataFieldNumber;
    for (std::uint64_t at = whole.payload; at < whole.end;) {
      const Field field = wire::read_field(skeleton_, at, whole.end);
      at = field.end;
      if (field.number == onnx::TensorProto::kExternalDataFieldNumber) continue;
      (field.number < number ? before : after) += bytes(field.begin, field.end);
    }
    const std::uint64_t length = reference->length.value_or(0);
    if (reference->field != 0) before += wire::field_header(number, length);
    add(before);
    pieces_.emplace_back(std::move(tensor));
    return before.size() + std::min<std::uint64_t>(length, UINT64_C(1) << 40) + add(after);
  }

  Bytes skeleton_;
  std::deque<std::variant<std::string, onnx::TensorProto>> pieces_;
  std::uint64_t size_ = 0;
};

}  // namespace

void write_binary(const Model& model, const Sink& sink) {
  require_data(model);
  const Splice splice(model);
  if (splice.size() > INT_MAX) {
    throw Error("the model would take {} bytes, and one ONNX file holds at most 2 GB", splice.size());
  }
  WeightReader weights(model);
  splice.write(weights, sink);
}

}  // namespace onnx_lsp
