//! What a tool reads from a host: its schema, its outputs and its status.

use std::ffi::{c_char, c_int, c_void};

use host::{InputInfo, Output, OutputData, Param, Schema, Value};

use crate::{
    error::{attempt, clhost_error, guard},
    given,
    layout::{clhost_field, lend_fields},
    lent::{self, Arena},
    running::clhost_host,
    value::{self, clhost_value},
};

/// A param, for your own controls.
#[repr(C)]
pub struct clhost_param {
    /// Its name.
    pub name: *const c_char,
    /// "integer", "float", "boolean", "string", "vector", "color" or "path".
    pub kind: *const c_char,
    /// Its value now.
    pub value: *const clhost_value,
    /// Its value unless you set one.
    pub default_value: *const clhost_value,
    /// A list of the only values allowed; empty if there is no such rule.
    pub choices: *const clhost_value,
    /// The least value, or minus infinity.
    pub minimum: f64,
    /// The greatest value, or infinity.
    pub maximum: f64,
    /// A slider's step, or 0.
    pub step: f64,
    /// A line for the user, or NULL.
    pub help: *const c_char,
    /// Whether a change reaches the next frame, in place of running the script again.
    pub live: c_int,
}

/// An input that the script declares.
#[repr(C)]
pub struct clhost_input {
    /// Its name.
    pub name: *const c_char,
    /// The type that it is converted to; "mesh" for a file of one, or a record with positions; or NULL.
    pub element_type: *const c_char,
    /// Whether the script has no default for it.
    pub required: c_int,
    /// If its type is a struct, the fields that yours must have.
    pub fields: *const *const clhost_field,
    /// How many there are.
    pub field_count: usize,
}

/// What a script offers, in the order that it declared them.
#[repr(C)]
pub struct clhost_schema {
    /// From cl.param.
    pub params: *const *const clhost_param,
    /// How many there are.
    pub param_count: usize,
    /// From cl.input.
    pub inputs: *const *const clhost_input,
    /// How many there are.
    pub input_count: usize,
    /// From cl.action.
    pub actions: *const *const c_char,
    /// How many there are.
    pub action_count: usize,
    /// Whether it called cl.on_frame.
    pub has_frames: c_int,
}

/// One version of an output. It never changes.
#[repr(C)]
pub struct clhost_output {
    /// Its name.
    pub name: *const c_char,
    /// Grows each time that it is published, from 1.
    pub version: u64,
    /// Plain data, an array, or for a record a map of those by paths such as "faces/part". A cl_mem stays valid for
    /// commands that you queue before freeing the output.
    pub value: *const clhost_value,
    /// The two values that are black and white in a picture of it, or NULL if the script does not say.
    pub range: *const f64,
    /// How the script would have it shown, such as "heat" or "points"; or NULL.
    pub view: *const c_char,
    /// For an array of structs, their fields.
    pub fields: *const *const clhost_field,
    /// How many there are.
    pub field_count: usize,
    /// The library's own.
    pub internal: *const c_void,
}

/// The outputs as they all were at one moment.
#[repr(C)]
pub struct clhost_outputs {
    /// The index of the frame after the last one whose outputs are here.
    pub frame: u64,
    /// In the order of their names. They are freed with the set.
    pub outputs: *const *const clhost_output,
    /// For each, whether it is left from an earlier version of the script, or an earlier run.
    pub stale: *const c_int,
    /// How many there are.
    pub output_count: usize,
}

/// How a ticking host stands, in brief.
#[repr(C)]
pub struct clhost_status {
    /// sizeof(clhost_status).
    pub size: usize,
    /// The index of the next frame. The outputs of those before it have been delivered.
    pub frame: u64,
    /// Whether you have paused the frames.
    pub paused: c_int,
    /// Whether an error has stopped them.
    pub halted: c_int,
    /// Whether a reload, an action or another command is under way or waiting.
    pub busy: c_int,
    /// Zero.
    pub reserved: c_int,
}

fn lend_param(arena: &mut Arena, param: &Param) -> *const clhost_param {
    let lent = clhost_param {
        name: arena.text(&param.name),
        kind: arena.text(param.kind.name()),
        value: value::lend(arena, &param.value),
        default_value: value::lend(arena, &param.default),
        choices: value::lend(arena, &Value::List(param.choices.clone())),
        minimum: param.min.unwrap_or(f64::NEG_INFINITY),
        maximum: param.max.unwrap_or(f64::INFINITY),
        step: param.step.unwrap_or(0.0),
        help: arena.optional_text(param.help.as_deref()),
        live: param.live.into(),
    };
    arena.keep(lent)
}

fn lend_input(arena: &mut Arena, input: &InputInfo) -> *const clhost_input {
    let ty = input.ty.as_ref().map(ToString::to_string);
    let element_type = arena.optional_text(if input.is_mesh { Some("mesh") } else { ty.as_deref() });
    let (fields, field_count) = lend_fields(arena, input.ty.as_ref());
    let lent = clhost_input {
        name: arena.text(&input.name),
        element_type,
        required: input.required.into(),
        fields,
        field_count,
    };
    arena.keep(lent)
}

