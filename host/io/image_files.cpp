// PNG through libspng, and EXR through OpenEXR.
#include <ImfChannelList.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfOutputFile.h>
#include <ImfStdIO.h>
#include <ImfThreading.h>
#include <oneapi/tbb/info.h>
#include <spng.h>

#include "host/io/array_files.h"

namespace warpline {

void write_png(const Array& array, const std::filesystem::path& path) {
  const std::vector<u8> pixels = to_display(array);
  const std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)> encoder(spng_ctx_new(SPNG_CTX_ENCODER), spng_ctx_free);
  const auto check = [](int status) {
    if (status != 0) throw std::runtime_error(spng_strerror(status));
  };
  spng_ihdr header{.width = array.size.x,
                   .height = array.size.y * array.size.z,
                   .bit_depth = 8,
                   .color_type = SPNG_COLOR_TYPE_TRUECOLOR_ALPHA};
  check(spng_set_ihdr(encoder.get(), &header));
  check(spng_set_option(encoder.get(), SPNG_ENCODE_TO_BUFFER, 1));
  // Compression takes far longer than rendering, so it is the quickest that still pays.
  check(spng_set_option(encoder.get(), SPNG_IMG_COMPRESSION_LEVEL, 1));
  check(spng_set_option(encoder.get(), SPNG_FILTER_CHOICE, SPNG_FILTER_CHOICE_UP));
  check(spng_encode_image(encoder.get(), pixels.data(), pixels.size(), SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE));
  size_t size = 0;
  int status = 0;
  const std::unique_ptr<void, decltype(&std::free)> png(spng_get_png_buffer(encoder.get(), &size, &status), std::free);
  check(status);
  write_bytes(path, {{static_cast<const char*>(png.get()), size}});
}

void write_exr(const Array& array, const std::filesystem::path& path) {
  const auto width = static_cast<int>(array.size.x), height = static_cast<int>(array.size.y * array.size.z);
  const Imf::PixelType type = array.element == Element::f32 ? Imf::FLOAT : Imf::UINT;
  const size_t pixel_bytes = size_t{4} * array.channels;
  Imf::Header header(width, height);
  Imf::FrameBuffer slices;
  for (size_t channel = 0; channel < array.channels; ++channel) {
    const std::string name(1, array.channels == 1 ? 'Y' : "RGBA"[channel]);
    header.channels().insert(name, Imf::Channel(type));
    slices.insert(name, Imf::Slice(type, array.data<char>() + 4 * channel, pixel_bytes, pixel_bytes * width));
  }
  // It goes through memory, as OpenEXR's last writes happen in a destructor that hides their failure.
  Imf::StdOSStream memory;
  Imf::setGlobalThreadCount(tbb::info::default_concurrency());
  {
    Imf::OutputFile file(memory, header);
    file.setFrameBuffer(slices);
    file.writePixels(height);
  }
  write_bytes(path, {memory.str()});
}

}  // namespace warpline
