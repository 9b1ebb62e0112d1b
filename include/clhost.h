// clhost for C and C++: runs OpenCL pipelines written in Lua inside your own program.
// Generated from capi/src by the tests; edit that, not this.
//
// Errors. A function that can fail gives NULL on success, else an error that you free. A null pointer where one
// is needed is such an error, and freeing NULL does nothing.
//
// Memory. Strings are UTF-8. What you pass in is copied before the call returns, unless you mark it as borrowed. What a
// callback is given lasts until it returns; anything else that you are given lasts until you free it, even past its host.
//
// Growth. Structs may gain members at their ends. Zero each one that you fill in, then set its `size` to its
// sizeof; a member left zero has its default. Lists are of pointers for the same reason. Expect new kinds.
//
// Threads. Any thread may call any function on a host, and several may at once, except that nothing may run beside
// or after clhost_free, and that during clhost_run and clhost_describe only the functions marked "any time" work.
// A builder is for one thread at a time. Notices come on the thread that ticks or runs. Other callbacks come on the
// host's threads or the driver's until clhost_free returns, and may not call that, throw or longjmp.

#ifndef CLHOST_H
#define CLHOST_H

#include <stddef.h>
#include <stdint.h>

// A command: stop the frames.
#define CLHOST_PAUSE 1

// Let them go on.
#define CLHOST_RESUME 2

// Pause, and run one frame.
#define CLHOST_STEP 3

// Run the script again without its kept state, from frame 0.
#define CLHOST_RESET 4

// Run the script again, as an edit does. Send it when an asset has changed.
#define CLHOST_RELOAD 5

// Give up on what is running. A run fails; a version on trial is taken back; frames pause.
#define CLHOST_CANCEL 6

// A diagnostic's severity: the program does not build.
#define CLHOST_SEVERITY_ERROR 1

// It builds, but is suspect.
#define CLHOST_SEVERITY_WARNING 2

// More about the error or warning before this one.
#define CLHOST_SEVERITY_NOTE 3

// An error's kind: the script, a kernel or the driver failed.
#define CLHOST_ERROR_FAILED 1

// The call was wrong, or asked for something that the script or the machine does not have.
#define CLHOST_ERROR_USAGE 2

// The run was cancelled.
#define CLHOST_ERROR_CANCELLED 3

// The driver reported a fault, and its context may be unusable.
#define CLHOST_ERROR_DEVICE_LOST 4

// The script called os.exit.
#define CLHOST_ERROR_EXIT 5

// The script went past a limit, or asked for what a restricted host does not allow.
#define CLHOST_ERROR_LIMIT 6

// The worker of an isolated host crashed, or hung and was ended.
#define CLHOST_ERROR_CRASHED 7

// An input's meaning: values, which convert exactly or are refused.
#define CLHOST_AS_NUMBERS 1

// Grey, grey and alpha, RGB or RGBA, where uchar and ushort span 0 to 1.
#define CLHOST_AS_PIXELS 2

// A notice's kind: the script printed `text`, newline included.
#define CLHOST_NOTICE_PRINTED 1

// `text` is for the user to read, such as a compiler's warnings.
#define CLHOST_NOTICE_WARNING 2

// The device has `done` out of `total`. `text` is the label, or empty.
#define CLHOST_NOTICE_PROGRESS 3

// A new version of the script has begun its trial.
#define CLHOST_NOTICE_LOADING 4

// It has passed, in `seconds`, and the schema may have changed. `names` are the files, params or inputs that changed.
#define CLHOST_NOTICE_LOADED 5

// A version failed its trial, or a command was refused, with `error`. What ran before runs on.
#define CLHOST_NOTICE_FAILED 6

// The running version failed with `error`, and its frames wait for the next change.
#define CLHOST_NOTICE_HALTED 7

// The outputs in `names` have new versions.
#define CLHOST_NOTICE_PUBLISHED 8

// The frames have paused or stopped.
#define CLHOST_NOTICE_PAUSED 9

// They have resumed.
#define CLHOST_NOTICE_RESUMED 10

// The action named in `text` is over. If it has not `succeeded`, another notice says why.
#define CLHOST_NOTICE_ACTED 11

// A ticking host has done as CLHOST_CANCEL asked.
#define CLHOST_NOTICE_CANCELLED 12

// The script is waiting, and the device has finished nothing for `seconds`.
#define CLHOST_NOTICE_STALLED 13

