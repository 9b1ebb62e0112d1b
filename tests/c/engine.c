// What an engine needs: its own layouts, borrowed memory, and the facts for a panel. It prints the default device.
#include "check.h"

#define COUNT(list) (sizeof(list) / sizeof *(list))
#define FIELD(owner, member, type)                                                                                     \
  &(clhost_field) { sizeof(clhost_field), #member, type, offsetof(owner, member) }

static void count_release(void *mem, void *count) {
  (void)mem;
  ++*(int *)count;
}

static clhost_host *host_of(const char *script) { return built(in_memory(script, (clhost_options){0})); }

static clhost_output *run_for(clhost_host *host, const char *name) {
  clhost_output *output;
  OK(clhost_run(host, NULL, NULL));
  OK(clhost_get_output(host, name, &output));
  CHECK(output);
  return output;
}

typedef struct {
  float uv[2], position[3];
  short id;
} vertex;

static void vertices(void) {
  clhost_host *host =
      host_of("local program = cl.source [[ typedef struct { int id; float3 position; } Point;\n"
              "  kernel void add(global const Point *a, global const float3 *b, global Point *sum) {\n"
              "    int i = get_global_id(0); sum[i].id = -a[i].id; sum[i].position = a[i].position + b[i]; } ]]\n"
              "local points = cl.input('points', { type = cl.type(program, 'Point') })\n"
              "local sum = points:clone()\n"
              "program.add(points, points, cl.input('steps', { type = 'float3' }), sum)\n"
              "cl.output('sum', sum)");
  vertex mesh[] = {{{0.5f, 0.5f}, {1, 2, 3}, 7}, {{0.25f, 0.25f}, {4, 5, 6}, 8}};
  const clhost_field *fields[] = {FIELD(vertex, position, "float3"), FIELD(vertex, id, "short")};
  clhost_array points = {.size = sizeof points, .rank = 1, .extents = {2}, .data = mesh, .bytes = sizeof mesh};
  points.fields = fields, points.field_count = COUNT(fields);
  FAILS(clhost_set_input(host, "points", &points), USAGE, "needs element_size");
  points.element_size = sizeof(vertex);
  OK(clhost_set_input(host, "points", &points));
  float steps[] = {10, 20, 30, 40, 50, 60};
  clhost_array packed = {.size = sizeof packed, .element_type = "float3", .rank = 1, .extents = {2}};
  packed.data = steps, packed.bytes = sizeof steps;
  FAILS(clhost_set_input(host, "steps", &packed), USAGE, "set stride to 12");
  packed.stride = 13;
  FAILS(clhost_set_input(host, "steps", &packed), USAGE, "needs 25 bytes, and the memory has 24");
  packed.stride = 12;
  OK(clhost_set_input(host, "steps", &packed));
  memset(steps, 0, sizeof steps);

  clhost_output *sum = run_for(host, "sum");
  clhost_schema *schema;
  OK(clhost_get_schema(host, &schema));
  CHECK(schema->inputs[0]->field_count == 2 && !strcmp(schema->inputs[0]->fields[0]->name, "id"));
  CHECK(schema->inputs[1]->field_count == 0);
  clhost_schema_free(schema);
  clhost_free(host);

  CHECK(sum->field_count == 2 && sum->fields[1]->offset == 16 && !strcmp(sum->fields[1]->element_type, "float3"));
  CHECK(!sum->range && !sum->view);
  OK(clhost_copy_output(sum, "position", &packed));
  CHECK(!memcmp(steps, (float[]){11, 22, 33, 44, 55, 66}, sizeof steps));
  OK(clhost_copy_output(sum, NULL, &points));
  CHECK(mesh[0].id == -7 && mesh[1].id == -8 && mesh[1].position[2] == 66 && mesh[1].uv[0] == 0.25f);
  FAILS(clhost_copy_output(sum, "positon", &packed), USAGE, "did you mean 'position'");
  FAILS(clhost_copy_output(sum, "id", &packed), USAGE, "int does not convert to float3");
  packed.extents[0] = 3;
  FAILS(clhost_copy_output(sum, "position", &packed), USAGE, "its shape is 2, not 3");
  packed.rank = 0, packed.bytes--;
  FAILS(clhost_copy_output(sum, "position", &packed), USAGE, "the memory has 23");
  packed.data = NULL;
  FAILS(clhost_copy_output(sum, "position", &packed), USAGE, "data is null");
  FAILS(clhost_copy_output(sum, NULL, NULL), USAGE, "is null");
  FAILS(clhost_copy_output(NULL, NULL, &packed), USAGE, "is null");
  clhost_output_free(sum);
}

static void borrowed_rows(void) {
  clhost_host *host =
      host_of("cl.output('ids', cl.input('ids', { type = 'uchar' }), { range = { 0, 9 }, view = 'heat' })");
  // Bottom row first, and one unused element after it.
  uint16_t rows[] = {2, 200, 9999, 0, 1};
  int released = 0;
  clhost_array ids = {.size = sizeof ids, .element_type = "ushort", .rank = 2, .extents = {2, 2}, .row_pitch = -6};
  ids.data = rows, ids.bytes = sizeof rows, ids.borrowed = 1, ids.release = count_release, ids.user_data = &released;
  FAILS(clhost_set_input(host, "ids", &ids), USAGE, "give an offset of at least 6");
  ids.offset = 6, ids.meaning = 3;
  FAILS(clhost_set_input(host, "ids", &ids), USAGE, "3 is not a meaning");
  ids.meaning = CLHOST_AS_PIXELS;
  FAILS(clhost_set_input(host, NULL, &ids), USAGE, "is null");
  FAILS(clhost_set_input(NULL, "ids", &ids), USAGE, "is null");
  CHECK(released == 4);
  OK(clhost_set_input(host, "ids", &ids));
  clhost_output *scaled = run_for(host, "ids");
  CHECK(released == 4 && !memcmp(scaled->value->array->data, (uint8_t[]){0, 0, 0, 1}, 4));
  ids.meaning = CLHOST_AS_NUMBERS;
  OK(clhost_set_input(host, "ids", &ids));
  clhost_output *kept = run_for(host, "ids");
  CHECK(released == 5 && kept->range[0] == 0 && kept->range[1] == 9 && !strcmp(kept->view, "heat"));

  uint8_t texture[] = {7, 7, 7, 7, 7, 7, 7, 7};
  clhost_array to = {.size = sizeof to, .element_type = "uchar", .data = texture, .bytes = sizeof texture};
  to.offset = 4, to.row_pitch = -4;
  OK(clhost_copy_output(kept, NULL, &to));
  CHECK(!memcmp(texture, (uint8_t[]){2, 200, 7, 7, 0, 1, 7, 7}, sizeof texture));

  // The host's array fits the struct of a tool that knows nothing of strides, which may give it back.
  CHECK(kept->value->array->size == offsetof(clhost_array, offset));
  OK(clhost_set_input(host, "other", kept->value->array));
  OK(clhost_tick(host, 0, NULL, NULL));
  FAILS(clhost_describe(host), USAGE, "send it a reload");
  clhost_free(host);
  CHECK(released == 6);
  clhost_output_free(scaled);
  clhost_output_free(kept);
}

static void note_warning(const clhost_notice *notice, void *line) {
  if (notice->kind == CLHOST_NOTICE_DIAGNOSTICS && notice->diagnostics[0]->severity == CLHOST_SEVERITY_WARNING) {
    *(uint32_t *)line = notice->diagnostics[0]->line;
  }
}

static void diagnostics(void) {
  clhost_host *host = host_of("cl.output('has_log', #cl.info(cl.program 'a.cl').log > 0)");
  const char *source = "kernel void k(global int *p) {\n  p[0] = absent;\n  p[10] = missing;\n}";
  OK(clhost_set_file(host, "a.cl", source, strlen(source)));
  clhost_error *error = clhost_run(host, NULL, NULL);
  CHECK(error && error->diagnostic_count == 2);
  for (uint32_t i = 0; i < 2; i++) {
    const clhost_diagnostic *one = error->diagnostics[i];
    CHECK(one->severity == CLHOST_SEVERITY_ERROR && !strcmp(one->file, "a.cl") && one->line == 2 + i);
    CHECK(one->column == 10 + i && strstr(one->message, i ? "missing" : "absent"));
  }
  clhost_error_free(error);

  // PoCL repeats the log of any source that is the same once preprocessed, so no other test has this kernel.
  source = "kernel void warned_of_in_c(global int *p) {}\n\n#warning unfinished\n";
  OK(clhost_set_file(host, "a.cl", source, strlen(source)));
  uint32_t line = 0;
  OK(clhost_run(host, note_warning, &line));
  clhost_output *has_log;
  OK(clhost_get_output(host, "has_log", &has_log));
  CHECK(line == (has_log->value->integer ? 3 : 0));
  FAILS(clhost_copy_output(has_log, NULL, &(clhost_array){.size = sizeof(clhost_array)}), USAGE, "not an array");
  clhost_output_free(has_log);
  clhost_free(host);
}

#if CLHOST_VERSION < 1000
#error the preprocessor cannot read the version
#endif

int main(void) {
  char version[40];
  snprintf(version, sizeof version, "%d.%d.%d", CLHOST_VERSION_MAJOR, CLHOST_VERSION_MINOR, CLHOST_VERSION_PATCH);
  CHECK(!strcmp(version, clhost_version()) && clhost_version_number() == CLHOST_VERSION);

  clhost_devices *list;
  FAILS(clhost_get_devices(NULL), USAGE, "is null");
  OK(clhost_get_devices(&list));
  for (size_t i = 0; i < list->device_count; i++) {
    const clhost_device *device = list->devices[i];
    if (device->is_default) {
      printf("%s, %s, %s, %u\n", device->name, device->platform, device->kind, (unsigned)device->compute_units);
    }
  }
  clhost_devices_free(list);
  clhost_devices_free(NULL);

  vertices();
  borrowed_rows();
  diagnostics();
}