fn lend_schema(arena: &mut Arena, schema: &Schema) -> clhost_schema {
    clhost_schema {
        params: arena.list(&schema.params, lend_param),
        param_count: schema.params.len(),
        inputs: arena.list(&schema.inputs, lend_input),
        input_count: schema.inputs.len(),
        actions: arena.list(&schema.actions, |arena, name| arena.text(name)),
        action_count: schema.actions.len(),
        has_frames: schema.has_frames.into(),
    }
}

fn lend_data(arena: &mut Arena, data: &OutputData) -> *const clhost_value {
    match data {
        OutputData::Array(array) => value::lend_array(arena, (array.ty(), array.shape()), |lent| {
            lent.data = array.bytes().as_ptr().cast_mut().cast();
        }),
        OutputData::Device(array) => value::lend_array(arena, (array.ty(), array.shape()), |lent| {
            (lent.mem, lent.is_image) = (array.mem(), array.is_image().into());
            lent.event = array.event().map(host::Event::handle).unwrap_or_default().into();
        }),
        OutputData::Held { ty, shape, .. } => value::lend_array(arena, (ty, *shape), |_| {}),
        OutputData::Record(members) => value::lend_map(arena, members, lend_data),
        OutputData::Value(plain) => value::lend(arena, plain),
        _ => value::lend(arena, &Value::Nil),
    }
}

pub(crate) fn lend_output(arena: &mut Arena, output: std::sync::Arc<Output>) -> clhost_output {
    let value = lend_data(arena, &output.data);
    let (fields, field_count) = lend_fields(arena, output.layout().map(|(ty, _)| ty));
    let lent = clhost_output {
        name: arena.text(&output.name),
        version: output.version,
        value,
        range: output.options.range.map_or(std::ptr::null(), |range| arena.keep(range).cast()),
        view: arena.optional_text(output.options.view.as_deref()),
        fields,
        field_count,
        internal: std::sync::Arc::as_ptr(&output).cast(),
    };
    arena.keep(output);
    lent
}

/// Gives what the script declares, or NULL if it has not run yet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_get_schema(
    host: *mut clhost_host,
    schema: *mut *mut clhost_schema,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let slot = given::slot(schema, "the place for the schema")?;
        if let Some(schema) = given::object(host, "the host")?.with(|host| host.schema())? {
            *slot = lent::give(|arena| lend_schema(arena, &schema));
        }
        Ok(())
    })
}

/// Frees a schema.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_schema_free(schema: *mut clhost_schema) {
    // SAFETY: the crate's contract.
    unsafe { lent::free(schema) }
}

/// Gives the last finished version of an output, or NULL if there has been none. An array is not copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_get_output(
    host: *mut clhost_host,
    name: *const c_char,
    output: *mut *mut clhost_output,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let (slot, name) = (given::slot(output, "the place for the output")?, given::text(name, "the name")?);
        if let Some(output) = given::object(host, "the host")?.with(|host| host.output(name))? {
            *slot = lent::give(|arena| lend_output(arena, output));
        }
        Ok(())
    })
}

/// Frees an output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_output_free(output: *mut clhost_output) {
    let _ = attempt(|| {
        // SAFETY: the crate's contract.
        unsafe { lent::free(output) };
        Ok(())
    });
}

/// Gives every output as of one frame, where two calls of clhost_get_output may see two frames. No array is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_get_outputs(
    host: *mut clhost_host,
    outputs: *mut *mut clhost_outputs,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let slot = given::slot(outputs, "the place for the outputs")?;
        let set = given::object(host, "the host")?.with(|host| host.output_set())?;
        *slot = lent::give(|arena| clhost_outputs {
            frame: set.frame,
            outputs: arena.list(&set.outputs, |arena, output| {
                let lent = lend_output(arena, output.clone());
                arena.keep(lent)
            }),
            stale: arena.slice(set.outputs.iter().map(|output| set.stale.contains(&output.name).into()).collect()),
            output_count: set.outputs.len(),
        });
        Ok(())
    })
}

/// Frees a set of outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_outputs_free(outputs: *mut clhost_outputs) {
    let _ = attempt(|| {
        // SAFETY: the crate's contract.
        unsafe { lent::free(outputs) };
        Ok(())
    });
}

/// Fills in a status, whose `size` you have set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_get_status(host: *mut clhost_host, status: *mut clhost_status) -> *mut clhost_error {
    // SAFETY: the crate's contract, by which there are `size` bytes to write.
    guard(|| unsafe {
        let size = given::size(status, "the status")?;
        let now = given::object(host, "the host")?.with(|host| host.status())?;
        let [paused, halted, busy] = [now.paused, now.halted, now.busy].map(c_int::from);
        let whole = clhost_status { size, frame: now.frame, paused, halted, busy, reserved: 0 };
        status.cast::<u8>().copy_from((&raw const whole).cast(), size.min(size_of_val(&whole)));
        Ok(())
    })
}
