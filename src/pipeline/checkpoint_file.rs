//! The file of a checkpoint, in which memory that has not changed stays where it is.
//!
//! It begins with a version line, and a line with the offset of the index and a number that no other writing has.
//! The index is a line of JSON, which the sources follow, and it says where each allocation is. A new checkpoint goes
//! into the room that the last does not use, and rewriting the second line puts it in force. So a process that is
//! killed at any moment leaves one of the two whole.

use std::{
    collections::HashMap,
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    ops::Range,
    path::Path,
};

use crate::{
    error::{Error, Result},
    formats::write_atomically,
};

pub const VERSION_LINE: &str = "clhost checkpoint 3\n";
const HEAD_BYTES: u64 = (VERSION_LINE.len() + 20 + 1 + 32 + 1) as u64;

/// What is where in a checkpoint's file.
#[derive(Default)]
pub struct Layout {
    /// The two lines at its start.
    head: String,
    /// The bytes of each allocation, by its version.
    allocations: HashMap<u64, Range<u64>>,
    /// The index and the sources.
    index: Range<u64>,
}

/// Writes the allocation that has this place in the list.
pub type WriteAllocation<'a> = &'a dyn Fn(usize, &mut dyn Write) -> Result<()>;

/// The first gap of `bytes` between the ranges, which then has its own.
fn claim(used: &mut Vec<Range<u64>>, bytes: u64) -> Range<u64> {
    let (mut start, mut place) = (0, 0);
    while let Some(next) = used.get(place).filter(|next| next.start < start + bytes) {
        (start, place) = (start.max(next.end), place + 1);
    }
    used.insert(place, start..start + bytes);
    start..start + bytes
}

impl Layout {
    /// Of a file that has been read.
    pub fn new(head: String, index: Range<u64>) -> Self {
        Self { head, allocations: HashMap::new(), index }
    }

    /// Notes that these bytes of the file are the contents of the allocation that has this version.
    pub fn add(&mut self, version: u64, bytes: Range<u64>) {
        self.allocations.insert(version, bytes);
    }

    fn used(&self) -> Vec<Range<u64>> {
        let mut used: Vec<_> = self.allocations.values().cloned().chain([0..HEAD_BYTES, self.index.clone()]).collect();
        used.sort_by_key(|range| range.start);
        used
    }

    fn end(&self) -> u64 {
        self.allocations.values().map(|range| range.end).fold(self.index.end, u64::max)
    }

    /// The file, if it is still as this says: a supervisor may have removed it, or put another in its place.
    fn reopen(&self, path: &Path) -> Option<File> {
        let (mut file, mut head) = (File::options().read(true).write(true).open(path).ok()?, [0; HEAD_BYTES as usize]);
        file.read_exact(&mut head).ok()?;
        (head == self.head.as_bytes() && file.metadata().ok()?.len() >= self.end()).then_some(file)
    }

    /// Writes the next checkpoint, of allocations that have these versions and sizes, and gives its layout.
    /// `index` is given their offsets, and makes the index and the sources.
    pub fn write_next(
        &self,
        path: &Path,
        allocations: &[(u64, usize)],
        write_allocation: WriteAllocation<'_>,
        index: impl FnOnce(Vec<u64>) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let has_any = allocations.iter().any(|(version, _)| self.allocations.contains_key(version));
        let (file, nothing) = (has_any.then(|| self.reopen(path)).flatten(), Self::default());
        let last = if file.is_some() { self } else { &nothing };
        let (mut next, mut used, mut changed) = (Self::default(), last.used(), Vec::new());
        for (place, &(version, bytes)) in allocations.iter().enumerate() {
            next.allocations.entry(version).or_insert_with(|| match last.allocations.get(&version) {
                Some(unchanged) => unchanged.clone(),
                None => changed.push_mut((place, claim(&mut used, bytes as u64))).1.clone(),
            });
        }
        let index = index(allocations.iter().map(|(version, _)| next.allocations[version].start).collect())?;
        next.index = claim(&mut used, index.len() as u64);
        let mut number = [0; 16];
        getrandom::fill(&mut number).map_err(|cause| Error::new(cause.to_string()))?;
        next.head = format!("{VERSION_LINE}{:020} {:032x}\n", next.index.start, u128::from_le_bytes(number));

        match file {
            Some(mut file) => {
                next.fill(&mut file, &changed, write_allocation, &index)?;
                // What is past the end does no harm if it has to stay.
                let _ = file.set_len(next.end());
            }
            None => write_atomically(path, |draft| next.fill(draft, &changed, write_allocation, &index))?,
        }
        Ok(next)
    }

