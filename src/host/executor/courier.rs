//! The thread that finishes readbacks: it waits for the device and moves the bytes, while the script runs on.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread::JoinHandle,
    time::Instant,
};

use crate::{
    compute::{HostPool, Parcel, Room, Sample, SampleKind, Summaries},
    data::{Array, Bytes, Lattice, Type},
    error::{Error, Result},
    host::{
        Notice,
        mailbox::Mailbox,
        protocol::{Event, Overseer},
    },
    pipeline::{Excerpt, Output, OutputData, Selection},
};

/// Further readbacks wait while this many are under way, since each holds a copy of its part on the device.
const MOST_UNDER_WAY: usize = 4;

/// What is left to do for one selection.
pub enum Remainder {
    Nothing(Excerpt),
    Elements(Arc<Output>, Type, Lattice, Parcel),
    Statistics(Arc<Output>, Type, Lattice, Parcel, Summaries),
    /// The parcel is the whole output, which is to be cut on the host.
    Cutting(Arc<Output>, Type, Lattice, Parcel, Selection),
    /// A whole record, and what is left to do for each of its arrays.
    Members(Arc<Output>, Vec<(String, Remainder)>),
}

impl Remainder {
    fn needs_scripts_thread(&self) -> bool {
        match self {
            Self::Nothing(_) => false,
            Self::Elements(.., parcel) | Self::Statistics(.., parcel, _) | Self::Cutting(.., parcel, _) => {
                parcel.needs_scripts_thread()
            }
            Self::Members(_, members) => members.iter().any(|(_, member)| member.needs_scripts_thread()),
        }
    }
}

/// A readback's number, and what is left of it.
type Job = (u64, Result<Vec<Remainder>>);

pub struct Courier {
    /// Started with the first job.
    thread: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
    shared: Arc<Shared>,
}

struct Shared {
    under_way: AtomicUsize,
    pool: Arc<HostPool>,
    /// When the host began, if transfers are to be timed.
    profile_epoch: Option<Instant>,
    mailbox: Arc<Mailbox>,
    overseer: Arc<dyn Overseer>,
}

impl Courier {
    pub fn new(mailbox: Arc<Mailbox>, overseer: Arc<dyn Overseer>, profile_epoch: Option<Instant>) -> Self {
        let (under_way, pool) = Default::default();
        Self { thread: None, shared: Arc::new(Shared { under_way, pool, profile_epoch, mailbox, overseer }) }
    }

    pub fn has_room(&self) -> bool {
        self.shared.under_way.load(SeqCst) < MOST_UNDER_WAY
    }

    /// Has the readback answered.
    pub fn send(&mut self, number: u64, remainders: Result<Vec<Remainder>>) {
        self.shared.under_way.fetch_add(1, SeqCst);
        if remainders.iter().flatten().any(Remainder::needs_scripts_thread) {
            return self.shared.answer((number, remainders));
        }
        if self.thread.is_none() {
            let ((sender, jobs), shared) = (mpsc::channel(), self.shared.clone());
            let thread = std::thread::Builder::new().name("clhost-readback".into());
            self.thread =
                thread.spawn(move || jobs.iter().for_each(|job| shared.answer(job))).ok().map(|it| (sender, it));
        }
        match &self.thread {
            Some((sender, _)) => drop(sender.send((number, remainders))),
            // The system has no thread to give, so the script waits.
            None => self.shared.answer((number, remainders)),
        }
    }

    /// Waits until all that has been sent is answered.
    pub fn finish(&mut self) {
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

impl Drop for Courier {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Shared {
    fn answer(&self, (number, remainders): Job) {
        let finish = || remainders?.into_iter().map(|remainder| self.finish(remainder)).collect();
        let excerpts = catch_unwind(AssertUnwindSafe(finish)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
        self.overseer.hear(Event::ReadBack { number, excerpts });
        self.under_way.fetch_sub(1, SeqCst);
        // The script's thread has buffers to take back, and perhaps readbacks that were waiting for room.
        self.mailbox.interrupt().signal().raise();
    }

    fn finish(&self, remainder: Remainder) -> Result<Excerpt> {
        match remainder {
            Remainder::Nothing(excerpt) => Ok(excerpt),
            Remainder::Elements(output, ty, lattice, parcel) => {
                let elements = Array::over(ty, lattice.shape()?, self.read(&parcel, true)?)?;
                Ok(Excerpt::of_elements(&output, &lattice, elements))
            }
            Remainder::Statistics(output, ty, lattice, parcel, summaries) => {
                Ok(Excerpt::of_statistics(&output, &ty, &lattice, summaries.read(&self.read(&parcel, false)?)))
            }
            Remainder::Cutting(output, ty, lattice, parcel, selection) => {
                let whole = Array::over(ty, lattice.whole, self.read(&parcel, false)?)?;
                selection.cut(&Arc::new(output.with_data(OutputData::Array(whole))))
            }
            Remainder::Members(record, members) => {
                let mut record = Arc::unwrap_or_clone(record);
                for (path, member) in members {
                    for (_, array) in Arc::unwrap_or_clone(self.finish(member)?.output).take_arrays() {
                        record.put_array(Some(path.clone()), array);
                    }
                }
                Ok(Excerpt::of_all(record.into()))
            }
        }
    }

    fn read(&self, parcel: &Parcel, is_for_client: bool) -> Result<Bytes> {
        let (started, fill) = (Instant::now(), &mut |room: &mut Room| parcel.read_to_room(room));
        let shared = is_for_client.then(|| self.overseer.make_room(parcel.bytes(), fill)).flatten();
        let bytes = shared.unwrap_or_else(|| parcel.read(&self.pool))?;
        if let Some(epoch) = self.profile_epoch {
            self.overseer.hear(Event::Notice(Notice::Timed(Sample {
                kind: SampleKind::Transfer,
                name: "readback".into(),
                stage: None,
                track: "readbacks".into(),
                start: (started - epoch).as_secs_f64(),
                seconds: started.elapsed().as_secs_f64(),
                bytes: bytes.len(),
            })));
        }
        Ok(bytes)
    }
}