// The worker has crashed, or hung and been ended. `error` says what comes next.
#define CLHOST_NOTICE_CRASHED 14

// The worker has written the line in `text` to its stderr, as drivers do.
#define CLHOST_NOTICE_LOGGED 15

// A program built, with the warnings in `diagnostics`. Each version that asks for the program gets them once.
#define CLHOST_NOTICE_DIAGNOSTICS 20

// An activity: frames are running.
#define CLHOST_ACTIVITY_RUNNING 1

// You have paused the frames.
#define CLHOST_ACTIVITY_PAUSED 2

// There is nothing to do: the script has not started, has no frames, or has run its last.
#define CLHOST_ACTIVITY_STOPPED 3

// A version is on trial.
#define CLHOST_ACTIVITY_TRYING 4

// The action named in `detail` is running.
#define CLHOST_ACTIVITY_BUSY 5

// Nothing has finished for `stall_seconds`. `detail` has the launches in flight, or is empty if Lua has not returned.
#define CLHOST_ACTIVITY_STALLED 6

// An error has stopped the frames, or no version has passed its trial.
#define CLHOST_ACTIVITY_HALTED 7

// A change's kind: set a param to `value`.
#define CLHOST_CHANGE_PARAM 1

// Set a param to what a person has typed, in `text`.
#define CLHOST_CHANGE_PARAM_TEXT 2

// Let a param follow the script's default again.
#define CLHOST_CHANGE_UNSET_PARAM 3

// Supply `array` as an input, as clhost_set_input does.
#define CLHOST_CHANGE_INPUT 4

// Supply the file whose path is in `text` as an input.
#define CLHOST_CHANGE_INPUT_FILE 5

// Give a file in memory the `bytes` at `data`, or with NULL leave it to the disk again.
#define CLHOST_CHANGE_FILE 6

// Supply `array`, or else the plain `value`, as the member that `text` names of an input that is a record.
// The members that one update gives for a name are all that the record has.
#define CLHOST_CHANGE_INPUT_MEMBER 7

// Take an input back, so that the script has its own default again.
#define CLHOST_CHANGE_UNSET_INPUT 8

// A value's kind: nothing.
#define CLHOST_NIL 0

// `integer` is 0 or 1.
#define CLHOST_BOOLEAN 1

// In `integer`.
#define CLHOST_INTEGER 2

// In `number`.
#define CLHOST_NUMBER 3

// `length` bytes at `text`.
#define CLHOST_TEXT 4

// `length` values at `items`.
#define CLHOST_LIST 5

// `length` values at `items`, with their names at `keys`.
#define CLHOST_MAP 6

// A buffer or an image, in `array`. Only the host makes these.
#define CLHOST_ARRAY 7

// This header's version: the first of its three numbers,
#define CLHOST_VERSION_MAJOR 0

// the second,
#define CLHOST_VERSION_MINOR 1

// and the third.
#define CLHOST_VERSION_PATCH 0

// All three as one number, which grows with every release: 1.2.3 is 1002003.
#define CLHOST_VERSION (((CLHOST_VERSION_MAJOR * 1000000) + (CLHOST_VERSION_MINOR * 1000)) + CLHOST_VERSION_PATCH)

// A host that is being set up.
typedef struct clhost_builder clhost_builder;

// Runs one script, on a thread or in a process of its own.
typedef struct clhost_host clhost_host;

// Parts of outputs that are being fetched.
typedef struct clhost_readback clhost_readback;

// Where a callback puts its answer. The last one stands.
typedef struct clhost_reply clhost_reply;

// One complaint of the OpenCL C compiler.
typedef struct clhost_diagnostic {
  // In the compiler's words.
  const char *message;
  // The file from the main script's folder, or NULL if the place is not in your source,
  const char *file;
  // and its full path, or NULL.
  const char *path;
  // From 1; 0 if unknown.
  uint32_t line;
  // From 1, in bytes; 0 if unknown.
  uint32_t column;
  // A CLHOST_SEVERITY_ constant.
  uint32_t severity;
} clhost_diagnostic;

