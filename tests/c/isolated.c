// An isolated host from C. The arguments are the worker and its folder; the library must have no worker near it.
#include "live.h"
#include <stdatomic.h>

#define CHANGE(what, ...) (&(clhost_change){.size = sizeof(clhost_change), .kind = CLHOST_CHANGE_##what, __VA_ARGS__})
#define UPDATE(...)                                                                                                    \
  clhost_update(host, (const clhost_change *[]){__VA_ARGS__},                                                          \
                sizeof((const clhost_change *[]){__VA_ARGS__}) / sizeof(clhost_change *))
#define INTEGER(value) (&(clhost_value){.size = sizeof(clhost_value), .kind = CLHOST_INTEGER, .integer = value})
#define WILD "cl.source('kernel void wild(global int *p) { p[1L << 44] = 1; }').wild(1, cl.buffer('int', 1))"
#define ENDLESS "cl.source('kernel void spin(global volatile int *p) { while (!*p); }').spin(1, cl.buffer('int', 1))"

static const char *worker;
static atomic_int is_held;

static clhost_builder *isolated(const char *script, clhost_options options) {
  options.isolated = 1, options.worker = worker;
  return in_memory(script, options);
}

static void count_release(void *mem, void *count) {
  (void)mem;
  ++*(atomic_int *)count;
}

static clhost_array borrowed(int *number, atomic_int *releases) {
  clhost_array array = {.size = sizeof array, .element_type = "int", .rank = 1, .extents = {1}, .borrowed = 1};
  array.data = number, array.bytes = sizeof *number, array.release = count_release, array.user_data = releases;
  return array;
}

static void add_pid(const clhost_value *const *args, size_t count, clhost_reply *reply, void *user_data) {
  (void)user_data;
  CHECK(count == 1);
  clhost_reply_value(reply, INTEGER(args[0]->integer + getpid()));
}

static void hold(const clhost_value *const *args, size_t count, clhost_reply *reply, void *user_data) {
  (void)args, (void)count, (void)reply, (void)user_data;
  for (time_t deadline = time(NULL) + PATIENCE; is_held; usleep(1000))
    CHECK(time(NULL) < deadline);
}

static void read_asset(const char *name, clhost_reply *reply, void *source) {
  if (!strcmp(name, "asset.lua"))
    clhost_reply_bytes(reply, source, strlen(source));
}

static int64_t integer_output(const char *name) {
  clhost_output *output;
  OK(clhost_get_output(host, name, &output));
  CHECK(output);
  int64_t integer = output->value->integer;
  clhost_output_free(output);
  return integer;
}

static void callbacks(void) {
  clhost_builder *builder = isolated("cl.output('sum', require('tool').add_pid((require 'asset')))",
                                     (clhost_options){.read_asset = read_asset, .asset_user_data = "return 40"});
  OK(clhost_builder_function(builder, "tool", "add_pid", add_pid, NULL));
  host = built(builder);
  OK(clhost_run(host, NULL, NULL));
  CHECK(integer_output("sum") == 40 + getpid());
  OK(clhost_set_file(host, "main.lua", WILD, strlen(WILD)));
  FAILS(clhost_run(host, NULL, NULL), CRASHED, "kernel 'wild'");
  free_host();
}

