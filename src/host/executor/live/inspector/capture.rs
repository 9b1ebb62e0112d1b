//! A recording, and what can be learnt from it. Elements are compared on the host.

use std::collections::HashSet;

use serde_json::{Value as Json, json};

use crate::{
    compute::{Memory, Recorded, Recording, Touched, Work, first_non_finite},
    data::{Array, Field, Number, Part, Scalar, Type, zeroed},
    error::{Error, Result, sized},
    host::looking::Moment,
    pipeline::{Payload, Pending},
};

/// The most changes of one element that are listed.
const MOST_CHANGES: usize = 200;

pub struct Capture {
    recording: Recording,
    outputs: Pending,
    /// The command and the buffer that were last chosen.
    chosen: Option<(usize, usize)>,
}

fn not_kept() -> Error {
    Error::new("its contents were left out, for lack of room or because the script has its handle")
}

impl Capture {
    pub fn new(recording: Recording, outputs: Pending) -> Self {
        Self { recording, outputs, chosen: None }
    }

    fn writes(&self) -> impl Iterator<Item = (usize, usize, &Touched)> {
        self.recording.commands().iter().enumerate().flat_map(|(command, recorded)| {
            let written = recorded.buffers.iter().enumerate().filter(|(_, touched)| touched.is_written());
            written.map(move |(buffer, touched)| (command, buffer, touched))
        })
    }

    fn touched(&self, command: usize, buffer: usize) -> Result<&Touched> {
        let found = self.recording.commands().get(command).and_then(|recorded| recorded.buffers.get(buffer));
        found.ok_or_else(|| Error::new("the capture has no such buffer"))
    }

    pub fn describe(&self, title: String, error: Option<Error>, budget: usize) -> Json {
        let is_whole = |touched: &Touched| touched.contents.iter().all(Option::is_some);
        let describe = |recorded: &Recorded| {
            let buffer = |it: &Touched| json!({ "name": it.name, "about": it.description, "written": it.is_written() });
            let times = recorded.event.as_ref().and_then(|event| event.times().ok());
            json!({
                "name": recorded.name,
                "place": recorded.place.as_ref().map(ToString::to_string),
                "text": recorded.place.as_ref().and_then(|place| place.text.as_deref()).map(str::trim),
                "stage": recorded.stage,
                "call": recorded.library_call,
                "seconds": times.map(|[.., started, finished]| finished.saturating_sub(started) as f64 * 1e-9),
                "values": recorded.values,
                "buffers": recorded.buffers.iter().map(buffer).collect::<Json>(),
            })
        };
        let commands = self.recording.commands();
        let mut notes: Vec<_> = error.iter().map(|error| format!("It ended early: {error:#}")).collect();
        match commands.iter().filter(|recorded| !recorded.buffers.iter().all(is_whole)).count() {
            0 => {}
            count => notes.push(format!(
                "Some buffers of {count} of the commands are left out: they are over the {} that may be kept \
                 (--history-limit), or the script has their handles.",
                sized(budget)
            )),
        }
        if self.recording.left_out() > 0 {
            notes.push(format!("The last {} commands are left out.", self.recording.left_out()));
        }
        json!({ "title": title, "notes": notes, "commands": commands.iter().map(describe).collect::<Json>() })
    }

    /// Gives the buffer, whose elements [`trace`](Self::trace) then follows.
    pub fn choose(&mut self, work: &Work, command: usize, buffer: usize, moment: Moment) -> Result<Memory> {
        let contents = match (moment, &self.touched(command, buffer)?.contents) {
            (Moment::Before, [Some(contents), _]) | (Moment::After, [_, Some(contents)]) => contents.clone(),
            (Moment::Difference, [Some(before), Some(after)]) => {
                work.upload(difference(&work.read(before, Part::Whole)?, &work.read(after, Part::Whole)?)?, None)?
            }
            _ => return Err(not_kept()),
        };
        self.chosen = Some((command, buffer));
        Ok(contents)
    }

    fn output(&self, name: &str) -> Option<&Memory> {
        let member = |(at, _)| match &self.outputs.get(&name[..at])?.0 {
            Payload::Record(members) => members.get(&name[at + 1..]),
            _ => None,
        };
        match self.outputs.get(name).map(|(whole, _)| whole).or_else(|| name.rmatch_indices('/').find_map(member))? {
            Payload::Memory(saved) => saved.views().first(),
            _ => None,
        }
    }

    /// All the versions that an allocation has had in the capture, given one of them.
    fn lineage(&self, version: u64) -> HashSet<u64> {
        let (steps, mut versions): (Vec<_>, _) =
            (self.writes().map(|(.., touched)| touched.versions).collect(), HashSet::from([version]));
        for (known, step) in steps.iter().rev().map(|step| (1, step)).chain(steps.iter().map(|step| (0, step))) {
            if versions.contains(&step[known]) {
                versions.extend(step);
            }
        }
        versions
    }