// A failure.
typedef struct clhost_error {
  // A CLHOST_ERROR_ constant.
  uint32_t kind;
  // The OpenCL code, or 0; for CLHOST_ERROR_EXIT, the status.
  int32_t code;
  // One sentence.
  const char *message;
  // All of it, for a log window: source lines, notes and causes.
  const char *report;
  // Where an editor should go, or NULL: the file from the main script's folder,
  const char *file;
  // and its full path.
  const char *path;
  // From 1; 0 if unknown.
  uint32_t line;
  // From 1, in bytes; 0 if unknown.
  uint32_t column;
  // The inner error, or NULL. It is freed with this one.
  const struct clhost_error *cause;
  // If a build failed, here or in a cause: the compiler's errors, then its warnings, each followed by its notes.
  const struct clhost_diagnostic *const *diagnostics;
  // How many there are.
  size_t diagnostic_count;
} clhost_error;

// Replies with the bytes of the file that has this name, or leaves it to the disk by not replying.
typedef void (*clhost_asset_fn)(const char *name, struct clhost_reply *reply, void *user_data);

// How a host is set up. Only `size` and `script` are needed.
typedef struct clhost_options {
  // sizeof(clhost_options).
  size_t size;
  // The main script's path, on disk, in memory or among the assets.
  const char *script;
  // The script's own arguments.
  const char *const *args;
  // How many there are.
  size_t arg_count;
  // An index, "gpu", "cpu" or part of a name. The default is CLHOST_DEVICE, else the best.
  const char *device;
  // The folder for built programs; "" for none. The default is CLHOST_CACHE, else the user's cache.
  const char *cache;
  // Your own cl_context, which is retained,
  void *context;
  // and the cl_device_id in it to use.
  void *device_id;
  // Whether outputs come as a cl_mem and a cl_event, and are not read back.
  int outputs_on_device;
  // Whether a ticking host reloads when a file on disk is edited.
  int watch;
  // Seconds between looks at those files, for mounts that send no events.
  double poll_seconds;
  // How many frames to run, in place of the script's own number.
  uint64_t frames;
  // A folder. Takes away io, os, debug, native pointers and all files on disk outside it.
  // This guards against accidents, not attacks: kernels are native code.
  const char *restrict_to;
  // The longest that the top level, a frame or an action may take, not counting builds.
  double time_limit_seconds;
  // The most bytes in each Lua state.
  size_t lua_memory_limit;
  // The most bytes in buffers and images. A version on trial may take as much again.
  size_t device_memory_limit;
  // Asked for each file that is not in memory. If `script` is relative, names are in the same style:
  // beside "fx/main.lua" is "fx/blur.cl". Otherwise they are relative to its folder.
  clhost_asset_fn read_asset;
  // For `read_asset`.
  void *asset_user_data;
  // Whether the script runs in a worker process, where no crash or hang of its own can reach yours. Your callbacks
  // are still called in your process. It cannot be had with `context` or `outputs_on_device`.
  int isolated;
  // The clhost program, of this library's version, to run as the worker. By default it is looked for beside the
  // library, in ../bin from there, beside your program, and on PATH.
  const char *worker;
  // How long an isolated script's device may finish nothing before it counts as hung. The default is 10.
  double hang_timeout_seconds;
  // The most bytes of kept state that an isolated host holds against a crash. The default is 1 GiB.
  size_t keep_limit;
  // Whether outputs stay on the device until clhost_read_back fetches a part. Their arrays then have no `data`.
  // It cannot be had with `outputs_on_device`.
  int outputs_on_request;
  // Zero.
  int reserved;
} clhost_options;

// Called when memory has been let go of. `mem` is the cl_mem, if there was one.
typedef void (*clhost_release_fn)(void *mem, void *user_data);

// A field of a struct.
typedef struct clhost_field {
  // sizeof(clhost_field).
  size_t size;
  // Such as "velocity", or "bounds.low" for one in a struct within the struct.
  const char *name;
  // Such as "float3" or "int[5]". In your struct, 3 lanes need no room for a fourth.
  const char *element_type;
  // Bytes from the start of the struct.
  size_t offset;
} clhost_field;

