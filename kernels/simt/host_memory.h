// How much memory the host could really give. Linux grants more, and kills the process on first use.
#pragma once

#include <filesystem>

namespace warpline::simt {

// The least of what the machine has available and what each control group of this process has left.
size_t free_host_memory(const std::filesystem::path& root = "/");

}  // namespace warpline::simt
