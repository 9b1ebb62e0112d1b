// An isolated, watching host lives through random saves, and keeps its promises after each.
// The arguments are the worker, the number of saves and, if wanted, a seed. Each step is named on stderr.
#include "live.h"
#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

enum { GOOD, TYPO, WILD, OVERRUN, ENDLESS_KERNEL, ENDLESS_LUA, EXIT, KILL, KINDS };
enum { PARAMS = 2, DEFAULT = 1 };
// A host gives up on a version whose worker has been killed more often than this.
enum { MOST_KILLS = 3 };

static const char *const kind_names[] = {"good",           "typo",        "wild write", "overrun",
                                         "endless kernel", "endless Lua", "os.exit",    "kill"};
static const char *const faults[KINDS] = {
    [WILD] = "program.wild(1, kept.cell) kept.cell:read()",
    [OVERRUN] = "program.overrun(1, kept.cell) kept.cell:read()",
    [ENDLESS_KERNEL] = "program.endless(1, kept.cell) kept.cell:read()",
    [ENDLESS_LUA] = "while true do end",
    [EXIT] = "os.exit(3)",
};
static const char *const param_names[PARAMS] = {"a", "b"};

// What the host should have. A param of 0 is unset.
static int wanted[PARAMS], passed[PARAMS], good_version, on_disk, kills;
// Whether the last save has been left on trial, for the next one to end.
static int is_left_hanging;

// What the script has reported, on a thread of the host's.
static atomic_int faulty_version, faults_reached, frames;
// The frames that had run by the last save, and whether the next frame may go back that far.
static atomic_int frames_at_save, may_go_back;

// A trial during a pause only rehearses its first frame, which runs again on resuming.
static atomic_int is_paused;

static uint64_t seed = 1;
static int below(int limit) {
  seed = seed * 6364136223846793005u + 1442695040888963407u;
  return (int)(seed >> 33) % limit;
}

// Called just before a bad version's fault.
static void on_fault(const clhost_value *const *args, size_t count, clhost_reply *reply, void *user_data) {
  (void)reply, (void)user_data;
  CHECK(count == 1);
  faulty_version = (int)args[0]->integer;
  faults_reached++;
}

// Called at the end of every frame, so that not one can be lost or repeated unseen.
static void on_frame(const clhost_value *const *args, size_t count, clhost_reply *reply, void *user_data) {
  (void)reply, (void)user_data;
  CHECK(count == 3);
  int index = (int)args[0]->integer, in_table = (int)args[1]->integer, in_buffer = (int)args[2]->integer;
  int least = atomic_exchange(&may_go_back, 0) ? frames_at_save : frames;
  if (in_table != index + 1 || in_buffer != index + 1 || index < least || index > frames) {
    fprintf(stderr, "frame %d counts %d and %d; expected frame %d to %d\n", index, in_table, in_buffer, least, frames);
    _Exit(1);
  }
  if (!is_paused)
    frames = index + 1;
}

// A bad version spoils the kept state before its fault, which is at its top level or in its first frame.
static void save(int version, int kind) {
  char fault[256] = "";
  if (kind == TYPO)
    snprintf(fault, sizeof fault, below(2) ? "typo_%d_()" : "typo typo_%d_", version);
  else if (kind != GOOD)
    snprintf(fault, sizeof fault, "tool.fault(%d) %s", version, faults[kind]);
  const char *spoil = kind == GOOD ? "" : "kept.count = -5 kept.cell:fill(-5)";
  int is_in_frame = below(2);
  FILE *file = fopen("saving", "w");
  CHECK(file);
  fprintf(file,
          "local tool, a, b = require 'tool', cl.param('a', 1), cl.param('b', 1)\n"
          "local program = cl.source [[\n"
          "  kernel void count(global int *p) { ++*p; }\n"
          "  kernel void wild(global int *p) { p[1L << 44] = 1; }\n"
          "  kernel void overrun(global volatile int *p) { for (long i = 0; i < 1L << 40; i++) p[i] = -5; }\n"
          "  kernel void endless(global volatile int *p) { while (*p); } ]]\n"
          "local kept = cl.keep('kept', function() return { count = 0, cell = cl.buffer('int', 1) } end)\n"
          "local function fault() %s %s end\n"
          "%s\n"
          "cl.on_frame(function(frame)\n"
          "  kept.count = kept.count + 1\n"
          "  program.count(1, kept.cell)\n"
          "  %s\n"
          "  tool.frame(frame.index, kept.count, kept.cell:read()[1])\n"
          "  cl.output('cell', kept.cell)\n"
          "  cl.output('facts', { %d, kept.count, a, b })\n"
          "end)\n",
          spoil, fault, is_in_frame ? "" : "fault()", is_in_frame ? "fault()" : "", version);
  frames_at_save = frames;
  on_disk = kind;
  CHECK(!fclose(file) && !rename("saving", "main.lua"));
}

