#include <absl/strings/match.h>

#include <climits>
#include <variant>

#include "onnx_lsp/model/recast.h"
#include "onnx_lsp/storage/binary.h"
#include "onnx_lsp/storage/data_file.h"
#include "onnx_lsp/storage/wire.h"
#include "onnx_lsp/support/error.h"

namespace onnx_lsp {

using wire::Field;

class Encoding::Builder {
 public:
  Builder(const Model& model, bool embeds_external_data, Encoding& result)
      : skeleton_(Bytes::of_string(model.proto().SerializeAsString())),
        pieces_(result.pieces_),
        embeds_external_data_(embeds_external_data) {
    result.size_ = add_message(wire::Message::Model, {.end = skeleton_.size()});
  }

 private:
  static bool may_have_reference(std::string_view encoding) {
    return absl::StrContains(encoding, "location") || absl::StrContains(encoding, embedded_key);
  }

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
      if (!child || !may_have_reference(bytes(field.payload, field.end))) {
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
    TensorProto tensor;
    const std::string_view message = bytes(whole.payload, whole.end);
    const bool parsed = tensor.ParseFromArray(message.data(), static_cast<int>(message.size()));
    const auto reference = parsed ? find_reference(tensor) : std::nullopt;
    const bool is_taken_in =
        reference && reference->storage == Storage::External && (embeds_external_data_ || is_recast(tensor));
    if (!is_taken_in && (!reference || reference->storage != Storage::Embedded))
      return add(bytes(whole.payload, whole.end));

    std::string before;
    std::string after;
    const int number = reference->field != 0 ? reference->field : TensorProto::kStringDataFieldNumber;
    for (std::uint64_t at = whole.payload; at < whole.end;) {
      const Field field = wire::read_field(skeleton_, at, whole.end);
      at = field.end;
      if (field.number == TensorProto::kExternalDataFieldNumber) continue;
      if (is_taken_in &&
          (field.number == TensorProto::kDataLocationFieldNumber || is_data_field(field.number)))
        continue;
      (field.number < number ? before : after) += bytes(field.begin, field.end);
    }
    const std::uint64_t length = is_taken_in ? stored_size(tensor) : reference->length.value_or(0);
    if (reference->field != 0) before += wire::field_header(number, length);
    add(before);
    pieces_.emplace_back(std::move(tensor));
    // A length comes from the text, so it is capped to keep the total from overflowing.
    constexpr std::uint64_t longest_counted = UINT64_C(1) << 40;
    return before.size() + std::min<std::uint64_t>(length, longest_counted) + add(after);
  }

  Bytes skeleton_;
  decltype(Encoding::pieces_)& pieces_;
  const bool embeds_external_data_;
};

void require_shallow(const onnx::ModelProto& model) {
  google::protobuf::Arena arena;
  if (!model.New(&arena)->ParseFromString(model.SerializeAsString()))
    throw Error(
        "its subgraphs or types nest too deeply for protobuf, which reads about 32 levels of subgraph, so "
        "nothing could open the file; move the inner graphs into functions");
}

Encoding::Encoding(const Model& model, bool embeds_external_data) {
  if (model.proto().ByteSizeLong() > largest_binary)
    throw Error("the model has over 2 GB that is not weights");
  require_shallow(model.proto());
  const Builder builder(model, embeds_external_data, *this);
}

void Encoding::write(const Sink& sink, const std::function<void(const TensorProto&)>& write_weight) const {
  for (const auto& piece : pieces_) {
    const auto* bytes = std::get_if<std::string>(&piece);
    bytes != nullptr ? sink(*bytes) : write_weight(std::get<TensorProto>(piece));
  }
}

}  // namespace onnx_lsp
