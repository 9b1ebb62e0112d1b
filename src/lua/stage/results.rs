//! A stage's results, out of the Lua state and back into one.

use mlua::{Lua, MultiValue, Value};

use super::dependencies::Recording;
use crate::{
    compute::Savepoint,
    data::Graph,
    lua::{
        binding::Env,
        capture::{
            Fingerprint, Purpose, fingerprint,
            graph::{self, Treat},
        },
    },
    pipeline::{Portable, Product, Stage},
};

/// The results in a form that outlives the state, unless a script could tell a copy from them.
pub(super) fn capture(
    lua: &Lua,
    env: &Env,
    inputs: &Fingerprint,
    recording: &Recording,
    results: &MultiValue,
) -> mlua::Result<Option<(Graph<Product>, Savepoint)>> {
    let (results, objects, mut memories) = (results.clone().into_vec(), lua.create_table()?, Vec::new());
    let mut product = |value: &Value| {
        // A copy of a module's table would not be that table.
        if recording.modules().any(|module| module.position(value).is_some()) {
            return Treat::Refuse(String::new());
        }
        if let Some(position) = inputs.position(value) {
            return Treat::Object(Product::Given(position));
        }
        let Treat::Object(portable) = env.treat_portable(value) else { return Treat::plain(value) };
        let Portable::Memory(memory) = portable else { return Treat::Object(Product::Made(portable)) };
        // Nor would a copy of a slice be part of the buffer that it was taken from.
        if recording.modules().chain([inputs]).any(|print| print.reaches_allocation(memory.allocation_id())) {
            return Treat::Refuse(String::new());
        }
        memories.push(memory);
        Treat::Object(Product::Memory(memories.len() - 1))
    };
    let (graph, refused) = graph::capture(lua, &results, &|_| String::new(), &mut |value| {
        let treatment = product(value);
        if let Treat::Object(_) = treatment {
            objects.raw_push(value)?;
        }
        Ok(treatment)
    })?;
    if !refused.is_empty() {
        return Ok(None);
    }
    // The copy of a table with holes can have another length, or another order in `pairs`.
    let mut originals = objects.sequence_values();
    let (copies, _) = graph::restore(lua, &graph, &mut |_| originals.next().unwrap_or(Ok(Value::Nil)))?;
    let tables =
        |values: &[Value]| fingerprint(lua, Purpose::Stage, values, &|_, _| Ok(())).map(|print| print.digest());
    if tables(&copies.into_vec())? != tables(&results)? {
        return Ok(None);
    }
    Ok(Some((graph, env.work().save(&memories)?)))
}

/// A copy of remembered results that the script may do anything to.
pub(super) fn copy(lua: &Lua, env: &Env, inputs: &Fingerprint, stage: &Stage) -> mlua::Result<MultiValue> {
    let memories = stage.memories.copies();
    let (results, _) = graph::restore(lua, &stage.results, &mut |product| match product {
        Product::Memory(index) => env.revive(lua, &Portable::Memory(memories[*index].clone())),
        Product::Made(portable) => env.revive(lua, portable),
        Product::Given(position) => inputs.reached_at(*position),
    })?;
    Ok(results)
}
