// A frame's schedule in the Trace Event Format, for Perfetto or chrome://tracing.
#pragma once

#include "host/io/json.h"
#include "host/schedule/scheduler.h"

namespace warpline {

// Each launch has its median time when run alone, and starts when those that it waits for have ended.
Json trace_of(Scheduler& scheduler, simt::Cache cache);

}  // namespace warpline
