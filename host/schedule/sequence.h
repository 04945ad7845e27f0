// Frame after frame of one graph: its times move on, and its files are numbered.
#pragma once

#include "host/schedule/scheduler.h"

namespace warpline {

// "a_###.png" gives "a_007.png", and "a.png" gives "a_0007.png".
std::filesystem::path numbered(const std::filesystem::path& path, size_t frame);

// Adds the frame's time to every key named "time", sets "frame_time" where it is not given, and numbers every output.
void go_to_frame(Scheduler& scheduler, size_t frame, double frames_per_second);

}  // namespace warpline
