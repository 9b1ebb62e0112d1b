---@meta cl
-- The API for editors that read LuaLS annotations. Add this folder to `workspace.library`.

--- A count, or `{width, height[, depth]}`.
---@alias cl.Shape integer|integer[]
--- An OpenCL C name such as `"float4"`, or a struct from `cl.type`.
---@alias cl.TypeName string|cl.Type
--- Elements by flat offset, or a block of the shape. All count from 0.
---@alias cl.Part { offset?: integer, count?: integer, origin?: cl.Shape, size?: cl.Shape }
--- A shape, a buffer or image, or a shape with `group`, `offset` and `round_up` beside its extents.
---@alias cl.Range cl.Shape|cl.Buffer|cl.GroupedRange
---@alias cl.GroupedRange { [integer]: integer|cl.Buffer, group?: cl.Shape, offset?: cl.Shape, round_up?: boolean }
--- Launches over a range, with arguments by position or in one table by name.
---@alias cl.Kernel fun(range: cl.Range, ...: any): cl.Event
--- Kernels by name.
---@alias cl.Program table<string, cl.Kernel>
---@alias cl.BuildOptions { defines?: table<string, any>, include?: string|string[], options?: string }
---@alias cl.ViewName "picture"|"plot"|"points"|"mesh"|"space"|"surface"|"text"
---@alias cl.Tolerance number|{ abs?: number, rel?: number, outliers?: number }

---@class cl.Error
---@field message string
---@field code? integer The OpenCL number.
---@field name? string Such as `"CL_INVALID_WORK_GROUP_SIZE"`.
---@field cause? cl.Error
---@field where? string Such as `"blur.lua:12"`.
---@field log? string The compiler's log, for a build.

---@class cl.Type
---@field name string
---@field size integer In bytes, with padding.
---@field lanes integer
---@field fields { name: string, type: cl.TypeName, offset: integer }[]

---@class cl.Device
---@field index integer As in `clhost devices`.
---@field name string
---@field vendor string
---@field platform string
---@field type "gpu"|"cpu"|"accelerator"
---@field version string
---@field memory integer In bytes.
---@field compute_units integer
---@field max_group integer
---@field has fun(self: cl.Device, extension: string): boolean

--- What can be released, by hand or with `<close>`. Nothing has to be.
---@class cl.Resource
---@field label? string Its name in messages.
---@field release fun(self: cl.Resource)

---@class cl.Queue: cl.Resource
---@field device cl.Device
---@field handle integer
---@field finish fun(self: cl.Queue)

---@class cl.Sampler: cl.Resource
---@field device cl.Device
---@field handle integer

---@class cl.Destructor
---@field address integer

--- Seconds from when the command was queued.
---@class cl.Timing
---@field queued number
---@field submitted number
---@field started number
---@field finished number
---@field duration number From `started` to `finished`.

---@class cl.Event: cl.Resource
---@field status "queued"|"submitted"|"running"|"complete"|"failed"
---@field error? cl.Error
---@field handle integer
---@field wait fun(self: cl.Event, seconds?: number): boolean False if the time runs out; raises if it failed.
---@field result fun(self: cl.Event): ...any Waits, and gives what was read or what the step returned.
---@field timing fun(self: cl.Event): cl.Timing On a profiling queue.
---@field on_complete fun(self: cl.Event, callback: fun(event: cl.Event)): cl.Event
---@field complete fun(self: cl.Event) For a user event.
---@field fail fun(self: cl.Event, error?: any) For a user event.