    fn fill(
        &self,
        out: &mut (impl Write + Seek),
        changed: &[(usize, Range<u64>)],
        write_allocation: WriteAllocation<'_>,
        index: &[u8],
    ) -> Result<()> {
        for (place, range) in changed {
            out.seek(SeekFrom::Start(range.start)).map_err(Error::from_cause)?;
            write_allocation(*place, out)?;
        }
        for (offset, bytes) in [(self.index.start, index), (0, self.head.as_bytes())] {
            out.seek(SeekFrom::Start(offset)).and_then(|_| out.write_all(bytes)).map_err(Error::from_cause)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// Follows the file's head to its index, which here is only the offsets, and gives the allocations.
    fn read(path: &Path, sizes: impl Iterator<Item = usize>) -> Vec<Vec<u8>> {
        let file = std::fs::read(path).unwrap();
        let at: usize = str::from_utf8(&file[VERSION_LINE.len()..][..20]).unwrap().parse().unwrap();
        let offsets: Vec<usize> =
            serde_json::from_slice(file[at..].split(|&byte| byte == b'\n').next().unwrap()).unwrap();
        offsets.into_iter().zip(sizes).map(|(offset, size)| file[offset..][..size].to_vec()).collect()
    }

    #[test]
    fn only_what_changed_is_written_and_a_failure_leaves_the_last_checkpoint() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let (path, mut layout) = (folder.path().join("checkpoint"), Layout::default());
        let contents = |&(version, size): &(u64, usize)| vec![version as u8; size];
        let (mut stored, mut versions) = (vec![(0, 0); 6], 0);
        for round in 0..300 {
            let (mut wanted, mut changed) = (stored.clone(), Vec::new());
            for (place, allocation) in wanted.iter_mut().enumerate().filter(|_| round == 0 || round % 3 > 0) {
                if round == 0 || (place > 0 && random.bool()) {
                    versions += 1;
                    *allocation = (versions, random.usize(1..1000));
                    changed.push(place);
                }
            }
            let (fails, written) = (round % 7 == 6 && !changed.is_empty(), RefCell::new(Vec::new()));
            let write = |place: usize, out: &mut dyn Write| {
                written.borrow_mut().push(place);
                out.write_all(&contents(&wanted[place])).unwrap();
                if fails && changed.last() == Some(&place) { Err(Error::new("killed")) } else { Ok(()) }
            };
            let next = layout.write_next(&path, &wanted, &write, |offsets| Ok(format!("{offsets:?}\n").into()));
            assert_eq!((written.take(), next.is_err()), (changed, fails));
            if let Ok(next) = next {
                (layout, stored) = (next, wanted);
            }
            assert_eq!(read(&path, stored.iter().map(|it| it.1)), stored.iter().map(contents).collect::<Vec<_>>());
            assert!(path.metadata().unwrap().len() < 3 * 6 * 1000);
        }

        std::fs::write(&path, vec![b'x'; 20_000]).unwrap();
        let write =
            |place: usize, out: &mut dyn Write| out.write_all(&contents(&stored[place])).map_err(Error::from_cause);
        layout.write_next(&path, &stored, &write, |offsets| Ok(format!("{offsets:?}\n").into())).unwrap();
        assert_eq!(read(&path, stored.iter().map(|it| it.1)), stored.iter().map(contents).collect::<Vec<_>>());
    }
}