// Elements in host memory (`data`) or on the device (`mem`). x varies fastest, and row 0 is the top.
typedef struct clhost_array {
  // sizeof(clhost_array).
  size_t size;
  // An OpenCL name such as "float" or "uchar4"; from the host, perhaps a struct's. 3 lanes take the room of 4.
  const char *element_type;
  // The bytes of one element. You need set it only with `fields`.
  size_t element_size;
  // How many extents there are: 1 to 3.
  size_t rank;
  // Width, height and depth. The host sets those past `rank` to 1.
  size_t extents[3];
  // The elements, or NULL for an array on the device.
  void *data;
  // The size of all the elements; with an offset, a stride or a pitch, of all the memory at `data`.
  size_t bytes;
  // Whether your function may write to `data`. Never so for an output.
  int writable;
  // Whether `mem` is an image. You then need not give its type or shape.
  int is_image;
  // A cl_mem in the shared context, or NULL. The host never writes to one that has passed between you.
  void *mem;
  // A cl_event after which `mem` is ready, or NULL.
  void *event;
  // For an input: called once, on any thread, when the host is done with the memory or has refused it.
  clhost_release_fn release;
  // For `release`.
  void *user_data;
  // Where in `data` the first element of the top row starts. This member and those after it are only for arrays that
  // you describe: the host's have no gaps, and a `size` that ends here.
  size_t offset;
  // Bytes from one element to the next, such as 12 for a "float3" with no fourth lane. The default is the type's size.
  ptrdiff_t stride;
  // Bytes from one row to the one below. If it is negative, `offset` is that of the last row in memory.
  ptrdiff_t row_pitch;
  // Bytes from one slice of a 3D array to the next.
  ptrdiff_t slice_pitch;
  // For structs, in place of `element_type`: the fields that matter, which are matched with the script's by name.
  const struct clhost_field *const *fields;
  // How many there are.
  size_t field_count;
  // For an input: CLHOST_AS_NUMBERS or CLHOST_AS_PIXELS. By default, 2D arrays of uchar and ushort are pixels.
  uint32_t meaning;
  // For an input: whether the host reads `data` later, on its own thread, and does not copy it now. Leave all its
  // `bytes` unchanged until `release` is called: after the input has been replaced, or at the latest in clhost_free.
  // An isolated host calls it sooner, once the worker has its copy.
  int borrowed;
} clhost_array;

// Plain data, or an array.
typedef struct clhost_value {
  // sizeof(clhost_value).
  size_t size;
  // CLHOST_NIL, or one of the constants after it.
  uint32_t kind;
  // A boolean or an integer.
  int64_t integer;
  // A number. The host sets it for booleans and integers too.
  double number;
  // The host's text ends with a NUL. Yours may too, in place of a `length`.
  const char *text;
  // Of a text, list or map.
  size_t length;
  // A list's or map's values.
  const struct clhost_value *const *items;
  // A map's names.
  const char *const *keys;
  // An array.
  const struct clhost_array *array;
} clhost_value;

// A native kernel or a module's function. Buffers arrive as arrays in host memory. With no reply, it returns nil.
typedef void (*clhost_function)(const struct clhost_value *const *args,
                                size_t count,
                                struct clhost_reply *reply,
                                void *user_data);

// One version of an output. It never changes.
typedef struct clhost_output {
  // Its name.
  const char *name;
  // Grows each time that it is published, from 1.
  uint64_t version;
  // Plain data, an array, or for a record a map of those by paths such as "faces/part". A cl_mem stays valid for
  // commands that you queue before freeing the output.
  const struct clhost_value *value;
  // The two values that are black and white in a picture of it, or NULL if the script does not say.
  const double *range;
  // How the script would have it shown, such as "heat" or "points"; or NULL.
  const char *view;
  // For an array of structs, their fields.
  const struct clhost_field *const *fields;
  // How many there are.
  size_t field_count;
  // The library's own.
  const void *internal;
} clhost_output;

// Takes one frame of a sequence, which lasts until it returns. `index` counts from 0. Replying with an error fails the run.
typedef void (*clhost_frame_fn)(const struct clhost_output *frame,
                                size_t index,
                                struct clhost_reply *reply,
                                void *user_data);

// The mouse over an output.
typedef struct clhost_mouse {
  // sizeof(clhost_mouse).
  size_t size;
  // In elements from the top left.
  double position[2];
  // From 0 to 1 across and down.
  double uv[2];
  // Whether the left button is down.
  int left;
  // Whether the right button is down.
  int right;
  // Whether it is over the output at all.
  int inside;
  // Zero.
  int reserved;
} clhost_mouse;

