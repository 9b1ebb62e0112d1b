// Outputs on request, from C. With an argument, the host is isolated and that is its worker.
#include "check.h"

#define SELECTION(...) (&(clhost_selection){.size = sizeof(clhost_selection), __VA_ARGS__})

static const char *script = "local grid = require('cl.array').range({ 400, 300 }, { type = 'float' })\n"
                            "grid:set(7, 200, 0 / 0)\n"
                            "cl.output('grid', grid) cl.output('note', 'ready')";

static void refusals(clhost_host *host) {
  clhost_builder *builder;
  clhost_readback *readback;
  clhost_excerpts *excerpts;
  clhost_options both = {.size = sizeof both, .script = "a.lua", .outputs_on_device = 1, .outputs_on_request = 1};
  FAILS(clhost_builder_new(&both, &builder), USAGE, "cannot both be set");
  const clhost_selection *nameless[] = {SELECTION(.name = NULL)}, *unknown[] = {SELECTION(.name = "gird")};
  FAILS(clhost_read_back(NULL, unknown, 1, &readback), USAGE, "the host is null");
  FAILS(clhost_read_back(host, NULL, 1, &readback), USAGE, "selections is null");
  FAILS(clhost_read_back(host, nameless, 1, &readback), USAGE, "name is null");
  FAILS(clhost_readback_wait(NULL, 0, &excerpts), USAGE, "the readback is null");
  OK(clhost_read_back(host, unknown, 1, &readback));
  FAILS(clhost_readback_wait(readback, 60, &excerpts), USAGE, "did you mean 'grid'");
  CHECK(!excerpts);
  clhost_readback_free(readback);
  clhost_readback_free(NULL);
  clhost_excerpts_free(NULL);
}

int main(int argc, char **argv) {
  clhost_options options = {.outputs_on_request = 1, .isolated = argc > 1, .worker = argc > 1 ? argv[1] : NULL};
  clhost_host *host = built(in_memory(script, options));
  const clhost_selection *selections[] = {
      SELECTION(.name = "grid", .origin = {100, 50}, .extents = {0, 150}, .fit = {3, 3}, .least_version = 1),
      SELECTION(.name = "grid", .statistics_runs = 2, .least_version = 1),
      SELECTION(.name = "note", .least_version = 1),
  };
  clhost_readback *readback;
  clhost_excerpts *all;
  OK(clhost_read_back(host, selections, 3, &readback));
  OK(clhost_readback_wait(readback, 0, &all));
  CHECK(!all);
  OK(clhost_run(host, NULL, NULL));
  OK(clhost_readback_wait(readback, 60, &all));
  CHECK(all && all->excerpt_count == 3);

  clhost_output *held;
  OK(clhost_get_output(host, "grid", &held));
  CHECK(!held->value->array->data && !held->value->array->mem && held->value->array->extents[1] == 300);
  clhost_output_free(held);
  refusals(host);
  // The excerpts outlive both.
  clhost_free(host);
  clhost_readback_free(readback);

  const clhost_excerpt *part = all->excerpts[0];
  const clhost_array *array = part->output->value->array;
  CHECK(part->step == 100 && part->origin[1] == 50 && part->whole[0] == 400 && part->whole[2] == 1);
  CHECK(array->extents[0] == 3 && array->extents[1] == 2 && !part->statistics);
  const float expected[] = {20100, 20200, 20300, 60100, 60200, 60300};
  CHECK(array->bytes == sizeof expected && !memcmp(array->data, expected, sizeof expected));

  const clhost_statistics *statistics = all->excerpts[1]->statistics;
  CHECK(statistics->run_count == 2 && statistics->run_length == 60000 && statistics->channel_count == 1);
  const clhost_summary *top = statistics->summaries[0], *bottom = statistics->summaries[1];
  CHECK(top->low == 0 && top->high == 59999 && top->nans == 0);
  CHECK(bottom->low == 60000 && bottom->high == 119999 && bottom->nans == 1 && bottom->infinities == 0);
  CHECK(statistics->non_finite_count == 1 && statistics->non_finite[0] == 80007);
  CHECK(!strcmp(all->excerpts[2]->output->value->text, "ready") && all->excerpts[2]->whole[0] == 0);
  clhost_excerpts_free(all);
  puts("done");
  return 0;
}
