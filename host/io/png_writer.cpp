// PNG, for speed: every row as its difference from the one above, in strips that ISA-L deflates on all cores.
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <zlib.h>

#include "host/io/array_files.h"
#include "host/io/display.h"
#include "host/io/parallel.h"

namespace warpline {
namespace {

std::string big_endian(size_t word) {
  return {static_cast<char>(word >> 24), static_cast<char>(word >> 16), static_cast<char>(word >> 8),
          static_cast<char>(word)};
}

std::string chunk(std::string_view type, std::string_view data) {
  u32 checksum = 0;
  for (const std::string_view part : {type, data}) {
    checksum = crc32_gzip_refl(checksum, reinterpret_cast<const u8*>(part.data()), part.size());
  }
  std::string bytes = big_endian(data.size());
  bytes.reserve(data.size() + 12);
  bytes.append(type).append(data).append(big_endian(checksum));
  return bytes;
}

// Sixteen bytes at a time.
void subtract(const u8* row, const u8* above, size_t bytes, u8* out) {
  using Bytes = u8 __attribute__((vector_size(16), aligned(1), may_alias));
  size_t i = 0;
  for (; i + sizeof(Bytes) <= bytes; i += sizeof(Bytes)) {
    *reinterpret_cast<Bytes*>(out + i) =
        *reinterpret_cast<const Bytes*>(row + i) - *reinterpret_cast<const Bytes*>(above + i);
  }
  for (; i < bytes; ++i) out[i] = row[i] - above[i];
}

// Each strip ends on a whole byte and refers to no other, so that they make one stream.
std::string deflated_chunk(std::span<u8> bytes, bool last) {
  const size_t most = bytes.size() + bytes.size() / 1024 + 1024;
  const auto packed = std::make_unique_for_overwrite<char[]>(most);
  const auto work = std::make_unique<u8[]>(ISAL_DEF_LVL1_MEDIUM);
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->level = 1;
  stream->level_buf = work.get();
  stream->level_buf_size = ISAL_DEF_LVL1_MEDIUM;
  stream->flush = FULL_FLUSH;
  stream->end_of_stream = last ? 1 : 0;
  stream->next_in = bytes.data();
  stream->avail_in = bytes.size();
  stream->next_out = reinterpret_cast<u8*>(packed.get());
  stream->avail_out = most;
  if (isal_deflate_stateless(stream.get()) != COMP_OK) throw std::runtime_error("it cannot be compressed");
  return chunk("IDAT", {packed.get(), most - stream->avail_out});
}

struct Strip {
  std::string chunk;
  u32 checksum;
  size_t bytes;
};

Strip encode_strip(const Display& display, size_t width, size_t first, size_t end, bool last) {
  constexpr u8 filter_up = 2;
  const size_t row_bytes = 4 * width, bytes = (end - first) * (row_bytes + 1);
  const auto filtered = std::make_unique_for_overwrite<u8[]>(bytes);
  std::vector<u32> row(width), above(width);
  if (first != 0) display.show((first - 1) * width, above);
  for (size_t y = first; y < end; ++y, row.swap(above)) {
    u8* const out = &filtered[(y - first) * (row_bytes + 1)];
    out[0] = filter_up;
    display.show(y * width, row);
    subtract(reinterpret_cast<u8*>(row.data()), reinterpret_cast<u8*>(above.data()), row_bytes, out + 1);
  }
  return {deflated_chunk({filtered.get(), bytes}, last), isal_adler32(1, filtered.get(), bytes), bytes};
}

}  // namespace

void write_png(const Array& array, const std::filesystem::path& path) {
  const size_t width = array.size.x, height = size_t{array.size.y} * array.size.z;
  if (height == 0 || width == 0 || height > 0x7FFFFFFF || width > 1 << 24) {
    throw std::runtime_error("a PNG cannot have this size");
  }
  const Display display(array);
  const size_t strip_rows = std::max<size_t>(divide_up(range_items, width), 16);
  std::vector<Strip> strips(divide_up(height, strip_rows));
  for_each_task(strips.size(), [&](size_t i) {
    strips[i] =
        encode_strip(display, width, i * strip_rows, std::min(height, (i + 1) * strip_rows), i + 1 == strips.size());
  });

  const std::string eight_bit_rgba{8, 6, 0, 0, 0}, zlib_header = "\x78\x01";
  const std::string start = "\x89PNG\r\n\x1A\n" +
                            chunk("IHDR", big_endian(width) + big_endian(height) + eight_bit_rgba) +
                            chunk("IDAT", zlib_header);
  std::vector<std::string_view> parts{start};
  uLong checksum = 1;
  for (const Strip& strip : strips) {
    parts.emplace_back(strip.chunk);
    checksum = adler32_combine(checksum, strip.checksum, static_cast<z_off_t>(strip.bytes));
  }
  const std::string end = chunk("IDAT", big_endian(checksum)) + chunk("IEND", {});
  parts.emplace_back(end);
  write_bytes(path, parts);
}

}  // namespace warpline
