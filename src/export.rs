//! Writing the outputs of a run into a folder: what `--out` is made of.

use std::{
    collections::{BTreeMap, VecDeque},
    ops,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;

use crate::{
    Array, Error, Output, OutputData, Readback, Remote, Result, Selection, Shape, Type,
    formats::{self, Batch, Outgoing, Range, Sequence, Written},
    parallel,
    pipeline::Payload,
};

/// One file is written by one thread, which cannot keep up with a disk's cache.
const FILES_AT_ONCE: usize = 4;

/// The files of one run. They appear together when it is [finished](Self::finish), or if it is dropped, not at all.
pub struct Export {
    folder: PathBuf,
    sequences: BTreeMap<String, Sequence>,
    /// After the sequences, whose files are in its folders.
    batch: Batch,
}

/// A file that an [`Export`] has written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExportedFile {
    /// Where it is.
    pub path: PathBuf,
    /// The name of its output.
    pub output: String,
    /// The type and shape of that, if it is an array.
    pub layout: Option<(Type, Shape)>,
    /// The values that are black and white: one pair for all the colours, one for each lane, or none.
    pub range: Vec<[f64; 2]>,
    /// Whether the values were stretched to that range because the script gave neither a range nor a format.
    pub is_stretched: bool,
    /// Its columns and rows, if it is a sheet.
    pub sheet: Option<[usize; 2]>,
    /// Which frames of a sequence it holds.
    pub frames: Option<ops::Range<usize>>,
}

impl ExportedFile {
    fn new(output: &str, Written { path, layout, range, is_stretched, sheet, frames }: Written) -> Self {
        let range = match range {
            Some(Range::Colours(pair)) => vec![pair],
            Some(Range::Lanes(pairs)) => pairs,
            _ => Vec::new(),
        };
        Self { path, output: output.into(), layout, range, is_stretched, sheet, frames }
    }
}

impl Export {
    /// The folder is made when it gets its first file.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), sequences: BTreeMap::new(), batch: Batch::default() }
    }

    /// Writes the next frame of a sequence, as [`HostBuilder::on_sequence`](crate::HostBuilder::on_sequence) gives it.
    pub fn add_frame(&mut self, frame: &Output) -> Result<()> {
        self.add_to_sequence(frame, &frame.in_memory()?)
    }

    fn add_to_sequence(&mut self, output: &Output, frame: &Payload<impl Outgoing>) -> Result<()> {
        let begin = || Sequence::new(self.folder.join(Output::file_stem(&output.name)), output.options.encoding());
        let sequence = self.sequences.entry(output.name.clone()).or_insert_with(begin);
        frame.with_data(|data| sequence.add(&self.batch, data)).map_err(|error| output.about(error))
    }

    /// Writes the outputs that the run has ended with, and puts all the files in their places.
    ///
    /// Those that are [held](crate::Delivery::OnRequest) are fetched from `host` a piece at a time, each while the one
    /// before is encoded. That is the quickest way, and takes the least memory.
    pub fn finish(mut self, outputs: &[Arc<Output>], host: &Remote) -> Result<Vec<ExportedFile>> {
        let (sequences, stills): (Vec<_>, Vec<_>) = outputs.iter().partition(|output| output.options.is_sequence());
        // One that no frame has published is a sequence of one.
        for output in sequences {
            if !self.sequences.contains_key(&output.name) {
                self.add_to_sequence(output, &outgoing(output, host)?)?;
            }
        }
        let mut jobs = Vec::new();
        for output in stills.into_iter().filter(|output| !self.sequences.contains_key(&output.name)) {
            jobs.extend(output.still_plans()?.into_iter().map(|plan| (output, plan)));
        }
        let results = Mutex::new(BTreeMap::<usize, Result<_>>::new());
        parallel::each(FILES_AT_ONCE, jobs.iter().enumerate(), |(index, (output, plan))| {
            if results.lock().values().all(Result::is_ok) {
                let path = plan.path(&self.folder.join(Output::file_stem(&output.name)), None);
                let written =
                    outgoing(output, host).and_then(|all| all.with_data(|data| plan.add_to(&self.batch, &path, data)));
                results.lock().insert(index, written.map(|written| ExportedFile::new(&output.name, written)));
            }
        });
        let mut files = results.into_inner().into_values().collect::<Result<Vec<_>>>()?;
        for (name, sequence) in self.sequences {
            files.extend(sequence.finish(&self.batch)?.into_iter().map(|written| ExportedFile::new(&name, written)));
        }
        files.sort_by(|a, b| a.output.cmp(&b.output));
        self.batch.commit().map(|()| files)
    }
}

fn outgoing<'a>(output: &'a Output, host: &'a Remote) -> Result<Payload<Source<'a>>> {
    output.data.payload(&mut |data, member| match data {
        OutputData::Array(array) => Ok(Source::Here(array)),
        OutputData::Held { ty, shape } => {
            let name = member.map_or_else(|| output.name.clone(), |member| format!("{}/{member}", output.name));
            Ok(Source::Held { host, name, version: output.version, ty, shape: *shape })
        }
        _ => Err(output.left_on_device()),
    })
}

enum Source<'a> {
    Here(&'a Array),
    Held { host: &'a Remote, name: String, version: u64, ty: &'a Type, shape: Shape },
}

impl Outgoing for Source<'_> {
    fn ty(&self) -> &Type {
        match self {
            Self::Here(array) => array.ty(),
            Self::Held { ty, .. } => ty,
        }
    }

    fn shape(&self) -> Shape {
        match self {
            Self::Here(array) => array.shape(),
            Self::Held { shape, .. } => *shape,
        }
    }

    fn each_piece(&self, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (host, name, version) = match self {
            Self::Here(array) => return array.each_piece(take),
            Self::Held { host, name, version, .. } => (host, name, *version),
        };
        let (mut bands, mut coming) = (formats::bands(self.ty(), self.shape()), VecDeque::<Readback>::new());
        loop {
            let wanted = bands.by_ref().take(2 - coming.len());
            coming.extend(wanted.map(|band| host.read_back([Selection::new(name).part(band.origin, band.size)])));
            let Some(readback) = coming.pop_front() else { return Ok(()) };
            let excerpts = readback.wait(Duration::MAX).transpose()?.unwrap_or_default();
            let piece = excerpts.first().filter(|it| it.output.version == version).and_then(|it| it.output.array());
            take(piece.ok_or_else(|| Error::new("the script published it again while it was being written"))?.bytes())?;
        }
    }
}
