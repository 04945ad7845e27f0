// EXR in scan lines with ZIP compression ("OpenEXR File Layout"). The library makes the header; the blocks are made
// here, as its own zlib would take most of the time of a whole command.
#include <ImfChannelList.h>
#include <ImfHeader.h>
#include <ImfStdIO.h>

#include "host/io/array_files.h"
#include "host/io/bytes.h"
#include "host/io/deflate.h"
#include "pipelines/parallel.h"

namespace warpline {
namespace {

constexpr size_t block_rows = 16;

// Each row has its channels one after another, in the order of their names, which is A, B, G, R.
std::string block_of(const Array& array, size_t first_row, size_t rows) {
  const size_t width = array.size.x, channels = array.channels;
  std::vector<u32> words(rows * width * channels);
  u32* next = words.data();
  for (size_t row = first_row; row < first_row + rows; ++row) {
    for (size_t channel = channels; channel-- > 0;) {
      const u32* values = array.data<u32>() + row * width * channels + channel;
      for (size_t x = 0; x < width; ++x) *next++ = values[x * channels];
    }
  }
  // The even bytes go first and then the odd ones, each as its difference from the one before.
  std::vector<u16> parted(2 * words.size());
  for (size_t i = 0; i < words.size(); ++i) {
    const u32 word = words[i];
    parted[i] = (word & 0xFF) | (word >> 8 & 0xFF00);
    parted[words.size() + i] = (word >> 8 & 0xFF) | (word >> 16 & 0xFF00);
  }
  const auto* bytes = reinterpret_cast<const u8*>(parted.data());
  std::vector<u8> differences(4 * words.size());
  differences[0] = bytes[0];
  subtract(bytes + 1, bytes, 128, std::span(differences).subspan(1));
  std::string block = deflated(differences, Deflated::zlib_stream);
  if (block.size() >= differences.size()) block.assign(reinterpret_cast<const char*>(words.data()), differences.size());
  return little_endian(static_cast<u32>(first_row), static_cast<u32>(block.size())) + block;
}

}  // namespace

void write_exr(const Array& array, const std::filesystem::path& path) {
  const size_t height = size_t{array.size.y} * array.size.z;
  if (array.count() == 0 || height >= 1 << 30) throw std::runtime_error("an EXR cannot have this size");
  Imf::Header header(static_cast<int>(array.size.x), static_cast<int>(height));
  header.compression() = Imf::ZIP_COMPRESSION;
  for (size_t channel = 0; channel < array.channels; ++channel) {
    header.channels().insert(std::string(1, array.channels == 1 ? 'Y' : "RGBA"[channel]),
                             Imf::Channel(array.element == Element::f32 ? Imf::FLOAT : Imf::UINT));
  }
  Imf::StdOSStream attributes;
  header.writeTo(attributes);

  std::vector<std::string> blocks(divide_up(height, block_rows));
  for_each_task(blocks.size(), [&](size_t i) {
    blocks[i] = block_of(array, i * block_rows, std::min(block_rows, height - i * block_rows));
  });
  constexpr u32 magic = 20000630, version = 2;
  std::string start = little_endian(magic, version) + attributes.str();
  u64 offset = start.size() + blocks.size() * sizeof offset;
  for (const std::string& block : blocks) {
    start += little_endian(offset);
    offset += block.size();
  }
  std::vector<std::string_view> parts{start};
  parts.insert(parts.end(), blocks.begin(), blocks.end());
  write_bytes(path, parts);
}

}  // namespace warpline
