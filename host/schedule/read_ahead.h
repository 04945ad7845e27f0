// A GPU takes about as long to start as a large file takes to read, so the two are done at once.
#pragma once

#include "host/config/graph.h"

namespace warpline {

// Has the nodes that feed an output file read their own. Errors are kept until those nodes are prepared.
void read_ahead(Graph& graph);

}  // namespace warpline