static size_t descriptors(void) {
  glob_t found;
  CHECK(!glob("/proc/self/fd/*", 0, NULL, &found));
  size_t count = found.gl_pathc;
  globfree(&found);
  return count;
}

// This process's only child, or 0.
static pid_t child(void) {
  glob_t found;
  CHECK(!glob("/proc/self/task/*/children", 0, NULL, &found));
  int only = 0;
  for (size_t i = 0; i < found.gl_pathc; i++) {
    FILE *file = fopen(found.gl_pathv[i], "r");
    if (!file)
      continue;
    for (int pid; fscanf(file, "%d", &pid) == 1; only = pid)
      CHECK(!only || only == pid);
    fclose(file);
  }
  globfree(&found);
  return only;
}

static int is_endless(int kind) { return kind == ENDLESS_KERNEL || kind == ENDLESS_LUA; }

static int has_error(uint32_t kind, const char *part) {
  const clhost_error *error = state()->error;
  return error && error->kind == kind && strstr(error->report, part);
}

static int64_t published_version(void) {
  clhost_output *facts;
  OK(clhost_get_output(host, "facts", &facts));
  int64_t version = facts ? facts->value->items[0]->integer : -1;
  clhost_output_free(facts);
  return version;
}

static void check_wanted(void) {
  const clhost_state *now = state();
  size_t at = 0;
  for (int i = 0; i < PARAMS; i++) {
    if (!wanted[i])
      continue;
    CHECK(at < now->param_count);
    const clhost_setting *setting = now->params[at++];
    CHECK(!strcmp(setting->name, param_names[i]));
    CHECK((setting->value ? (int)setting->value->number : atoi(setting->text)) == wanted[i]);
  }
  CHECK(at == now->param_count);
}

// The last good version runs on, with the params that last passed.
static void check_running(void) {
  SETTLE();
  int before = frames;
  SETTLE();
  CHECK(frames == before + 1 && !may_go_back);
  clhost_outputs *set;
  OK(clhost_get_outputs(host, &set));
  CHECK(set->output_count == 2 && !set->stale[0] && !set->stale[1] && set->frame == (uint64_t)frames);
  const clhost_value *const *facts = set->outputs[1]->value->items;
  CHECK(*(const int *)set->outputs[0]->value->array->data == frames && facts[1]->integer == frames);
  CHECK(facts[0]->integer == good_version);
  size_t unused = 0;
  for (int i = 0; i < PARAMS; i++) {
    CHECK(facts[2 + i]->integer == (passed[i] ? passed[i] : DEFAULT));
    unused += passed[i] != wanted[i];
  }
  clhost_outputs_free(set);
  CHECK(state()->activity == CLHOST_ACTIVITY_RUNNING && last_state->unused_param_count == unused);
  check_wanted();
}

// A new value tries the script on disk again, whatever that is.
static void change_a_param(void) {
  static int last_value = DEFAULT;
  int which = below(PARAMS), how = below(3), reached = faults_reached;
  int unsets = how == 0 && !is_endless(on_disk);
  wanted[which] = unsets ? 0 : ++last_value;
  fprintf(stderr, "  %s = %d\n", param_names[which], wanted[which]);
  char text[16];
  snprintf(text, sizeof text, "%d", wanted[which]);
  OK(unsets     ? clhost_unset_param(host, param_names[which])
     : how == 1 ? clhost_set_param_text(host, param_names[which], text)
                : clhost_set_param_number(host, param_names[which], wanted[which]));
  if (is_endless(on_disk)) {
    UNTIL(faults_reached > reached);
    is_left_hanging = 1;
    check_wanted();
    return;
  }
  if (on_disk == GOOD)
    memcpy(passed, wanted, sizeof passed);
  check_running();
  CHECK(!state()->error == (on_disk == GOOD));
}

