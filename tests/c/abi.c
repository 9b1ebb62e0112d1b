// The C ABI, used and misused. It prints only "done", and so shows that the library prints nothing.
#include "check.h"

#include <math.h>
#include <signal.h>
#include <unistd.h>

// A tool's own Lua, which the library's must neither clash with nor call.
void *lua_newstate(void) { abort(); }
void lua_settop(void) { abort(); }

typedef struct {
  clhost_host *host;
  char printed[512], file[64];
  uint32_t seen, line, kind;
  double progress;
} ears;

static void hear(const clhost_notice *notice, void *user_data) {
  ears *heard = user_data;
  heard->seen |= 1u << notice->kind;
  if (notice->kind == CLHOST_NOTICE_PRINTED) {
    strcat(heard->printed, notice->text);
  }
  if (notice->kind == CLHOST_NOTICE_PROGRESS && !strcmp(notice->text, "baking")) {
    heard->progress = notice->done / notice->total;
  }
  if (notice->error) {
    snprintf(heard->file, sizeof heard->file, "%s", notice->error->file ? notice->error->file : "");
    heard->line = notice->error->line;
    heard->kind = notice->error->kind;
  }
  if (!strcmp(notice->text, "looping\n")) {
    clhost_status status = {.size = sizeof status};
    FAILS(clhost_get_status(heard->host, &status), USAGE, "is in clhost_run");
    FAILS(clhost_run(heard->host, NULL, NULL), USAGE, "already in clhost_run");
    OK(clhost_send(heard->host, CLHOST_CANCEL));
  }
}

static ears tick_until(clhost_host *host, uint32_t kind) {
  ears heard = {.host = host};
  for (int tries = 0; !(heard.seen & 1u << kind); tries++) {
    CHECK(tries < 90000);
    OK(clhost_tick(host, 0.01, hear, &heard));
    usleep(1000);
  }
  return heard;
}

static void count_release(void *mem, void *count) {
  (void)mem;
  ++*(int *)count;
}

static void nulls(void) {
  clhost_builder *builder = (clhost_builder *)1;
  clhost_host *host = (clhost_host *)1;
  clhost_output *output;
  clhost_schema *schema;
  clhost_status status = {.size = sizeof status};
  clhost_value nil = {.size = sizeof nil};
  clhost_mouse mouse = {.size = sizeof mouse};
  clhost_error *errors[] = {
      clhost_builder_new(NULL, &builder),
      clhost_builder_new(&(clhost_options){.size = sizeof(clhost_options)}, &builder),
      clhost_builder_new(NULL, NULL),
      clhost_builder_file(NULL, "a", "", 0),
      clhost_builder_module(NULL, "a", ""),
      clhost_builder_function(NULL, "a", "b", NULL, NULL),
      clhost_builder_native(NULL, NULL, NULL, NULL),
      clhost_builder_destructor(NULL, "a", count_release),
      clhost_build(NULL, &host),
      clhost_build(in_memory("", (clhost_options){0}), NULL),
      clhost_run(NULL, NULL, NULL),
      clhost_describe(NULL),
      clhost_tick(NULL, 0, NULL, NULL),
      clhost_send(NULL, CLHOST_PAUSE),
      clhost_set_param(NULL, "a", &nil),
      clhost_set_param(NULL, "a", NULL),
      clhost_set_param_number(NULL, NULL, 0),
      clhost_set_param_text(NULL, "a", NULL),
      clhost_unset_param(NULL, "a"),
      clhost_set_input(NULL, "a", NULL),
      clhost_set_input_file(NULL, "a", NULL),
      clhost_set_file(NULL, "a", NULL, 1),
      clhost_action(NULL, "a"),
      clhost_set_mouse(NULL, &mouse),
      clhost_set_keys(NULL, NULL, 1),
      clhost_get_schema(NULL, &schema),
      clhost_get_output(NULL, "a", &output),
      clhost_get_output(NULL, "a", NULL),
      clhost_get_status(NULL, &status),
      clhost_get_status(NULL, NULL),
  };
  for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
    FAILS(errors[i], USAGE, " is null");
  }
  CHECK(!builder && !host && !schema && !output);
  clhost_builder_free(NULL), clhost_free(NULL), clhost_error_free(NULL), clhost_schema_free(NULL);
  clhost_output_free(NULL), clhost_reply_value(NULL, NULL), clhost_reply_bytes(NULL, NULL, 1);
  clhost_reply_error(NULL, NULL);
}

