#include "onnx_lsp/support/lookalikes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <array>

namespace onnx_lsp {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view zip_magic = "PK\x03\x04";
constexpr std::string_view save_array = ", not an array; write the array with numpy.save";
constexpr std::string_view is_no_input = ", not an input";

constexpr Lookalike image(std::string_view name) {
  return {name, ", not a model",
          ", not an array; resize and normalise it as the model expects, and write that with numpy.save"};
}

constexpr Lookalike pytorch{"a PyTorch file", ", not an ONNX model; export the model with torch.onnx.export",
                            ", not an array; load it in Python, and write tensor.numpy() with numpy.save"};
constexpr Lookalike web_page{"an HTML page", ", not a model; download the model again from its direct link",
                             ", not an array; download it again from its direct link"};
constexpr Lookalike wide_text{"UTF-16 text", "; save it as UTF-8", save_array};

/// The bytes that a kind of file has at an offset.
struct FileSignature {
  size_t offset;
  std::string_view bytes;
  Lookalike kind;
};

constexpr auto file_signatures = std::to_array<FileSignature>({
    {0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", pytorch},
    {0, "\x1f\x8b", {"compressed with gzip", "; unpack it first", "; unpack it first"}},
    {0, "GGUF", {"a GGUF model", ", not an ONNX one", is_no_input}},
    {0, "\xff\xfe", wide_text},
    {0, "\xfe\xff", wide_text},
    {0, "\x93NUMPY", {"a NumPy array", ", not a model", ""}},
    {0,
     "\x89HDF\r\n",
     {"an HDF5 file", ", as Keras writes, not an ONNX model; export it to ONNX", save_array}},
    {0, "\x89PNG\r\n", image("a PNG image")},
    {0, "\xff\xd8\xff", image("a JPEG image")},
    {0, "GIF87a", image("a GIF image")},
    {0, "GIF89a", image("a GIF image")},
    {0, "II*\0"sv, image("a TIFF image")},
    {0, "MM\0*"sv, image("a TIFF image")},
    {2,
     "\0\0ORTM"sv,
     {"a model in ONNX Runtime's .ort format", ", not ONNX; give the .onnx file that it was made from",
      is_no_input}},
    {2, "\0\0TFL3"sv, {"a TensorFlow Lite model", ", not an ONNX one", is_no_input}},
    {4,
     "\0\0\0\0{\""sv,
     {"a safetensors file", ", which holds weights and no graph; export the model to ONNX", save_array}},
});

/// A text may have space before these words, in any letter case.
constexpr auto first_words = std::to_array<std::pair<std::string_view, Lookalike>>({
    {"version https://git-lfs",
     {"a Git LFS pointer", ", not the model; run `git lfs pull` to get the model",
      ", not the array; run `git lfs pull` to get it"}},
    {"<!doctype html", web_page},
    {"<html", web_page},
    {"<?xml", {"an XML document", ", not a model; a download may have saved an error page", save_array}},
});

bool has_at(std::string_view head, size_t offset, std::string_view bytes) {
  return head.substr(std::min(offset, head.size())).starts_with(bytes);
}

}  // namespace

bool is_plain_archive(std::string_view head) {
  // The first entry's name has its length at 26, and starts at 30. PyTorch pads it with a field called FB.
  constexpr size_t length_at = 26;
  constexpr size_t name_at = 30;
  if (!head.starts_with(zip_magic)) return false;
  if (head.size() < name_at) return true;
  const std::string_view name = head.substr(name_at, static_cast<unsigned char>(head[length_at]));
  return !name.ends_with("/data.pkl") && !has_at(head, name_at + name.size(), "FB");
}

std::optional<Lookalike> find_lookalike(std::string_view head) {
  if (head.starts_with(zip_magic)) {
    if (!is_plain_archive(head)) return pytorch;
    if (absl::StrContains(head, ".npy"))
      return Lookalike{"a NumPy archive", ", not a model",
                       " of several arrays; give it as the file of all inputs", Remedy::GiveAllInputs};
    return Lookalike{"a zip archive",
                     ", such as a PyTorch checkpoint; unpack it, or export the model to ONNX", save_array};
  }
  for (const auto& [offset, bytes, kind] : file_signatures) {
    if (has_at(head, offset, bytes)) return kind;
  }
  if (head.starts_with("RIFF") && has_at(head, 8, "WEBP")) return image("a WebP image");
  if (head.starts_with("RIFF") && has_at(head, 8, "WAVE"))
    return Lookalike{"a WAV recording", ", not a model", save_array};
  if (head.starts_with("BM") && has_at(head, 6, "\0\0\0\0"sv)) return image("a BMP image");
  // A pickle starts with its protocol, from 2 to 5.
  if (head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5)
    return Lookalike{"a Python pickle", ", not an ONNX model; export the model to ONNX", save_array};
  for (const auto& [words, kind] : first_words) {
    if (absl::StartsWithIgnoreCase(absl::StripLeadingAsciiWhitespace(head), words)) return kind;
  }
  return std::nullopt;
}

}  // namespace onnx_lsp
