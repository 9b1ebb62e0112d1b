// Records, meshes and sequences, from C. With an argument, the host is isolated and that is its worker.
#include "check.h"

#define CHANGE(...) (&(clhost_change){.size = sizeof(clhost_change), .name = "rock", __VA_ARGS__})

static const char *script = "local rock = cl.input('rock', { default = function() return { scale = 0 } end })\n"
                            "cl.output('rock', rock)\n"
                            "cl.on_frame(function(frame)\n"
                            "  cl.output('beat', cl.upload('int', { frame.index }), { sequence = true })\n"
                            "end, { warmup = 2, frames = 3 })";

static int beats[3], refuses;

static void take(const clhost_output *frame, size_t index, clhost_reply *reply, void *user_data) {
  CHECK(index < 3 && user_data == beats && !strcmp(frame->name, "beat"));
  memcpy(&beats[index], frame->value->array->data, sizeof(int));
  if (refuses)
    clhost_reply_error(reply, "the disk is full");
}

// An engine's mesh: packed vectors of 12 bytes, and a flat list of short indices.
static void mesh(clhost_options options) {
  clhost_host *host = built(in_memory("cl.output('rock', cl.input('rock', { type = 'mesh' }))", options));
  float points[] = {0, 0, 0, 1, 0, 0, 0, 1, 7};
  unsigned short corners[] = {2, 0, 1};
  clhost_array positions = {.size = sizeof positions,
                            .element_type = "float",
                            .rank = 1,
                            .extents = {9},
                            .data = points,
                            .bytes = sizeof points};
  clhost_array triangles = {.size = sizeof triangles,
                            .element_type = "ushort",
                            .rank = 1,
                            .extents = {3},
                            .data = corners,
                            .bytes = sizeof corners};
  const clhost_change *members[] = {
      CHANGE(.kind = CLHOST_CHANGE_INPUT_MEMBER, .text = "positions", .array = &positions),
      CHANGE(.kind = CLHOST_CHANGE_INPUT_MEMBER, .text = "triangles", .array = &triangles)};
  OK(clhost_update(host, members, 2));
  OK(clhost_run(host, NULL, NULL));
  clhost_output *rock;
  OK(clhost_get_output(host, "rock", &rock));
  const clhost_array *given = rock->value->items[0]->array, *indices = rock->value->items[1]->array;
  CHECK(!strcmp(given->element_type, "float3") && given->extents[0] == 3 && ((const float *)given->data)[10] == 7);
  CHECK(!strcmp(indices->element_type, "uint3") && *(const unsigned *)indices->data == 2);
  clhost_output_free(rock);
  clhost_free(host);
}

int main(int argc, char **argv) {
  clhost_options options = {.isolated = argc > 1, .worker = argv[1]};
  mesh(options);
  clhost_builder *builder = in_memory(script, options);
  FAILS(clhost_builder_on_sequence(builder, NULL, NULL), USAGE, "the function is null");
  OK(clhost_builder_on_sequence(builder, take, beats));
  clhost_host *host = built(builder);

  int parts[] = {4, 5, 6};
  clhost_array array = {
      .size = sizeof array, .element_type = "int", .rank = 1, .extents = {3}, .data = parts, .bytes = sizeof parts};
  clhost_value scale = {.size = sizeof scale, .kind = CLHOST_NUMBER, .number = 2.5};
  const clhost_change *members[] = {CHANGE(.kind = CLHOST_CHANGE_INPUT_MEMBER, .text = "faces/part", .array = &array),
                                    CHANGE(.kind = CLHOST_CHANGE_INPUT_MEMBER, .text = "scale", .value = &scale)};
  OK(clhost_update(host, members, 2));
  OK(clhost_run(host, NULL, NULL));
  CHECK(beats[0] == 2 && beats[1] == 3 && beats[2] == 4);

  clhost_output *rock;
  OK(clhost_get_output(host, "rock", &rock));
  const clhost_value *record = rock->value;
  CHECK(record->kind == CLHOST_MAP && record->length == 2 && !strcmp(record->keys[0], "faces/part"));
  CHECK(!memcmp(record->items[0]->array->data, parts, sizeof parts) && record->items[1]->number == 2.5);
  clhost_output_free(rock);

  const clhost_change *unset = CHANGE(.kind = CLHOST_CHANGE_UNSET_INPUT);
  OK(clhost_update(host, &unset, 1));
  OK(clhost_run(host, NULL, NULL));
  OK(clhost_get_output(host, "rock", &rock));
  CHECK(rock->value->length == 1 && !strcmp(rock->value->keys[0], "scale"));
  clhost_output_free(rock);

  refuses = 1;
  clhost_error *error = clhost_run(host, NULL, NULL);
  CHECK(error && strstr(error->report, "the disk is full"));
  clhost_error_free(error);
  clhost_free(host);
  puts("done");
  return 0;
}
