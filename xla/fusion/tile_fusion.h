#pragma once

#include "xla/base/options.h"
#include "xla/fusion/tile_cost.h"
#include "xla/kernel/program.h"

namespace kiln {

using TilingChooser = decltype(&ChooseTiling);

// Fusion in the cache. Merges kernels of one stage each into kernels that take one tile at a time through
// several stages, wherever the model expects a gain, and cuts every kernel into tiles for the threads.
//
// This one mechanism gives a product its prologue and epilogue, makes one pass of a softmax or a
// normalisation, and keeps attention's score matrix out of memory. Functions are left as they are.
void FuseTiles(Program& program, const Machine& machine, const Options& options = {},
               TilingChooser choose = ChooseTiling);

}  // namespace kiln
