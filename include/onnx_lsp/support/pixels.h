#pragma once

// Decodes and resizes images.

#include <cstdint>
#include <string_view>
#include <vector>

namespace onnx_lsp {

/// An image's red, green and blue, from 0 to 255, pixel by pixel and row by row.
struct Pixels {
  static constexpr int channels = 3;
  /// No image is decoded or made that has more pixels than this.
  static constexpr std::int64_t most = 50'000'000;

  std::int64_t height = 0;
  std::int64_t width = 0;
  std::vector<std::uint8_t> bytes;
};

/// Decodes a PNG or a JPEG, without its transparency. Throws `Error` if it cannot.
Pixels decode_image(std::string_view bytes);
/// Resizes with a bilinear filter that widens as the image shrinks, as Pillow and torchvision do.
Pixels resized(const Pixels& image, std::int64_t height, std::int64_t width);

}  // namespace onnx_lsp