// What a driver says of a device.
typedef struct clhost_device {
  // Its name.
  const char *name;
  // Who made it.
  const char *vendor;
  // The name of its OpenCL platform.
  const char *platform;
  // "gpu", "cpu" or "accelerator".
  const char *kind;
  // The OpenCL version that it supports.
  const char *version;
  // The driver's version.
  const char *driver;
  // Global memory, in bytes.
  uint64_t memory;
  // The most work-items in a group.
  size_t max_group;
  // The number of compute units.
  uint32_t compute_units;
  // Whether a host uses it when its options name no device. None does if CLHOST_DEVICE matches none.
  int is_default;
} clhost_device;

// Every OpenCL device.
typedef struct clhost_devices {
  // An index in this list, as text, is a `device` for clhost_options.
  const struct clhost_device *const *devices;
  // How many there are.
  size_t device_count;
} clhost_devices;

// What to fetch of one output. Only `size` and `name` are needed. Of plain data, all is fetched.
typedef struct clhost_selection {
  // sizeof(clhost_selection).
  size_t size;
  // The output's name.
  const char *name;
  // Where a block of it begins.
  size_t origin[3];
  // The block's width, height and depth, less what lies outside the output. 0 is all the rest.
  size_t extents[3];
  // Every nth element is taken along all axes, with the least n that leaves no side longer than this. 0 is no limit.
  // Values are not averaged, so each stays exact.
  size_t fit[3];
  // The readback waits until the output has this version or a later one. With 0 it takes the latest, and it is an
  // error if there is none and no trial or action is left to publish it.
  uint64_t least_version;
  // If not 0, statistics are fetched in place of the elements, which are divided in their order into up to this many
  // runs of one length: 1 for a picture's range, or one for each column of a plot.
  size_t statistics_runs;
} clhost_selection;

// The values of one channel in one run of elements. 64-bit integers are rounded to doubles.
typedef struct clhost_summary {
  // The least finite value, or infinity if there is none.
  double low;
  // The greatest finite value, or minus infinity if there is none.
  double high;
  // How many are NaN.
  uint64_t nans;
  // How many are infinite.
  uint64_t infinities;
} clhost_summary;

// What some elements hold.
typedef struct clhost_statistics {
  // How many elements each run has. The last may have fewer.
  size_t run_length;
  // How many runs there are.
  size_t run_count;
  // How many scalars an element has, in all its lanes and fields; or 0 if there are no runs.
  size_t channel_count;
  // That of a channel in a run is at run * channel_count + channel.
  const struct clhost_summary *const *summaries;
  // The flat indices in the whole output, ascending, of the elements that hold a NaN or an infinity.
  const size_t *non_finite;
  // How many are listed. Of more than 100, those are the first and any 99 others.
  size_t non_finite_count;
} clhost_statistics;

// What a selection has fetched.
typedef struct clhost_excerpt {
  // The output, whose array is the selected elements. With statistics, it is the whole and has no `data`.
  const struct clhost_output *output;
  // The width, height and depth of the whole output, or zeros for plain data.
  size_t whole[3];
  // Where the first element is in the whole.
  size_t origin[3];
  // How far apart the elements are in the whole, along every axis.
  size_t step;
  // NULL unless the selection asked for them.
  const struct clhost_statistics *statistics;
} clhost_excerpt;

// What a readback has fetched, all from one run, frame or action.
typedef struct clhost_excerpts {
  // One for each selection, in their order. They are freed with the set.
  const struct clhost_excerpt *const *excerpts;
  // How many there are.
  size_t excerpt_count;
} clhost_excerpts;

// A param, for your own controls.
typedef struct clhost_param {
  // Its name.
  const char *name;
  // "integer", "float", "boolean", "string", "vector", "color" or "path".
  const char *kind;
  // Its value now.
  const struct clhost_value *value;
  // Its value unless you set one.
  const struct clhost_value *default_value;
  // A list of the only values allowed; empty if there is no such rule.
  const struct clhost_value *choices;
  // The least value, or minus infinity.
  double minimum;
  // The greatest value, or infinity.
  double maximum;
  // A slider's step, or 0.
  double step;
  // A line for the user, or NULL.
  const char *help;
  // Whether a change reaches the next frame, in place of running the script again.
  int live;
} clhost_param;

// An input that the script declares.
typedef struct clhost_input {
  // Its name.
  const char *name;
  // The type that it is converted to; "mesh" for a file of one, or a record with positions; or NULL.
  const char *element_type;
  // Whether the script has no default for it.
  int required;
  // If its type is a struct, the fields that yours must have.
  const struct clhost_field *const *fields;
  // How many there are.
  size_t field_count;
} clhost_input;

