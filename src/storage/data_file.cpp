#include "onnx_lsp/storage/data_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/recast.h"
#include "onnx_lsp/storage/wire.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Runtimes map a weight that starts on a page. Small weights would leave most of their pages empty.
std::uint64_t alignment_of(std::uint64_t size) {
  constexpr std::uint64_t page = 4096;
  constexpr std::uint64_t cache_line = 64;
  return size >= 16 * page ? page : cache_line;
}

/// Decodes packed integers a piece at a time. Each ends with the first byte whose high bit is clear.
void stream_varints(WeightReader& weights, const TensorProto& tensor, int field, const Sink& sink) {
  constexpr size_t longest_varint = 10;
  const auto corrupt = [&] { return Error("the data of {} is corrupt", quote(tensor.name())); };
  std::string pending;
  weights.stream(tensor, [&](std::string_view piece) {
    pending += piece;
    size_t whole = pending.size();
    while (whole > 0 && static_cast<signed char>(pending[whole - 1]) < 0) --whole;
    TensorProto part;
    if (pending.size() - whole >= longest_varint ||
        !part.ParseFromString(wire::field_header(field, whole) + pending.substr(0, whole)))
      throw corrupt();
    part.set_data_type(tensor.data_type());
    sink(raw_bytes(part));
    pending.erase(0, whole);
  });
  if (!pending.empty()) throw corrupt();
}

void stream_raw(WeightReader& weights, const TensorProto& tensor, const Sink& sink) {
  const auto reference = find_reference(tensor);
  if (!reference) return tensor.has_raw_data() ? sink(tensor.raw_data()) : sink(raw_bytes(tensor));
  switch (reference->field) {
    case TensorProto::kRawDataFieldNumber:
    case TensorProto::kFloatDataFieldNumber:
    case TensorProto::kDoubleDataFieldNumber: return weights.stream(tensor, sink);
    case TensorProto::kInt32DataFieldNumber:
    case TensorProto::kInt64DataFieldNumber:
    case TensorProto::kUint64DataFieldNumber: return stream_varints(weights, tensor, reference->field, sink);
    default: return sink(raw_bytes(weights.load(tensor)));
  }
}

bool have_same_bytes(const fs::path& first, const fs::path& second) {
  if (is_link(first) || !is_file(first) || stamp_of(first).size != stamp_of(second).size) return false;
  constexpr std::uint64_t piece_size = 1 << 20;
  Bytes a = Bytes::of_file(first);
  Bytes b = Bytes::of_file(second);
  for (std::uint64_t at = 0; at < a.size(); at += piece_size) {
    const std::uint64_t length = std::min(piece_size, a.size() - at);
    if (a.read(at, length) != b.read(at, length)) return false;
  }
  return true;
}

}  // namespace

std::uint64_t stored_size(const TensorProto& tensor) {
  if (const auto size = byte_size(tensor)) return *size;
  if (const auto length = find_reference(tensor).value_or(Reference()).length) return *length;
  throw Error("neither its type nor its external data says how many bytes {} has", quote(tensor.name()));
}

bool is_data_file_name(const std::string& name, const fs::path& model) {
  std::string_view rest = name;
  if (!absl::ConsumePrefix(&rest, model.filename().string()) || !absl::ConsumeSuffix(&rest, ".data"))
    return false;
  return rest.empty() ||
         (absl::ConsumePrefix(&rest, ".") && !rest.empty() && std::ranges::all_of(rest, absl::ascii_isdigit));
}

DataFile::DataFile(const fs::path& model, const std::string& preferred,
                   const std::function<bool(const fs::path&)>& may_replace) {
  const std::string stem = model.filename().string();
  for (int count = preferred.empty() ? 1 : 0;; ++count) {
    path_ = model.parent_path() / (count == 0   ? preferred
                                   : count == 1 ? stem + ".data"
                                                : fmt::format("{}.{}.data", stem, count));
    if (!(is_present(path_) || is_link(path_)) || may_replace(path_)) break;
    passed_over_.push_back(path_);
  }
  draft_.emplace(path_, FileDraft::Links::Replaced);
}

std::uint64_t DataFile::add(WeightReader& weights, const TensorProto& tensor, const Sink& on_piece) {
  const std::uint64_t size = stored_size(tensor);
  const std::uint64_t alignment = alignment_of(size);
  const std::uint64_t offset = (size_ + alignment - 1) / alignment * alignment;
  if (const auto reference = find_reference(tensor); reference && reference->storage == Storage::External) {
    const auto [known, is_new] =
        offsets_.try_emplace({reference->location, reference->offset, size, is_recast(tensor)}, offset);
    if (!is_new) return known->second;
  }
  draft_->write(std::string(offset - size_, '\0'));
  size_ = offset;
  stream_raw(weights, tensor, [&](std::string_view piece) {
    on_piece(piece);
    draft_->write(piece);
    size_ += piece.size();
  });
  if (size_ - offset != size) throw Error("the data of {} does not fit its shape", quote(tensor.name()));
  return offset;
}

std::string DataFile::finish() {
  draft_->finish();
  for (const fs::path& each : passed_over_) {
    if (!have_same_bytes(each, draft_->file())) continue;
    draft_.reset();
    return each.filename().string();
  }
  return path_.filename().string();
}

void refer_to_external(TensorProto& tensor, const std::string& location, std::uint64_t offset) {
  const std::uint64_t size = stored_size(tensor);
  for (const auto clear :
       {&TensorProto::clear_raw_data, &TensorProto::clear_float_data, &TensorProto::clear_double_data,
        &TensorProto::clear_int32_data, &TensorProto::clear_int64_data, &TensorProto::clear_uint64_data,
        &TensorProto::clear_external_data})
    (tensor.*clear)();
  tensor.set_data_location(TensorProto::EXTERNAL);
  set_entry(tensor, "location", location);
  set_entry(tensor, "offset", std::to_string(offset));
  set_entry(tensor, "length", std::to_string(size));
}

}  // namespace onnx_lsp
