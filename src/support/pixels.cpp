#include "onnx_lsp/support/pixels.h"

#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "onnx_lsp/support/error.h"

namespace onnx_lsp {
namespace {

Pixels blank_image(std::int64_t height, std::int64_t width, int channels = Pixels::channels) {
  if (height * width > Pixels::most)
    throw Error("an image of {} by {} is over the limit of {} million pixels", height, width,
                Pixels::most / 1'000'000);
  return {height, width, std::vector<std::uint8_t>(height * width * channels)};
}

Pixels decode_png(std::string_view bytes) {
  png_image png{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, void (*)(png_image*)> owner(&png, png_image_free);
  if (png_image_begin_read_from_memory(&png, bytes.data(), bytes.size()) == 0) throw Error("{}", png.message);
  // Asked for RGB, libpng would blend the image with a background, where other readers drop the alpha.
  constexpr int with_alpha = 4;
  png.format = PNG_FORMAT_RGBA;
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  Pixels image = blank_image(png.height, png.width, with_alpha);
  if (png_image_finish_read(&png, nullptr, image.bytes.data(), 0, nullptr) == 0)
    throw Error("{}", png.message);
  const size_t count = image.height * image.width * Pixels::channels;
  for (size_t at = 0; at < count; ++at) image.bytes[at] = image.bytes[at + (at / Pixels::channels)];
  image.bytes.resize(count);
  return image;
}

Pixels decode_jpeg(std::string_view bytes) {
  const std::unique_ptr<void, int (*)(void*)> decoder(tjInitDecompress(), tjDestroy);
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  int width = 0;
  int height = 0;
  int unused = 0;
  if (tjDecompressHeader3(decoder.get(), data, bytes.size(), &width, &height, &unused, &unused) != 0 ||
      width <= 0)
    throw Error("it is neither a PNG nor a JPEG image");
  Pixels image = blank_image(height, width);
  if (tjDecompress2(decoder.get(), data, bytes.size(), image.bytes.data(), width, 0, height, TJPF_RGB,
                    TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS) != 0)
    throw Error("{}", tjGetErrorStr2(decoder.get()));
  return image;
}

/// Gives an image another width, and turns its rows into columns.
Pixels narrowed_and_turned(const Pixels& image, std::int64_t width) {
  Pixels made = blank_image(width, image.height);
  const double scale = static_cast<double>(image.width) / static_cast<double>(width);
  const double reach = std::max(scale, 1.0);
  for (std::int64_t column = 0; column < width; ++column) {
    const double centre = (static_cast<double>(column) + 0.5) * scale;
    const auto first = std::max<std::int64_t>(0, std::llround(centre - reach));
    std::vector<double> weights(std::min<std::int64_t>(image.width, std::llround(centre + reach)) - first);
    double total = 0;
    for (size_t at = 0; at < weights.size(); ++at)
      total += weights[at] =
          std::max(0.0, 1 - (std::abs(static_cast<double>(first + at) + 0.5 - centre) / reach));
    for (std::int64_t at = 0; at < image.height * Pixels::channels; ++at) {
      const std::int64_t start =
          (((at / Pixels::channels * image.width) + first) * Pixels::channels) + (at % Pixels::channels);
      double sum = 0;
      for (size_t tap = 0; tap < weights.size(); ++tap)
        sum += weights[tap] * image.bytes[start + (tap * Pixels::channels)];
      made.bytes[(column * image.height * Pixels::channels) + at] =
          static_cast<std::uint8_t>(std::lround(sum / total));
    }
  }
  return made;
}

}  // namespace

Pixels decode_image(std::string_view bytes) {
  return bytes.starts_with("\x89PNG") ? decode_png(bytes) : decode_jpeg(bytes);
}

Pixels resized(const Pixels& image, std::int64_t height, std::int64_t width) {
  return narrowed_and_turned(narrowed_and_turned(image, width), height);
}

}  // namespace onnx_lsp
