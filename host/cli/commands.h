// The commands of the `warpline` program. Each takes the words after its name, and throws on failure.
#pragma once

#include <string>
#include <vector>

namespace warpline::cli {

using Words = std::vector<std::string>;

void run(Words words);
void bench(Words words);
void check(Words words);
void graph(Words words);
void list(Words words);
void info(Words words);

}  // namespace warpline::cli