static void updates(void) {
  host = built(isolated("local a, b = cl.param('a', 1, { max = 9 }), cl.param('b', 2)\n"
                        "local c = cl.input('c', { type = 'int' }):read()[1]\n"
                        "assert(a ~= 9, 'not nine')\n"
                        "if a == 3 then cl.output('early', true) end\n"
                        "cl.on_frame(function(frame)\n"
                        "  cl.output('index', frame.index) cl.output('sum', 100 * a + 10 * b + c) end)",
                        (clhost_options){0}));
  CHECK(state()->activity == CLHOST_ACTIVITY_STOPPED);
  int five = 5, six = 6;
  atomic_int first = 0, refused = 0, second = 0;
  clhost_array array = borrowed(&five, &first);
  OK(UPDATE(CHANGE(PARAM, .name = "a", .value = INTEGER(3)), CHANGE(PARAM_TEXT, .name = "b", .text = "4"),
            CHANGE(INPUT, .name = "c", .array = &array)));
  SETTLE();
  CHECK(integer_output("sum") == 345);
  const clhost_state *now = state();
  CHECK(now->activity == CLHOST_ACTIVITY_RUNNING && !now->error && !now->paused && !*now->detail && now->frame > 0);
  CHECK(now->param_count == 2 && !now->unused_param_count && !now->unused_input_count);
  CHECK(!strcmp(now->params[0]->name, "a") && now->params[0]->value->integer == 3 && !now->params[0]->text);
  CHECK(!strcmp(now->params[1]->text, "4") && !now->params[1]->value);

  // A refusal takes the whole update with it, and every array is given back.
  array = borrowed(&six, &refused);
  const clhost_change *input = CHANGE(INPUT, .name = "c", .array = &array), *unset = CHANGE(UNSET_PARAM, .name = "b");
  FAILS(UPDATE(unset, input, CHANGE(PARAM, .name = "a", .value = INTEGER(10))), USAGE, "above the most");
  FAILS(UPDATE(unset, &(clhost_change){.size = sizeof(clhost_change), .kind = 99}, input), USAGE, "99 is not the kind");
  FAILS(UPDATE(CHANGE(INPUT, .array = &array)), USAGE, "name is null");
  FAILS(clhost_update(NULL, &input, 1), USAGE, "the host is null");
  FAILS(clhost_update(host, NULL, 1), USAGE, "changes is null");
  SETTLE();
  CHECK(refused == 4 && integer_output("sum") == 345 && state()->param_count == 2);

  // An update that fails its trial is still wanted, and none of it is in use.
  array = borrowed(&six, &second);
  OK(UPDATE(input, CHANGE(PARAM, .name = "a", .value = INTEGER(9))));
  SETTLE();
  now = state();
  CHECK(now->error && strstr(now->error->report, "not nine") && integer_output("sum") == 345);
  CHECK(now->unused_param_count == 1 && !strcmp(now->unused_params[0], "a"));
  CHECK(now->unused_input_count == 1 && !strcmp(now->unused_inputs[0], "c"));
  OK(UPDATE(unset, CHANGE(UNSET_PARAM, .name = "a")));
  SETTLE();
  CHECK(!state()->error && !state()->param_count && integer_output("sum") == 126);

  clhost_outputs *set;
  OK(clhost_get_outputs(host, &set));
  CHECK(set->output_count == 3 && set->frame == state()->frame);
  CHECK(!strcmp(set->outputs[0]->name, "early") && set->stale[0] && !set->stale[1] && !set->stale[2]);
  CHECK(set->outputs[1]->value->integer + 1 == (int64_t)set->frame);

  const char *other = "cl.output('sum', cl.param('d', 0))";
  OK(UPDATE(CHANGE(FILE, .name = "main.lua", .data = other, .bytes = strlen(other)),
            CHANGE(PARAM_TEXT, .name = "d", .text = "7")));
  SETTLE();
  CHECK(integer_output("sum") == 7);
  other = "cl.input('e')";
  OK(UPDATE(CHANGE(FILE, .name = "main.lua", .data = other, .bytes = strlen(other)),
            CHANGE(INPUT_FILE, .name = "e", .text = "absent.png")));
  SETTLE();
  CHECK(state()->error && strstr(state()->error->report, "absent.png"));
  OK(UPDATE(CHANGE(FILE, .name = "main.lua")));
  SETTLE();
  CHECK(state()->error && !strstr(state()->error->report, "absent.png"));

  FAILS(clhost_get_state(host, NULL), USAGE, "is null");
  FAILS(clhost_get_outputs(host, NULL), USAGE, "is null");
  FAILS(clhost_wait(host, -1, NULL), USAGE, "cannot be -1 seconds");
  OK(clhost_wait(host, 0, NULL));
  free_host();
  CHECK(first == 1 && second == 1 && set->outputs[2]->value->integer == 126);
  clhost_outputs_free(set);
}