    /// The commands that changed an element, with its values.
    pub fn trace(&self, work: &Work, output: Option<&str>, at: &[usize]) -> Result<Json> {
        let (name, view) = match (output, self.chosen) {
            (Some(name), _) => {
                let missing = || Error::new(format!("'{name}' is not a buffer that was published in the capture"));
                (name, self.output(name).ok_or_else(missing)?)
            }
            (None, chosen) => {
                let (command, buffer) = chosen.ok_or_else(|| Error::new("no buffer has been chosen"))?;
                let touched = self.touched(command, buffer)?;
                (touched.name.as_str(), touched.contents.iter().flatten().next().ok_or_else(not_kept)?)
            }
        };
        let index = view.shape().index(&at.iter().map(|&at| at as i64).collect::<Vec<_>>())?;
        let element = |version: u64| -> Result<Option<String>> {
            let Some(whole) = self.recording.snapshot(version) else { return Ok(None) };
            let contents = whole.reshaped(view.offset(), view.ty().clone(), view.shape());
            let array = work.read(&contents, Part::Span { offset: index, count: Some(1) })?;
            Ok(Some(view.ty().spell(array.bytes())))
        };
        let (lineage, mut changes, mut unknown) = (self.lineage(view.version()), Vec::new(), 0);
        // A command may have the allocation as several of its arguments.
        let mut seen = HashSet::new();
        for (command, buffer, Touched { versions, .. }) in self.writes() {
            if !lineage.contains(&versions[1]) || !seen.insert(command) {
                continue;
            }
            match (element(versions[0])?, element(versions[1])?) {
                (Some(before), Some(after)) if before == after => {}
                (Some(before), Some(after)) if changes.len() < MOST_CHANGES => {
                    changes.push(json!({ "command": command, "buffer": buffer, "before": before, "after": after }));
                }
                _ => unknown += 1,
            }
        }
        Ok(json!({ "element": format!("{name}{at:?}"), "changes": changes, "writers": seen.len(), "unknown": unknown }))
    }

    /// The first command with a NaN or an infinity in what it wrote. Says whether it already had one in what it read.
    pub fn first_flaw(&self, work: &Work) -> Result<Json> {
        let flaw = |touched: &Touched, moment: usize| -> Result<Option<String>> {
            let Some(contents) = &touched.contents[moment] else { return Ok(None) };
            if !contents.ty().leaves().iter().any(|(_, scalar)| scalar.is_float()) {
                return Ok(None);
            }
            let array = work.read(contents, Part::Whole)?;
            Ok(first_non_finite(&touched.name, (array.ty(), array.shape()), None, array.bytes()))
        };
        for (command, buffer, touched) in self.writes() {
            let Some(what) = flaw(touched, 1)? else { continue };
            let mut earlier = Vec::new();
            for other in &self.recording.commands()[command].buffers {
                earlier.extend(flaw(other, 0)?.map(|what| json!({ "what": what, "written": other.is_written() })));
            }
            return Ok(json!({ "command": command, "buffer": buffer, "what": what, "earlier": earlier }));
        }
        let unknown = self.writes().filter(|(.., touched)| touched.contents[1].is_none()).count();
        Ok(json!({ "command": null, "unknown": unknown + self.recording.left_out() }))
    }
}

/// After less before, as floats with the same lanes or fields. What has the same bits is 0, even if it is NaN.
fn difference(before: &Array, after: &Array) -> Result<Array> {
    let (own, float) = (after.ty(), Type::from(Scalar::Float));
    let leaves = own.leaves();
    let field = |(index, name)| Field { name, ty: float.clone(), offset: index * float.size() };
    let ty = match own.scalar() {
        Some(_) => Type::vector(Scalar::Float, own.lanes() as u8),
        None => {
            let fields = own.leaf_names().into_iter().enumerate().map(field).collect();
            Type::record(own.to_string(), leaves.len() * float.size(), fields)
        }
    };
    let mut bytes = zeroed(after.shape().bytes(ty.size())?)?;
    let pairs = before.bytes().chunks(own.size()).zip(after.bytes().chunks(own.size()));
    for ((before, after), element) in pairs.zip(bytes.chunks_mut(ty.size())) {
        for (&(at, scalar), lane) in leaves.iter().zip(element.chunks_mut(float.size())) {
            let [before, after] = [before, after].map(|element| &element[at..at + scalar.size()]);
            let change = match (scalar.get(before), scalar.get(after)) {
                _ if before == after => 0.0,
                (Number::Int(before), Number::Int(after)) => after.wrapping_sub(before) as f64,
                (before, after) => after.as_f64() - before.as_f64(),
            };
            lane.copy_from_slice(&(change as f32).to_ne_bytes());
        }
    }
    Array::from_bytes(ty, after.shape(), bytes)
}