// What a script offers, in the order that it declared them.
typedef struct clhost_schema {
  // From cl.param.
  const struct clhost_param *const *params;
  // How many there are.
  size_t param_count;
  // From cl.input.
  const struct clhost_input *const *inputs;
  // How many there are.
  size_t input_count;
  // From cl.action.
  const char *const *actions;
  // How many there are.
  size_t action_count;
  // Whether it called cl.on_frame.
  int has_frames;
} clhost_schema;

// The outputs as they all were at one moment.
typedef struct clhost_outputs {
  // The index of the frame after the last one whose outputs are here.
  uint64_t frame;
  // In the order of their names. They are freed with the set.
  const struct clhost_output *const *outputs;
  // For each, whether it is left from an earlier version of the script, or an earlier run.
  const int *stale;
  // How many there are.
  size_t output_count;
} clhost_outputs;

// How a ticking host stands, in brief.
typedef struct clhost_status {
  // sizeof(clhost_status).
  size_t size;
  // The index of the next frame. The outputs of those before it have been delivered.
  uint64_t frame;
  // Whether you have paused the frames.
  int paused;
  // Whether an error has stopped them.
  int halted;
  // Whether a reload, an action or another command is under way or waiting.
  int busy;
  // Zero.
  int reserved;
} clhost_status;

// Something that has happened. Its kind says which members matter.
typedef struct clhost_notice {
  // A CLHOST_NOTICE_ constant.
  uint32_t kind;
  // Never NULL. For a failure, the error's report.
  const char *text;
  // NULL unless something failed. Do not free it.
  const struct clhost_error *error;
  // Files or outputs.
  const char *const *names;
  // How many there are.
  size_t name_count;
  // Progress so far.
  double done;
  // Progress at the end.
  double total;
  // How long a trial took, or a stall has lasted.
  double seconds;
  // A compiler's warnings. Those of a build that failed are in `error`.
  const struct clhost_diagnostic *const *diagnostics;
  // How many there are.
  size_t diagnostic_count;
  // Whether an action ran to its end.
  int succeeded;
} clhost_notice;

// Hears one notice. During a tick it may call anything but clhost_free.
typedef void (*clhost_notice_fn)(const struct clhost_notice *notice, void *user_data);

// A param as you have set it.
typedef struct clhost_setting {
  // Its name.
  const char *name;
  // Its value, or NULL if it was set as text.
  const struct clhost_value *value;
  // That text, or NULL.
  const char *text;
} clhost_setting;

// How a host stands.
typedef struct clhost_state {
  // A CLHOST_ACTIVITY_ constant.
  uint32_t activity;
  // Whether you have asked for a pause.
  int paused;
  // More about the activity. Never NULL.
  const char *detail;
  // How long a stall has lasted, or 0.
  double stall_seconds;
  // Why the last trial failed, or else why the frames are halted, or else the last crash; or NULL. A crash that no
  // trial caused stands only until your next command. It is freed with the state.
  const struct clhost_error *error;
  // The index of the next frame.
  uint64_t frame;
  // The params that you have set, in the order of their names. No failure or crash changes them.
  const struct clhost_setting *const *params;
  // How many there are.
  size_t param_count;
  // The params whose wanted value is not the one that the running version has.
  const char *const *unused_params;
  // How many there are.
  size_t unused_param_count;
  // The same for inputs.
  const char *const *unused_inputs;
  // How many there are.
  size_t unused_input_count;
} clhost_state;

// One change of an update. Its kind says which members matter.
typedef struct clhost_change {
  // sizeof(clhost_change).
  size_t size;
  // A CLHOST_CHANGE_ constant.
  uint32_t kind;
  // Of the param, input or file.
  const char *name;
  // A param's value, or a member's.
  const struct clhost_value *value;
  // A param as it was typed, an input's path, or a member's.
  const char *text;
  // An input's elements.
  const struct clhost_array *array;
  // A file's contents,
  const void *data;
  // and their size.
  size_t bytes;
} clhost_change;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Begins to set a host up. Pass the builder to clhost_build, or else to clhost_builder_free.
struct clhost_error *clhost_builder_new(const struct clhost_options *options, struct clhost_builder **builder);

// Puts a script, kernel, header or data file in memory, where it hides any on disk. It is named as an asset is.
struct clhost_error *clhost_builder_file(struct clhost_builder *builder,
                                         const char *name,
                                         const void *data,
                                         size_t bytes);