--- A buffer, or an image: that has a `format`, and no `slice`, `as` or `map`.
---@class cl.Buffer: cl.Resource
---@field type cl.TypeName
---@field format? string
---@field shape integer[]
---@field bytes integer
---@field device cl.Device
---@field handle integer
---@field read fun(self: cl.Buffer, part?: cl.Part): any[]
---@field read_bytes fun(self: cl.Buffer, part?: cl.Part): string
---@field read_async fun(self: cl.Buffer, part?: cl.Part): cl.Event
---@field write fun(self: cl.Buffer, data: any[]|string, part?: cl.Part): cl.Event
---@field fill fun(self: cl.Buffer, value: any, part?: cl.Part): cl.Event
---@field copy_from fun(self: cl.Buffer, source: cl.Buffer, part?: cl.Part): cl.Event
---@field get fun(self: cl.Buffer, x: integer, y?: integer, z?: integer): any
---@field set fun(self: cl.Buffer, x: integer, ...: any): cl.Event The coordinates, then the value.
---@field clone fun(self: cl.Buffer, part?: cl.Part): cl.Buffer
---@field slice fun(self: cl.Buffer, offset: integer, count?: integer): cl.Buffer The same memory.
---@field as fun(self: cl.Buffer, type: cl.TypeName, shape?: cl.Shape): cl.Buffer The same memory.
---@field map fun(self: cl.Buffer, body: (fun(view: cl.View): any)): ...any
---@field on_release fun(self: cl.Buffer, callback: cl.Destructor|fun(handle: integer, data: any), data?: any)
---@operator len: integer

--- A buffer's memory inside `map` or a native kernel. Indices count from 0.
---@class cl.View
---@field [integer] any
---@field shape integer[]
---@field type string
---@field get fun(self: cl.View, x: integer, y?: integer, z?: integer): any
---@field set fun(self: cl.View, x: integer, ...: any) The coordinates, then the value.
---@field read fun(self: cl.View, part?: cl.Part): any[]
---@field read_bytes fun(self: cl.View, part?: cl.Part): string
---@field write fun(self: cl.View, data: any[]|string, part?: cl.Part)
---@field fill fun(self: cl.View, value: any, part?: cl.Part)
---@operator len: integer

--- Host code. Calling it queues it.
---@class cl.Native: cl.Resource
---@field address integer 0 unless it is a C function.
---@field invoke fun(self: cl.Native, ...: any): ...any Runs it now.
---@overload fun(...: any): cl.Event

---@class cl.Frame
---@field index integer From 0.
---@field time number In seconds.
---@field dt number
---@field params table<string, any>
---@field keys table<string, boolean> Those that are down, such as `w`, `space` or `left`.
---@field mouse cl.Mouse

--- The mouse over the output on show.
---@class cl.Mouse
---@field x number In elements from the left.
---@field y number In elements from the top.
---@field u number From 0 to 1 across.
---@field v number From 0 to 1 down.
---@field left boolean
---@field right boolean
---@field inside boolean

--- A record of buffers. Any other member with an element for each vertex goes with the vertices.
---@class cl.Mesh
---@field positions cl.Buffer Of float3.
---@field triangles? cl.Buffer Of uint3, counter-clockwise from outside. Points have none.
---@field normals? cl.Buffer Of float3.
---@field uvs? cl.Buffer Of float2, with v downwards.
---@field tangents? cl.Buffer Of float4: the way that u grows, and 1 or -1 for the side that the bitangent is on.
---@field colors? cl.Buffer Of float4, linear.
---@field faces? table<string, cl.Buffer> With an element for each triangle.
---@field part_names? string[] The name of the part `faces.part` is at that plus 1.
---@field [string] any

---@class cl.OutputOptions
---@field tolerance? cl.Tolerance How far it may be from its recording.
---@field view? cl.ViewName|"gray"|"heat"|"terrain"|"signed"|"cool" How the preview first shows it.
---@field format? string|string[] The extensions of the files to write.
---@field bits? 8|16|32 The depth of a picture.
---@field range? number[]|number[][]|"auto" The values that are black and white: a pair, or one for each lane.
---@field srgb? boolean|"already" Store linear colours as sRGB, or mark those that are sRGB already.
---@field channels? "rg"|"ya" What two lanes are: red and green, or grey and alpha.
---@field mips? boolean|{ coverage?: number, normal?: boolean, weighted?: boolean } A DDS file's smaller levels.
---@field compress? "bc1"|"bc3"|"bc4"|"bc5"|"bc7" A DDS file's block compression.
---@field sequence? boolean Write every frame, and not only the last.
---@field sheet? integer[] Columns and rows: the frames, or a volume's slices, as one picture.