static void structs_of_other_ages(void) {
  clhost_builder *builder;
  struct {
    clhost_options known;
    size_t added;
  } newer = {{.size = sizeof newer, .script = "absent.lua"}, 0};
  clhost_host *host;
  OK(clhost_builder_new(&newer.known, &builder));
  FAILS(clhost_build(builder, &host), USAGE, "there is no script absent.lua");
  newer.added = 1;
  FAILS(clhost_builder_new(&newer.known, &builder), USAGE, "this version of the library does not have");
  // What lies past an older struct's end is not read.
  clhost_options older = {
      .size = offsetof(clhost_options, args), .script = "a.lua", .arg_count = 7, .poll_seconds = -1};
  OK(clhost_builder_new(&older, &builder));
  clhost_builder_free(builder);
  older.size = 0;
  FAILS(clhost_builder_new(&older, &builder), USAGE, "set size to its sizeof");

  host = built(in_memory("", (clhost_options){0}));
  clhost_status status = {.size = offsetof(clhost_status, paused), .frame = 9, .paused = 9};
  OK(clhost_get_status(host, &status));
  CHECK(status.frame == 0 && status.paused == 9);
  clhost_free(host);
}

static void scale(const clhost_value *const *args, size_t count, clhost_reply *reply, void *factor) {
  if (count != 2 || !args[0]->array || !args[0]->array->writable) {
    clhost_reply_error(reply, "expected a buffer to change");
    return;
  }
  const clhost_array *array = args[0]->array;
  CHECK(args[1]->kind == CLHOST_MAP && !strcmp(args[1]->keys[0], "add") && !strcmp(array->element_type, "int"));
  for (size_t i = 0; i < array->extents[0]; i++) {
    ((int *)array->data)[i] = ((int *)array->data)[i] * *(int *)factor + (int)args[1]->items[0]->integer;
  }
  clhost_reply_value(reply, args[1]);
}

static void read_asset(const char *name, clhost_reply *reply, void *user_data) {
  if (!strcmp(name, "stored.lua")) {
    clhost_reply_bytes(reply, user_data, strlen(user_data));
  } else if (!strcmp(name, "locked.lua")) {
    clhost_reply_error(reply, "it is checked out");
  }
}