// Offers Lua source as `require(name)`.
struct clhost_error *clhost_builder_module(struct clhost_builder *builder, const char *name, const char *source);

// Offers a function as `require(module_name).name`. It runs at once, on the script's thread.
struct clhost_error *clhost_builder_function(struct clhost_builder *builder,
                                             const char *module_name,
                                             const char *name,
                                             clhost_function function,
                                             void *user_data);

// Offers a native kernel as `cl.native(name)`. It runs as a step in a queue, on any thread, perhaps on several at once.
struct clhost_error *clhost_builder_native(struct clhost_builder *builder,
                                           const char *name,
                                           clhost_function function,
                                           void *user_data);

// Offers a destructor as `cl.destructor(name)`, for a script's `buffer:on_release`, which gives the user data.
struct clhost_error *clhost_builder_destructor(struct clhost_builder *builder,
                                               const char *name,
                                               clhost_release_fn destructor);

// Has clhost_run give a function each frame of every output that is a sequence, on one of the host's threads.
// The script waits meanwhile.
struct clhost_error *clhost_builder_on_sequence(struct clhost_builder *builder,
                                                clhost_frame_fn function,
                                                void *user_data);

// Makes the host, and frees the builder whether or not that succeeds. No script runs until clhost_run or clhost_tick.
struct clhost_error *clhost_build(struct clhost_builder *builder, struct clhost_host **host);

// Frees a builder that will not be built.
void clhost_builder_free(struct clhost_builder *builder);

// Gives a function's result. A value that cannot be read fails the call.
void clhost_reply_value(struct clhost_reply *reply, const struct clhost_value *value);

// Gives an asset's contents.
void clhost_reply_bytes(struct clhost_reply *reply, const void *data, size_t bytes);

// Fails the call, or the reading of the asset. The script gets the message as its error's cause.
void clhost_reply_error(struct clhost_reply *reply, const char *message);

// Sends CLHOST_PAUSE or one of the constants after it. Any time.
struct clhost_error *clhost_send(struct clhost_host *host, uint32_t command);

// Sets a param. Once the script has run, a wrong name or value is refused here; before, when it runs.
struct clhost_error *clhost_set_param(struct clhost_host *host, const char *name, const struct clhost_value *value);

// The same for a number, which an integer param takes if it is whole.
struct clhost_error *clhost_set_param_number(struct clhost_host *host, const char *name, double number);

// The same for what a person has typed, such as "1e3", "true", "1,2,3" or "#ff8800".
struct clhost_error *clhost_set_param_text(struct clhost_host *host, const char *name, const char *text);

// Lets a param follow the script's default again. Any time.
struct clhost_error *clhost_unset_param(struct clhost_host *host, const char *name);

// Supplies an input. `data` is copied, unless it is `borrowed`. `mem` is retained and read in place, if it is what the
// script asks for: leave it unchanged until `release` is called, which is after the input has been replaced. Any time.
struct clhost_error *clhost_set_input(struct clhost_host *host, const char *name, const struct clhost_array *array);

// Supplies an input as a file, which is watched like a script. Any time.
struct clhost_error *clhost_set_input_file(struct clhost_host *host, const char *name, const char *path);

// Gives new contents to a file in memory, or with NULL leaves it to the disk again. A ticking host reloads. Any time.
struct clhost_error *clhost_set_file(struct clhost_host *host, const char *name, const void *data, size_t bytes);

// Runs an action between frames. An unknown one is a notice. Any time.
struct clhost_error *clhost_action(struct clhost_host *host, const char *name);

// Sets what the next frames see of the mouse. Any time.
struct clhost_error *clhost_set_mouse(struct clhost_host *host, const struct clhost_mouse *mouse);

// Sets the names of the keys that the next frames see as down. Any time.
struct clhost_error *clhost_set_keys(struct clhost_host *host, const char *const *keys, size_t count);

// Lists the devices, which starts their drivers. With none, the error says what to install.
struct clhost_error *clhost_get_devices(struct clhost_devices **devices);

// Frees a list of devices.
void clhost_devices_free(struct clhost_devices *devices);

// Frees an error that a function gave.
void clhost_error_free(struct clhost_error *error);

