// EXR, through OpenEXR.
#include <ImfChannelList.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfOutputFile.h>
#include <ImfStdIO.h>
#include <ImfThreading.h>
#include <oneapi/tbb/info.h>

#include "host/io/array_files.h"

namespace warpline {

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