static void a_run(void) {
  const char *args[] = {"caf\xc3\xa9"};
  clhost_builder *builder = in_memory(
      "local data = cl.input('data', { type = 'int' }):clone()\n"
      "local tint = cl.param('tint', { 0, 0, 0 }, { type = 'color' })\n"
      "local count = cl.param('count', 1, { min = 0, help = 'How many' })\n"
      "local mode = cl.param('mode', 'a', { choices = { 'a', 'loop', 'exit', 'fail', 'locked' } })\n"
      "if mode == 'loop' then print 'looping' while true do end end\n"
      "if mode == 'exit' then os.exit(3) end\n"
      "if mode == 'fail' then cl.native 'scale'(cl.const(data), {}):wait() end\n"
      "if mode == 'locked' then require 'locked' end\n"
      "print(cl.native 'scale'(data, { add = 1 }):result().add, require 'stored', require 'tool.name', ...)\n"
      "require('tool').scale(data, { add = count })\n"
      "io.write 'quiet' io.stderr:write '!'\n"
      "cl.buffer('int', 1):on_release(cl.destructor 'count', cl.param('counter', 0))\n"
      "cl.action('bake', function() cl.progress(1, 1, 'baking') end)\n"
      "cl.output('data', data) cl.output('plain', { tint = tint, text = 'a\\0b' })",
      (clhost_options){.args = args, .arg_count = 1, .read_asset = read_asset, .asset_user_data = "return 'asset'"});
  int factor = 10, released = 0, destroyed = 0, data[] = {1, 2};
  OK(clhost_builder_native(builder, "scale", scale, &factor));
  OK(clhost_builder_function(builder, "tool", "scale", scale, &factor));
  OK(clhost_builder_module(builder, "tool.name", "return 'module'"));
  OK(clhost_builder_destructor(builder, "count", count_release));
  FAILS(clhost_builder_module(builder, "caf\xe9", ""), USAGE, "not UTF-8");
  ears heard = {.host = built(builder)};
  clhost_host *host = heard.host;

  clhost_array array = {.size = sizeof array, .element_type = "int", .rank = 1, .extents = {3}, .data = data};
  array.bytes = sizeof data, array.release = count_release, array.user_data = &released;
  FAILS(clhost_set_input(host, "data", &array), USAGE, "3 of int is not 8 bytes");
  array.extents[0] = 2, array.element_type = "itn";
  FAILS(clhost_set_input(host, "data", &array), USAGE, "did you mean 'int'");
  array.element_type = "int", array.rank = 4;
  FAILS(clhost_set_input(host, "data", &array), USAGE, "rank is 1, 2 or 3");
  array.rank = 1;
  OK(clhost_set_input(host, "data", &array));
  CHECK(released == 4);

  clhost_value address = {.size = sizeof address, .kind = CLHOST_INTEGER, .integer = (intptr_t)&destroyed};
  OK(clhost_set_param(host, "counter", &address));
  OK(clhost_set_param_text(host, "tint", "#ff0000"));
  OK(clhost_set_param_number(host, "count", 5));
  OK(clhost_action(host, "bake"));
  OK(clhost_run(host, hear, &heard));
  CHECK(!strcmp(heard.printed, "1\tasset\tmodule\tcaf\xc3\xa9\nquiet!") && heard.progress == 1 && destroyed == 1);

  clhost_schema *schema;
  OK(clhost_get_schema(host, &schema));
  const clhost_param *count = schema->params[1];
  CHECK(schema->param_count == 4 && !strcmp(count->kind, "integer") && !strcmp(count->help, "How many"));
  CHECK(count->value->integer == 5 && count->default_value->number == 1 && count->minimum == 0 &&
        isinf(count->maximum));
  CHECK(!strcmp(schema->params[2]->choices->items[1]->text, "loop") && !strcmp(schema->actions[0], "bake"));
  CHECK(schema->inputs[0]->required && !strcmp(schema->inputs[0]->element_type, "int") && !schema->has_frames);
  clhost_schema_free(schema);
  FAILS(clhost_set_param_number(host, "count", 1.5), USAGE, "expected a whole number");
  FAILS(clhost_set_param_number(host, "cuont", 1), USAGE, "did you mean 'count'");
  clhost_value ring = {.size = sizeof ring, .kind = CLHOST_LIST, .length = 1};
  ring.items = (const clhost_value *[]){&ring};
  FAILS(clhost_set_param(host, "tint", &ring), USAGE, "nested more than");
  FAILS(clhost_send(host, 99), USAGE, "99 is not a command");
  FAILS(clhost_tick(host, NAN, NULL, NULL), USAGE, "cannot be NaN seconds");

  OK(clhost_set_param_text(host, "mode", "loop"));
  FAILS(clhost_run(host, hear, &heard), CANCELLED, "cancelled");
  clhost_output *numbers, *plain, *absent;
  OK(clhost_get_output(host, "data", &numbers));
  OK(clhost_get_output(host, "plain", &plain));
  OK(clhost_get_output(host, "absent", &absent));
  OK(clhost_set_param_text(host, "mode", "locked"));
  FAILS(clhost_run(host, NULL, NULL), FAILED, "it is checked out");
  OK(clhost_set_param_text(host, "mode", "exit"));
  clhost_error *error = clhost_run(host, NULL, NULL);
  CHECK(error->kind == CLHOST_ERROR_EXIT && error->code == 3);
  clhost_error_free(error);
  OK(clhost_set_param_text(host, "mode", "fail"));
  error = clhost_run(host, NULL, NULL);
  clhost_free(host);

  // All of these outlive their host.
  CHECK(!strcmp(error->cause->message, "expected a buffer to change") && !strcmp(error->file, "main.lua"));
  CHECK(error->line == 7 && !absent && numbers->version > 0 && numbers->value->array->extents[1] == 1);
  CHECK(!memcmp(numbers->value->array->data, (int[]){115, 215}, 8));
  CHECK(plain->value->items[0]->length == 3 && plain->value->items[1]->items[0]->number == 1);
  clhost_error_free(error);
  clhost_output_free(numbers);
  clhost_output_free(plain);
}

