// Text whose header says how many rows follow, read on all cores.
#pragma once

#include <numeric>

#include "host/io/mesh/text.h"
#include "pipelines/parallel.h"

namespace warpline {

inline std::runtime_error cut_short() { return std::runtime_error("it ends before all that its header lists"); }

// Calls `read(line, row, part)` for each line that follows, and gives the parts in order. Throws if there are fewer.
template <class Part, class Read>
std::vector<Part> read_rows(const Text& text, size_t rows, const Read& read) {
  const std::vector<Text> pieces = text.pieces();
  std::vector<size_t> starts(pieces.size() + 1);
  for_each_task(pieces.size(), [&](size_t i) { starts[i + 1] = pieces[i].count_lines(); });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  if (starts.back() < rows) throw cut_short();
  std::vector<Part> parts(pieces.size());
  for_each_task(pieces.size(), [&](size_t i) {
    Part part;  // not in the list, where it would share cache lines with other threads'
    Text line = pieces[i];
    for (size_t row = starts[i]; line.next_line(); ++row, line.skip_words()) read(line, row, part);
    parts[i] = std::move(part);
  });
  return parts;
}

}  // namespace warpline