---@class cl.ParamOptions
---@field type? "integer"|"float"|"boolean"|"string"|"vector"|"color"|"path"
---@field min? number
---@field max? number
---@field step? number
---@field choices? any[]
---@field help? string
---@field live? boolean A change reaches `frame.params`, and the script does not run again.

---@class cl.LoadOptions
---@field type? cl.TypeName|"mesh"
---@field shape? cl.Shape
---@field srgb? boolean Make sRGB colours linear.
---@field layer? string The part, layer or channels of an EXR file.
---@field window? "data"|"display" Which window of an EXR file.
---@field alpha? boolean Whether the spare bit of a 16-bit TGA file is alpha.
---@field member? string Which array of a `.npz` file.
---@field part? string Which object, group or node of a mesh.
---@field tangents? boolean Give a mesh MikkTSpace tangents, if it has none.
---@field big_endian? boolean For a file with no header.
---@field bits? 8|16|32 The depth of a `.raw` heightmap.
---@field separator? string Between the cells of a table.
---@field skip? integer How many rows at the top of a table are not data.
---@field skip_last? integer How many at its end are not.
---@field comments? boolean Whether rows that start with `#` are skipped.
---@field columns? string|integer|(string|integer)[] Titles, or numbers from 1, such as `"2.."`.
---@field image? boolean Make an image, not a buffer.

---@class cl.FileOptions: cl.LoadOptions
---@field label? string

---@class cl.InputOptions: cl.LoadOptions
---@field meaning? "numbers"|"pixels" Whether a change of type keeps the values, or the brightness.
---@field default? fun(): cl.Buffer|table|nil

---@class cl
cl = {}

--- A null pointer, as a kernel's argument.
---@type userdata
cl.null = nil

--- Every device.
---@return cl.Device[]
function cl.devices() end

--- The current device, or the best that a selector allows.
---@param selector? integer|string An index, `"gpu"`, `"cpu"` or part of a name.
---@return cl.Device
function cl.device(selector) end

--- What the driver says of an object.
---@param object cl.Device|cl.Program|cl.Kernel|cl.Buffer|cl.Event
---@return table<string, any>
function cl.info(object) end

--- A further in-order queue on the current device.
---@param options? { profile?: boolean, label?: string }
---@return cl.Queue
function cl.queue(options) end

--- Calls `body` with a queue or device current.
---@param target cl.Queue|cl.Device
---@param body function|cl.Kernel|cl.Native
---@param ... any
---@return any ...
function cl.with(target, body, ...) end

--- Later work on the current queue waits for these.
---@param ... cl.Event
---@return cl.Event
function cl.after(...) end

--- An event for all work so far on the current queue.
---@return cl.Event
function cl.marker() end

--- Waits for every queue.
function cl.finish() end

--- A monotonic clock, in seconds.
---@return number
function cl.now() end

--- A zero-filled buffer.
---@param type cl.TypeName
---@param shape cl.Shape
---@param options? { label?: string, zero?: boolean } With `zero = false` its contents are undefined.
---@return cl.Buffer
function cl.buffer(type, shape, options) end

--- A buffer from a list of elements or a string of bytes.
---@param type cl.TypeName
---@param data any[]|string
---@param options? { shape?: cl.Shape, label?: string }
---@return cl.Buffer
function cl.upload(type, data, options) end

--- A type of a program's, laid out as the device has it; or a built-in one.
---@param program cl.Program
---@param name string
---@return cl.Type
---@overload fun(name: string): cl.Type
function cl.type(program, name) end

--- A zero-filled 2D or 3D image.
---@param format string Such as `"rgba8"` or `"r32f"`.
---@param shape integer[]
---@param options? { label?: string }
---@return cl.Buffer
function cl.image(format, shape, options) end

---@class cl.SamplerOptions
---@field filter? "nearest"|"linear"
---@field address? "none"|"edge"|"border"|"repeat"|"mirror"
---@field normalized? boolean
---@field label? string

--- How a kernel reads an image.
---@param options? cl.SamplerOptions
---@return cl.Sampler
function cl.sampler(options) end