static void kill_worker(void) {
  int crashes = heard[CLHOST_NOTICE_CRASHED].count;
  pid_t worker = child();
  may_go_back = 1;
  kills++;
  CHECK(worker > 0 && !kill(worker, SIGKILL));
  UNTIL(heard[CLHOST_NOTICE_CRASHED].count > crashes);
  check_running();
  CHECK(on_disk == GOOD ? has_error(CLHOST_ERROR_CRASHED, "SIGKILL") : state()->error != NULL);
}

static void end_endless_trial(int kind) {
  int how = below(kind == ENDLESS_KERNEL ? 3 : 2), cancels = heard[CLHOST_NOTICE_CANCELLED].count;
  fprintf(stderr, "  ended by %s\n", how == 0 ? "the next save" : how == 1 ? "a cancel" : "the hang timeout");
  if (how == 0) {
    is_left_hanging = 1;
    check_wanted();
  } else if (how == 1) {
    is_paused = 1;
    OK(clhost_send(host, CLHOST_CANCEL));
    memcpy(wanted, passed, sizeof wanted);
    UNTIL(heard[CLHOST_NOTICE_CANCELLED].count > cancels);
    CHECK(is_done_within(PATIENCE) && state()->paused);
    is_paused = 0;
    OK(clhost_send(host, CLHOST_RESUME));
    check_running();
  } else {
    check_running();
    CHECK(has_error(CLHOST_ERROR_CRASHED, "kernel 'endless'"));
  }
}

static void save_and_check(int version, int kind) {
  char typo[32];
  snprintf(typo, sizeof typo, "typo_%d_", version);
  save(version, kind);
  is_left_hanging = 0;
  if (kind == GOOD) {
    UNTIL(published_version() == version);
    good_version = version, kills = 0;
    memcpy(passed, wanted, sizeof passed);
    check_running();
    CHECK(!state()->error);
  } else if (kind == TYPO) {
    UNTIL(has_error(CLHOST_ERROR_FAILED, typo));
    check_running();
    CHECK(has_error(CLHOST_ERROR_FAILED, typo));
  } else {
    UNTIL(faulty_version == version);
    if (is_endless(kind)) {
      end_endless_trial(kind);
    } else {
      check_running();
      CHECK(has_error(kind == EXIT ? CLHOST_ERROR_EXIT : CLHOST_ERROR_CRASHED, ""));
    }
  }
}

// Deals the kinds in shuffled rounds, so that even a short run has them all.
static int next_kind(void) {
  static const int round[] = {GOOD, GOOD, GOOD, TYPO, WILD, OVERRUN, ENDLESS_KERNEL, ENDLESS_LUA, EXIT, KILL, KILL};
  static int deck[sizeof round / sizeof *round], left;
  if (!left) {
    memcpy(deck, round, sizeof deck);
    left = sizeof deck / sizeof *deck;
  }
  int at = below(left), kind = deck[at];
  deck[at] = deck[--left];
  return kind == KILL && (is_left_hanging || kills == MOST_KILLS) ? GOOD : kind;
}

int main(int argc, char **argv) {
  CHECK(argc == 3 || argc == 4);
  int saves = atoi(argv[2]), counts[KINDS] = {0};
  if (argc == 4)
    seed = strtoull(argv[3], NULL, 10);
  size_t without_host = descriptors();
  save(0, GOOD);
  clhost_options options = {.size = sizeof options, .script = "main.lua", .watch = 1, .isolated = 1};
  options.worker = argv[1], options.hang_timeout_seconds = 2;
  clhost_builder *builder;
  OK(clhost_builder_new(&options, &builder));
  OK(clhost_builder_function(builder, "tool", "fault", on_fault, NULL));
  OK(clhost_builder_function(builder, "tool", "frame", on_frame, NULL));
  host = built(builder);
  check_running();
  size_t with_host = descriptors();

  for (int version = 1; version <= saves; version++) {
    int kind = next_kind();
    fprintf(stderr, "%d: %s, after %d frames\n", version, kind_names[kind], frames);
    counts[kind]++;
    if (kind == KILL)
      kill_worker();
    else
      save_and_check(version, kind);
    if (below(2))
      change_a_param();
  }
  save_and_check(saves + 1, GOOD);
  UNTIL(descriptors() <= with_host);
  free_host();
  CHECK(!child() && waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
  CHECK(descriptors() <= without_host);
  for (int kind = 0; kind < KINDS; kind++)
    printf("%s: %d\n", kind_names[kind], counts[kind]);
  printf("lived through %d\n", saves);
  return 0;
}
