//! `cl.save`.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use mlua::{Lua, Value};

use super::{Api, Declared, encoding, payload};
use crate::{
    compute::Memory,
    error::{Error, Result},
    formats::{self, Batch, Encoding, Format, Replaced, Sequence},
    lua::{
        binding::Env,
        runtime::convert::{Options, arg},
    },
    pipeline::Payload,
};

/// What a run's saves leave to be done at its end.
#[derive(Default)]
pub struct Saves {
    /// By the path that the script gives for each frame.
    sequences: RefCell<BTreeMap<PathBuf, (Sequence, Batch)>>,
    /// The way back from each save that was made while a name from the client could still turn out to be mistyped.
    replaced: RefCell<BTreeMap<PathBuf, Replaced>>,
    has_warned_of_sequence: Cell<bool>,
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    let (declared, saves) = (api.records.declared.clone(), api.records.saves.clone());
    api.effect("save", move |lua, env, (path, value, options): (Value, Value, Value)| {
        let encoding = encoding::read(&Options::new(&options, "cl.save", &encoding::OPTIONS)?, &declared)?;
        let path = env.files().data_path(&arg::<PathBuf>(&path, "cl.save's path")?);
        let save = Save { env, declared: &declared, saves: &saves, path: &path };
        let saved = match &value {
            Value::String(text) if encoding.formats.is_empty() && Format::of_path(&path) != Some(Format::Json) => {
                save.replacing(std::slice::from_ref(&path), || formats::save_bytes(&path, &text.as_bytes()))
            }
            _ if encoding.sequence.is_some() => save.frames(frames_in(lua, &value)?, &encoding),
            _ => save.still(&payload::from_lua(lua, &value, "cl.save's value")?, &encoding),
        };
        Ok(saved.map_err(|error| error.within(format_args!("cannot save {}", env.files().name(&path))))?)
    })
}

enum Frames {
    /// A whole sequence, as a list of buffers.
    All(Vec<Payload<Memory>>),
    Next(Payload<Memory>),
}

fn frames_in(lua: &Lua, value: &Value) -> mlua::Result<Frames> {
    let is_list = value.as_table().is_some_and(|list| list.raw_get::<Value>(1).is_ok_and(|first| first.is_userdata()));
    if !is_list {
        return payload::from_lua(lua, value, "cl.save's value").map(Frames::Next);
    }
    let frames = arg::<Vec<Value>>(value, "cl.save's frames")?;
    frames.iter().map(|frame| payload::from_lua(lua, frame, "a frame")).collect::<mlua::Result<_>>().map(Frames::All)
}

/// One call of `cl.save`.
struct Save<'a> {
    env: &'a Env,
    declared: &'a Declared,
    saves: &'a Saves,
    path: &'a Path,
}

impl Save<'_> {
    /// Whether the script is being run only to look at it.
    fn is_held_back(&self) -> bool {
        self.env.services().describing || self.env.pipeline().is_inspected.get()
    }

    /// Runs `write`, which replaces these files.
    fn replacing(&self, paths: &[PathBuf], write: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.is_held_back() {
            return Ok(());
        }
        self.env.files().writing(paths, || {
            if self.could_be_mistaken() {
                let mut replaced = self.saves.replaced.borrow_mut();
                for path in paths {
                    if !replaced.contains_key(path) {
                        replaced.insert(path.clone(), Replaced::before_saving(path)?);
                    }
                }
            }
            write()
        })
    }

    /// Whether the run will fail for a wrong name, unless the script has yet to declare that.
    fn could_be_mistaken(&self) -> bool {
        let (pipeline, schema) = (self.env.pipeline(), self.declared.schema.borrow());
        !pipeline.is_live.get() && pipeline.check_names(&schema, &self.env.services().actions).is_err()
    }

    fn still(&self, payload: &Payload<Memory>, encoding: &Encoding) -> Result<()> {
        let (stem, encoding) = encoding.for_path(self.path)?;
        let plans = encoding.plans(&payload.form())?;
        if self.is_held_back() {
            return Ok(());
        }
        let paths: Vec<_> = plans.iter().map(|plan| plan.path(&stem, None)).collect();
        payload.outgoing(self.env.work())?.with_data(|data| match &plans[..] {
            [plan] => self.replacing(&paths, || plan.save(&paths[0], data).map(drop)),
            _ => {
                let batch = self.new_batch(&paths)?;
                plans.iter().zip(&paths).try_for_each(|(plan, path)| plan.add_to(&batch, path, data).map(drop))?;
                self.replacing(&paths, || batch.commit())
            }
        })
    }

    fn new_batch(&self, paths: &[PathBuf]) -> Result<Batch> {
        paths.iter().try_for_each(|path| self.env.files().store.admit(path)).map(|()| Batch::default())
    }

    fn frames(&self, frames: Frames, encoding: &Encoding) -> Result<()> {
        let (stem, encoding) = encoding.for_path(self.path)?;
        let begin = || Ok((Sequence::new(stem.clone(), encoding.clone()), self.new_batch(&[self.path.into()])?));
        let add = |(sequence, batch): &mut (Sequence, Batch), frame: &Payload<Memory>| {
            frame.outgoing(self.env.work())?.with_data(|data| sequence.add(batch, data))
        };
        match frames {
            _ if self.is_held_back() => Ok(()),
            Frames::All(frames) => {
                encoding.check_frame_count(frames.len())?;
                let mut whole = begin()?;
                frames.iter().try_for_each(|frame| add(&mut whole, frame))?;
                let (sequence, batch) = whole;
                sequence.finish(&batch)?;
                self.replacing(&batch.paths(), || batch.commit())
            }
            Frames::Next(frame) if self.env.pipeline().is_live.get() => {
                if !self.saves.has_warned_of_sequence.replace(true) {
                    let warning = Error::new("a live script has no last frame, so its sequences are not saved");
                    self.env.compute().reporter().warn(&warning.at(self.env.call_stack()));
                }
                encoding.plans(&frame.form()).map(drop)
            }
            Frames::Next(_) if self.declared.is_warming_up(self.env) => Ok(()),
            Frames::Next(frame) => {
                // It is out of the map meanwhile: a callback could run, and save another frame.
                let begun = self.saves.sequences.borrow_mut().remove(self.path);
                let mut so_far = begun.map_or_else(begin, Ok)?;
                let added = add(&mut so_far, &frame);
                self.saves.sequences.borrow_mut().insert(self.path.into(), so_far);
                added
            }
        }
    }
}

impl Saves {
    /// For a run that has succeeded: puts the files of its sequences in their places.
    pub fn finish(&self, env: &Env) -> Result<()> {
        for (path, (sequence, batch)) in self.sequences.take() {
            let saved = sequence.finish(&batch).and_then(|_| env.files().writing(&batch.paths(), || batch.commit()));
            saved.map_err(|error| error.within(format_args!("cannot save {}", env.files().name(&path))))?;
        }
        Ok(())
    }

    /// For a run that has failed because of a mistyped name: undoes what it saved without the value of that name.
    pub fn put_back(&self, error: Error) -> Error {
        let results: Vec<_> = self.replaced.take().into_values().map(Replaced::put_back).collect();
        let is_undone = !results.is_empty() && results.iter().all(Result::is_ok);
        let notes = results.into_iter().filter_map(Result::err).map(|failure| format!("{failure:#}"));
        notes
            .chain(is_undone.then(|| "the files that the script had saved are as they were before".into()))
            .fold(error, Error::with_note)
    }
}