// Copies an output's array, or with `field` that field of its structs, into the memory that `to` describes: its `data`
// and `bytes`, its `element_type` or `fields`, and its strides. If it has a `rank`, its extents must be the output's.
// Bytes between the elements are left as they are. Fields go by name, and numbers convert; the copy stops with an
// error at one that an integer type cannot hold.
struct clhost_error *clhost_copy_output(const struct clhost_output *output,
                                        const char *field,
                                        const struct clhost_array *to);

// Begins to fetch parts of outputs, from a host that has `outputs_on_request`. Neither you nor the script waits for
// that. All come from the last run, frame or action that had finished when the script's thread took the request,
// which may be ahead of commands that were sent before it. Any time.
struct clhost_error *clhost_read_back(struct clhost_host *host,
                                      const struct clhost_selection *const *selections,
                                      size_t count,
                                      struct clhost_readback **readback);

// Gives the excerpts, or NULL if they have not arrived within `seconds`. With 0 it never blocks. If the readback has
// failed, that is this function's error. No array is copied.
struct clhost_error *clhost_readback_wait(const struct clhost_readback *readback,
                                          double seconds,
                                          struct clhost_excerpts **excerpts);

// Frees a readback, and withdraws it if it has not been answered.
void clhost_readback_free(struct clhost_readback *readback);

// Frees a set of excerpts.
void clhost_excerpts_free(struct clhost_excerpts *excerpts);

// Gives what the script declares, or NULL if it has not run yet.
struct clhost_error *clhost_get_schema(struct clhost_host *host, struct clhost_schema **schema);

// Frees a schema.
void clhost_schema_free(struct clhost_schema *schema);

// Gives the last finished version of an output, or NULL if there has been none. An array is not copied.
struct clhost_error *clhost_get_output(struct clhost_host *host, const char *name, struct clhost_output **output);

// Frees an output.
void clhost_output_free(struct clhost_output *output);

// Gives every output as of one frame, where two calls of clhost_get_output may see two frames. No array is copied.
struct clhost_error *clhost_get_outputs(struct clhost_host *host, struct clhost_outputs **outputs);

// Frees a set of outputs.
void clhost_outputs_free(struct clhost_outputs *outputs);

// Fills in a status, whose `size` you have set.
struct clhost_error *clhost_get_status(struct clhost_host *host, struct clhost_status *status);

// Runs the script to its end: the top level, its frames, then the actions that have been sent. Each run starts with
// no kept state. `on_notice` may be NULL. A host that has ticked cannot be run.
struct clhost_error *clhost_run(struct clhost_host *host, clhost_notice_fn on_notice, void *user_data);

// Runs the top level only to learn the schema. It prints and saves nothing, and missing inputs are blank.
struct clhost_error *clhost_describe(struct clhost_host *host);

// Call once in each of your frames, with the seconds since the last. It never blocks, and passes what has happened to
// `on_notice`, which may be NULL. The first call starts the script, and each lets it run one frame; ticks that come
// while it is busy make one longer frame. A script's failure is a notice, not this function's error.
struct clhost_error *clhost_tick(struct clhost_host *host, double seconds, clhost_notice_fn on_notice, void *user_data);

// Blocks for up to `seconds`, until a ticking host has done all that it has been asked, the frame of the last tick
// included. `done`, which may be NULL, is set to 0 if the time ran out first. Whether it went well is in the state.
// Other threads may use the host meanwhile. Any time.
struct clhost_error *clhost_wait(struct clhost_host *host, double seconds, int *done);

// Cancels the script, waits for the work that the device has begun, and frees the host. An isolated host ends its
// worker instead, even in a kernel that never ends, and waits only for callbacks of yours that are under way.
void clhost_free(struct clhost_host *host);

// Gives what the host is doing, its error, and the params that are wanted.
struct clhost_error *clhost_get_state(struct clhost_host *host, struct clhost_state **state);

// Frees a state.
void clhost_state_free(struct clhost_state *state);

// Makes changes that the script sees all together; or if one is refused, makes none, and releases all their arrays.
// Params are checked as by clhost_set_param, unless files come with them. A `release` that is called from within this
// function may use only the functions marked "any time".
struct clhost_error *clhost_update(struct clhost_host *host, const struct clhost_change *const *changes, size_t count);

// The library's version, such as "0.1.0".
const char *clhost_version(void);

// The library's version in the form of CLHOST_VERSION. If it is less, the library is older than your header.
uint32_t clhost_version_number(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CLHOST_H */