static void notices(void) {
  clhost_builder *builder = isolated("cl.keep('big', function() return cl.buffer('int', 1000) end)\n"
                                     "cl.action('hold', function() require('tool').hold() end)\n"
                                     "cl.action('fail', function() error 'no' end)\n"
                                     "cl.action('log', function() os.execute 'echo aside >&2' end)\n"
                                     "cl.action('loop', function() while true do end end)\n"
                                     "cl.on_frame(function() end)",
                                     (clhost_options){.keep_limit = 100});
  OK(clhost_builder_function(builder, "tool", "hold", hold, NULL));
  host = built(builder);
  SETTLE();
  is_held = 1;
  OK(clhost_action(host, "hold"));
  UNTIL(state()->activity == CLHOST_ACTIVITY_BUSY);
  CHECK(!strcmp(state()->detail, "hold") && !is_done_within(0.05));
  is_held = 0;
  UNTIL(heard[CLHOST_NOTICE_ACTED].count == 1);
  CHECK(heard[CLHOST_NOTICE_ACTED].succeeded && !strcmp(heard[CLHOST_NOTICE_ACTED].text, "hold"));
  OK(clhost_action(host, "fail"));
  UNTIL(heard[CLHOST_NOTICE_ACTED].count == 2);
  CHECK(!heard[CLHOST_NOTICE_ACTED].succeeded);
  OK(clhost_action(host, "log"));
  UNTIL(!strcmp(heard[CLHOST_NOTICE_LOGGED].text, "aside") && heard[CLHOST_NOTICE_ACTED].count == 3);

  OK(clhost_action(host, "loop"));
  UNTIL(!strcmp(state()->detail, "loop"));
  OK(clhost_send(host, CLHOST_CANCEL));
  UNTIL(heard[CLHOST_NOTICE_CANCELLED].count == 1 && state()->activity == CLHOST_ACTIVITY_PAUSED);
  CHECK(state()->paused);

  // The kept state is over keep_limit, so the crash loses it.
  OK(clhost_set_file(host, "main.lua", WILD, strlen(WILD)));
  UNTIL(heard[CLHOST_NOTICE_CRASHED].count == 1);
  CHECK(heard[CLHOST_NOTICE_CRASHED].error_kind == CLHOST_ERROR_CRASHED);
  CHECK(strstr(heard[CLHOST_NOTICE_CRASHED].text, "with no kept state"));
  free_host();
}

static void freed_in_an_endless_kernel(void) {
  host = built(isolated("cl.input('c', { type = 'int' })\n" ENDLESS, (clhost_options){0}));
  int number = 1;
  atomic_int releases = 0;
  clhost_array array = borrowed(&number, &releases);
  OK(clhost_set_input(host, "c", &array));
  UNTIL(state()->activity == CLHOST_ACTIVITY_TRYING);
  UNTIL(heard[CLHOST_NOTICE_STALLED].count && state()->activity == CLHOST_ACTIVITY_STALLED);
  CHECK(heard[CLHOST_NOTICE_STALLED].seconds > 0 && last_state->stall_seconds > 0);
  CHECK(strstr(last_state->detail, "kernel 'spin'"));
  free_host();
  CHECK(releases == 1);
}

static void refusals(void) {
  FAILS(clhost_build(in_memory("", (clhost_options){.isolated = 1, .worker = "absent"}), &host), USAGE,
        "there is no worker absent");
  FAILS(clhost_build(isolated("", (clhost_options){.outputs_on_device = 1}), &host), USAGE, "outputs on the device");
  // The context is refused before it is used, so any address will do.
  clhost_options options = {.size = sizeof options, .script = "main.lua", .isolated = 1};
  options.context = options.device_id = &options;
  clhost_builder *builder;
  FAILS(clhost_builder_new(&options, &builder), USAGE, "cannot have a shared context");
}

static void found_on_path(const char *folder) {
  CHECK(!setenv("PATH", "/absent", 1));
  FAILS(clhost_build(in_memory("", (clhost_options){.isolated = 1}), &host), USAGE, "or on PATH");
  CHECK(!setenv("PATH", folder, 1));
  host = built(in_memory("cl.output('found', 1)", (clhost_options){.isolated = 1}));
  OK(clhost_run(host, NULL, NULL));
  CHECK(integer_output("found") == 1);
  free_host();
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  worker = argument(argv, 1);
  refusals();
  callbacks();
  updates();
  notices();
  freed_in_an_endless_kernel();
  found_on_path(argument(argv, 2));
  puts("done");
  return 0;
}