--- Reads a file, relative to the main script. A mesh or a `.npz` file gives a record, and a `.json` file plain data.
---@param path string
---@param options? cl.FileOptions
---@return cl.Buffer|any
function cl.load(path, options) end

--- Writes a buffer, an image, a record or plain data, relative to the main script.
---@param path string
---@param value any
---@param options? cl.OutputOptions
function cl.save(path, value, options) end

--- The sorted paths that match a pattern.
---@param glob string
---@return string[]
function cl.files(glob) end

--- Builds an OpenCL C file.
---@param path string
---@param options? cl.BuildOptions
---@return cl.Program
function cl.program(path, options) end

--- Builds OpenCL C text.
---@param text string
---@param options? cl.BuildOptions
---@return cl.Program
function cl.source(text, options) end

--- The argument for a `local T *`.
---@param count integer Elements, not bytes.
---@return userdata
function cl.local_array(count) end

--- The event that has this `handle`.
---@param handle integer
---@return cl.Event? event Nil for 0.
function cl.event_from_handle(handle) end

--- An event that waits for its `complete` or `fail`.
---@return cl.Event
function cl.user_event() end

--- Waits for events, and raises if one has failed.
---@param ... cl.Event
function cl.wait(...) end

--- A Lua function, or code that the embedding program has registered, as a step for a queue.
---@param body function|string
---@return cl.Native
function cl.native(body) end

--- A C `void (*)(void *args)`, where `args` is the struct of `types`.
---@param address integer
---@param types string[]
---@return cl.Native? native Nil for 0.
function cl.native_from_pointer(address, types) end

--- As `native_from_pointer`, for a function of a shared library.
---@param path string
---@param symbol string
---@param types string[]
---@return cl.Native
function cl.native_from_library(path, symbol, types) end

--- Lends a buffer to a native kernel for reading only.
---@param buffer cl.Buffer
---@return userdata
function cl.const(buffer) end

--- A destructor that the embedding program has registered.
---@param name string
---@return cl.Destructor
function cl.destructor(name) end

--- A C `void (*)(cl_mem, void *user_data)`.
---@param address integer
---@return cl.Destructor? destructor Nil for 0.
function cl.destructor_from_pointer(address) end

--- Makes an error object, for `error` to raise.
---@param parts? string|{ message?: string, code?: integer, cause?: any }
---@return cl.Error
function cl.error(parts) end

--- Whether a value is an error object.
---@param value any
---@return boolean
function cl.is_error(value) end

--- Declares a param, and gives its value.
---@param name string
---@param default any
---@param options? cl.ParamOptions
---@return any
function cl.param(name, default, options) end

--- The read-only buffer, record or plain data that the client supplied, or else what `default` gives.
---@param name string
---@param options? cl.InputOptions
---@return cl.Buffer|any
function cl.input(name, options) end

--- Publishes a buffer, an image, a record or plain data, as it is now.
---@param name string
---@param value any
---@param options? cl.OutputOptions
function cl.output(name, value, options) end

--- Calls `body` for each frame, until `cl.stop`. A run that is not live has `warmup` frames and then `frames`, each of
--- `dt` seconds.
---@param body fun(frame: cl.Frame)
---@param options? { frames?: integer, warmup?: integer, dt?: number }
function cl.on_frame(body, options) end

--- Ends the frames after this one.
function cl.stop() end

--- A button in the preview, and `--do NAME` on the command line.
---@param name string
---@param body fun()
function cl.action(name, body) end

--- Shows a warning with the script's line, once for each message and line in a run.
---@param message string
function cl.warn(message) end

--- Shows a progress bar, as the device gets there.
---@param done number
---@param total number
---@param label? string
function cl.progress(done, total, label) end

--- State that survives reloads, and is made again when a key differs.
---@generic T
---@param name string
---@param init fun(): T
---@param ... any Keys.
---@return T
function cl.keep(name, init, ...) end

--- The results of `body(...)`, computed again only when something that it depends on has changed.
---@param name string
---@param body function
---@param ... any
---@return any ...
function cl.stage(name, body, ...) end

return cl
