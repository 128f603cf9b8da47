// A stream whose work runs on a thread of its own. In a forked child it starts afresh, without its work.
#pragma once

#include <memory>

#include "xla/stream_executor/stream.h"

namespace kiln {

std::unique_ptr<Stream> MakeHostStream();

}  // namespace kiln
