// The painting example, with its script in a worker.
#include <clhost.h>

static clhost_error *isolated_builder_new(clhost_options *options, clhost_builder **builder) {
  options->isolated = 1;
  return clhost_builder_new(options, builder);
}

#define clhost_builder_new isolated_builder_new
#include "../../examples/paint.c"
