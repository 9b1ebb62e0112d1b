//! What a page fetches of an output by an address, and not by its socket: its files, and how it looks compressed.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use clhost::{Excerpt, Output, Remote, Selection};

use super::{board::Board, http::Refusal};

/// How long a download waits for a script that is stuck.
const PATIENCE: Duration = Duration::from_secs(60);
/// More pixels than a screen has are not compressed for a look.
const MOST_COMPRESSED: usize = 16 << 20;

pub struct Downloads<'a> {
    pub board: &'a Board,
    pub host: &'a Remote,
}

impl Downloads<'_> {
    fn output(&self, index: &str) -> Result<Arc<Output>, Refusal> {
        let output = index.parse().ok().and_then(|index: usize| Some(self.board.read().outputs.get(index)?.clone()));
        output.ok_or_else(|| Refusal::missing("output"))
    }

    fn fetch(&self, selection: Selection) -> anyhow::Result<Excerpt> {
        let excerpts = self.host.read_back([selection]).wait(PATIENCE);
        excerpts.context("the script has been too busy to hand it over")??.pop().context("it has not been read back")
    }

    /// `INDEX.EXTENSION`: one of the files that `--out` writes for an output, or for the record that it is a member of.
    pub fn file(&self, name: &str) -> Result<Vec<u8>, Refusal> {
        let (index, extension) = name.split_once('.').unwrap_or_default();
        let output = self.output(index)?;
        let output = self.board.read().records.get(&output.name).cloned().unwrap_or(output);
        if output.extensions().iter().all(|known| known != extension) {
            return Err(Refusal::missing("form of this output"));
        }
        let write = || {
            let folder = tempfile::tempdir()?;
            let path = folder.path().join("output").with_extension(extension);
            self.fetch(Selection::new(&output.name))?.output.save_as(&path)?;
            anyhow::Ok(std::fs::read(path)?)
        };
        write().map_err(|error| {
            let why = format!("cannot save '{}': {error:#}", output.name);
            self.board.log("warning", &format!("warning: {why}"));
            Refusal("500 Internal Server Error", why)
        })
    }

    /// `INDEX/VERSION/X/Y/Z/WIDTH/HEIGHT/LOW/HIGH`: RGBA bytes, as a GPU would get them from some whole blocks of the
    /// output's compressed file. LOW and HIGH are what a range of "auto" comes to.
    pub fn compressed(&self, request: &str) -> Result<Vec<u8>, Refusal> {
        let malformed = || Refusal::malformed("it names no blocks of an output");
        let parts: Vec<_> = request.split('/').collect();
        let [index, place @ .., low, high] = &parts[..] else { return Err(malformed()) };
        let place: Vec<usize> =
            place.iter().map(|part| part.parse().ok()).collect::<Option<_>>().ok_or_else(malformed)?;
        let (&[version, x, y, z, width, height], Ok(low), Ok(high)) = (&place[..], low.parse(), high.parse()) else {
            return Err(malformed());
        };
        if width.saturating_mul(height) > MOST_COMPRESSED {
            return Err(malformed());
        }
        let part = self.fetch(Selection::new(&self.output(index)?.name).part([x, y, z], [width, height, 1]));
        let part = part
            .ok()
            .filter(|part| part.output.version == version as u64)
            .ok_or_else(|| Refusal::missing("version"))?;
        part.compressed([low, high]).map_err(Refusal::malformed)?.ok_or_else(|| Refusal::missing("compression"))
    }
}