static void edit(clhost_host *host, const char *script) {
  OK(clhost_set_file(host, "main.lua", script, strlen(script)));
}

static void ticks_and_limits(void) {
  const char *good = "cl.on_frame(function(f) if f.keys.w then print(f.mouse.x, f.mouse.left, f.dt) cl.stop() end end)";
  clhost_options options = {
      .restrict_to = ".", .time_limit_seconds = 2, .lua_memory_limit = 1 << 22, .device_memory_limit = 1 << 20};
  clhost_host *host = built(in_memory(good, options));
  tick_until(host, CLHOST_NOTICE_LOADED);
  const char *faults[] = {"\nio.open 'x'", "\nwhile true do end", "\ncl.buffer('int', 1 << 20)",
                          "x = ('x'):rep(1 << 23)"};
  for (int i = 0; i < 4; i++) {
    edit(host, faults[i]);
    ears heard = tick_until(host, CLHOST_NOTICE_FAILED);
    CHECK(heard.kind == CLHOST_ERROR_LIMIT && (i == 3 || (heard.line == 2 && !strcmp(heard.file, "main.lua"))));
  }
  OK(clhost_send(host, CLHOST_PAUSE));
  tick_until(host, CLHOST_NOTICE_PAUSED);
  clhost_status status = {.size = sizeof status};
  OK(clhost_get_status(host, &status));
  CHECK(status.paused && !status.halted && status.frame > 0);
  OK(clhost_set_mouse(host, &(clhost_mouse){.size = sizeof(clhost_mouse), .position = {7, 8}, .left = 1}));
  OK(clhost_set_keys(host, (const char *[]){"w"}, 1));
  OK(clhost_send(host, CLHOST_RESUME));
  CHECK(!strncmp(tick_until(host, CLHOST_NOTICE_PRINTED).printed, "7.0\ttrue\t0.", 11));
  edit(host, "cl.on_frame(function(f) if seen then error 'late' end seen = true end)");
  CHECK(tick_until(host, CLHOST_NOTICE_HALTED).kind == CLHOST_ERROR_FAILED);
  FAILS(clhost_run(host, NULL, NULL), USAGE, "the host is live");
  clhost_free(host);
}

int main(void) {
  // Drivers install signal handlers of their own as they start, so one host runs before the comparison.
  clhost_host *first =
      built(in_memory("cl.source('kernel void k(global int *x) {}').k(1, cl.buffer('int', 1))", (clhost_options){0}));
  OK(clhost_run(first, NULL, NULL));
  for (int number = 1; number < 32; number++) {
    signal(number, SIG_DFL);
  }
  char before[4096], after[4096];
  CHECK(getcwd(before, sizeof before) && clhost_version()[1] == '.');

  nulls();
  structs_of_other_ages();
  a_run();
  ticks_and_limits();

  for (int number = 1; number < 32; number++) {
    void (*handler)(int) = signal(number, SIG_DFL);
    CHECK(handler == SIG_DFL || handler == SIG_ERR);
  }
  CHECK(getcwd(after, sizeof after) && !strcmp(before, after));
  clhost_free(first);
  puts("done");
}
