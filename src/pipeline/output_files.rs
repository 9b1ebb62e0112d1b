//! The files that an output is written to.

use std::path::{Path, PathBuf};

use super::{Output, OutputData, Payload};
use crate::{
    data::Array,
    error::{Error, Result},
    formats::{Batch, Encoding, Form, Plan},
};

impl Output {
    /// Any text as a file's name, on any system. Characters that cannot be in one are written as `%XX`.
    pub fn file_stem(name: &str) -> String {
        let is_device = |stem: &str| {
            let stem = stem.to_uppercase();
            let numbered = stem.len() == 4 && stem.ends_with(|c: char| c.is_ascii_digit());
            ["CON", "PRN", "AUX", "NUL"].contains(&stem.as_str())
                || (numbered && ["COM", "LPT"].iter().any(|p| stem.starts_with(p)))
        };
        let reserved = name.starts_with('.') || is_device(name.split('.').next().unwrap_or_default());
        let escape = |(index, c): (usize, char)| match c {
            c if c.is_ascii_control() || r#"/\:*?"<>|%"#.contains(c) || (reserved && index == 0) => {
                format!("%{:02X}", c as u32)
            }
            c => c.into(),
        };
        name.chars().enumerate().map(escape).collect()
    }

    /// Writes its files into a folder, all of them or none, and gives their paths. They are in the formats that the
    /// script asks for. If it names none, they are `NAME.npy`, with `NAME.png` for 2D data; `NAME.json` for plain data;
    /// `NAME.glb` for a mesh; or `NAME.npz` for any other record.
    /// Of a sequence, this writes one frame as a still: see [`Export`](crate::Export).
    pub fn save_in(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let (batch, stem, payload) = (Batch::default(), folder.join(Self::file_stem(&self.name)), self.in_memory()?);
        let write = |plan: &Plan| payload.with_data(|data| plan.add_to(&batch, &plan.path(&stem, None), data));
        let paths = self.still_plans()?.iter().map(|plan| Ok(write(plan)?.path)).collect::<Result<_>>()?;
        batch.commit().map(|()| paths)
    }

    /// Writes the one of those files that has the extension of `path`.
    pub fn save_as(&self, path: &Path) -> Result<()> {
        let (plans, extension) = (self.still_plans()?, path.extension().unwrap_or_default().to_string_lossy());
        let plan = plans.iter().find(|plan| plan.extension.eq_ignore_ascii_case(&extension));
        let plan = plan.ok_or_else(|| self.refusal(&format!("'{extension}' is not among its formats")))?;
        let saved = self.in_memory()?.with_data(|data| plan.save(path, data));
        saved.map(drop).map_err(|error| error.within(format_args!("cannot write {}", path.display())))
    }

    /// The extensions of those files.
    pub fn extensions(&self) -> Vec<String> {
        self.still_plans().unwrap_or_default().into_iter().map(|plan| plan.extension).collect()
    }

    pub(crate) fn still_plans(&self) -> Result<Vec<Plan>> {
        let encoding = self.options.encoding();
        let sheet = encoding.sheet.filter(|_| encoding.sequence.is_none());
        Encoding { sheet, sequence: None, ..encoding }.plans(&self.data.form()).map_err(|error| self.about(error))
    }

    pub(crate) fn about(&self, error: Error) -> Error {
        error.within(format_args!("output '{}'", self.name))
    }

    /// Its contents, if they are all in host memory.
    pub(crate) fn in_memory(&self) -> Result<Payload<&Array>> {
        self.data.payload(&mut |data, _| {
            if let OutputData::Array(array) = data { Ok(array) } else { Err(self.left_on_device()) }
        })
    }
}

impl OutputData {
    fn form(&self) -> Form<'_> {
        match (self.layout(), self) {
            (Some((ty, shape)), _) => Form::Array(ty, shape),
            (_, Self::Record(members)) => {
                Form::Record(members.iter().map(|(path, member)| (&**path, member.form())).collect())
            }
            _ => Form::Value,
        }
    }

    /// `array` is given each buffer or image, with its path if it is a member of a record.
    pub(crate) fn payload<'a, M>(
        &'a self,
        array: &mut impl FnMut(&'a Self, Option<&str>) -> Result<M>,
    ) -> Result<Payload<M>> {
        let mut leaf = |data: &'a Self, path| match data {
            Self::Value(value) => Ok(Payload::Value(value.clone())),
            other => array(other, path).map(Payload::Memory),
        };
        let Self::Record(members) = self else { return leaf(self, None) };
        let members = members.iter().map(|(path, member)| Ok((path.clone(), leaf(member, Some(path))?)));
        members.collect::<Result<_>>().map(Payload::Record)
    }
}
