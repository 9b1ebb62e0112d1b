//! Host code as a step in a queue.

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind},
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use crate::compute::{
    Compute, Event, Interrupt, Memory,
    event::What,
    failure::{Failure, Fate, failures_reaching},
    gate::{Command, Use},
    staging::SMALL,
    transfer::hold,
};
use crate::{
    data::{Graph, Node, Shape, Type},
    driver::{Arg, DeviceKind, Job, Loan, NativeKernel, View, Window},
    error::{Error, Location, Result, code},
};

/// A step that last took less than this is waited for, on a GPU, for up to `PATIENCE`; see `Emulator::enqueue`.
const BRIEF: Duration = Duration::from_micros(20);
const PATIENCE: Duration = Duration::from_micros(60);

/// Code in a script's language that can run on any thread.
pub trait Step: Send + Sync {
    /// The objects of `args` are indices into `views`.
    fn run(&self, args: &Graph<usize>, views: Vec<View<'_>>) -> Result<Graph<()>>;
}

#[derive(Clone)]
pub enum Body {
    Script(Arc<dyn Step>),
    Foreign(NativeKernel),
}

pub struct Native {
    pub body: Body,
    pub name: RefCell<Rc<str>>,
    /// Its errors are the host's own findings, and need no introduction.
    pub(in crate::compute) speaks_for_itself: bool,
    was_brief: Arc<AtomicBool>,
}

/// A buffer among a step's arguments.
#[derive(Clone)]
pub struct Lent {
    pub memory: Rc<Memory>,
    pub writable: bool,
}

/// Where a view lies in the loans.
struct Seat {
    loan: Option<usize>,
    offset: usize,
    ty: Type,
    shape: Shape,
    writable: bool,
}

/// All that a step needs, free of the script's thread.
struct Call {
    body: Body,
    args: Graph<usize>,
    seats: Vec<Seat>,
    /// Unless its errors speak for themselves.
    name: Option<String>,
    place: Option<Location>,
}

impl Native {
    pub fn new(body: Body, name: &str) -> Self {
        Self { body, name: RefCell::new(name.into()), speaks_for_itself: false, was_brief: Arc::default() }
    }

    pub fn name(&self) -> Rc<str> {
        self.name.borrow().clone()
    }
}

impl Call {
    fn run(&self, windows: &[Window<'_>]) -> Result<Graph<()>> {
        let view = |seat: &Seat| {
            let window = seat.loan.map_or(Window::empty(), |loan| windows[loan]);
            window.view(seat.offset, seat.ty.clone(), seat.shape, seat.writable)
        };
        let result = catch_unwind(AssertUnwindSafe(|| match &self.body {
            Body::Script(step) => step.run(&self.args, self.seats.iter().map(view).collect()),
            Body::Foreign(kernel) => {
                Ok(Graph::of(&kernel.invoke(&mut foreign_args(&self.args, |index| view(&self.seats[index]))?)?))
            }
        }));
        result.unwrap_or_else(|payload| Err(Error::from_panic(&*payload))).map_err(|cause| {
            let Some(name) = &self.name else { return cause.at(self.place.clone()) };
            let error = Error::new(format!("native kernel '{name}' failed: {}", cause.message()));
            let error = if let Some(code) = cause.code() { error.with_code(code) } else { error };
            error.with_cause(cause).at(self.place.clone())
        })
    }
}

fn foreign_args<'a>(args: &Graph<usize>, view: impl Fn(usize) -> View<'a>) -> Result<Vec<Arg<'a>>> {
    let convert = |node: &Node| match node {
        Node::Object(index) => Ok(Arg::View(view(args.objects[*index]))),
        plain => args.tree(plain).map(Arg::Value),
    };
    args.roots.iter().map(convert).collect()
}

/// Fails a step that is dropped unrun, which happens only when the driver has failed.
struct Unrun(Arc<Fate>, u64);

impl Drop for Unrun {
    fn drop(&mut self) {
        let unrun =
            || Error::coded(code::EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "the driver did not run a native kernel");
        self.0.outcome.get_or_init(|| Err(vec![Failure::new(unrun(), self.1)]));
    }
}

fn job(call: Call, unrun: Unrun, upstream: Vec<Arc<Fate>>, interrupt: Arc<Interrupt>, brief: Arc<AtomicBool>) -> Job {
    Box::new(move |windows| {
        let Unrun(fate, number) = &unrun;
        let earlier = failures_reaching(&upstream, *number);
        let outcome = if earlier.is_empty() {
            fate.started.store(true, SeqCst);
            let started = Instant::now();
            let result = interrupt.check().and_then(|()| call.run(windows));
            brief.store(started.elapsed() < BRIEF, Relaxed);
            result.map_err(|error| vec![Failure::new(error, *number)])
        } else {
            Err(earlier)
        };
        drop(call);
        let _ = fate.outcome.set(outcome);
    })
}

impl Compute {
    /// Queues a step. Its event's outcome is what it returned.
    pub fn enqueue_native(&self, native: &Native, args: &Graph<Lent>) -> Result<Event> {
        let queue = match args.objects.first() {
            Some(first) => self.queue_for(&first.memory.device())?,
            None => self.queue()?,
        };
        let info = &queue.device.info;
        let (call, spans) = self.prepare_call(native, args)?;
        for (memory, _) in &spans {
            queue.device.check_same(&memory.device(), &format_args!("the {memory}"))?;
        }
        let uses: Vec<Use<'_>> = spans.iter().map(|(memory, writable)| (&memory.root, *writable)).collect();
        let (fate, mut emulated) = (Arc::new(Fate::default()), None);
        let what = What::Native(native.name());
        let bytes = spans.iter().map(|(memory, _)| memory.bytes()).sum();
        let event =
            self.submit(Command { fate: Some(&fate), bytes, ..Command::new(&queue, what, &uses) }, |driver_call| {
                let loan = |(memory, writable): &(Memory, bool)| Loan {
                    mem: memory.root.storage().mem.clone(),
                    age: memory.root.storage().age,
                    range: memory.offset..memory.offset + memory.bytes(),
                    writable: *writable,
                };
                let loans: Vec<_> = spans.iter().map(loan).collect();
                let (unrun, upstream) = (Unrun(fate.clone(), driver_call.number), driver_call.risks.fates().to_vec());
                let job = job(call, unrun, upstream, self.interrupt.clone(), native.was_brief.clone());
                // The age of a tool's memory, which the driver's own way needs, is not known.
                let has_loans = spans.iter().any(|(memory, _)| memory.root.storage().lender.is_some());
                if info.native_kernels && !self.settings.emulate_native && !has_loans {
                    return queue.raw.native(&loans, job, driver_call.waits);
                }
                let likely_soon = info.kind != DeviceKind::Cpu
                    && native.was_brief.load(Relaxed)
                    && driver_call.risks.fates().is_empty();
                let patience = if likely_soon { PATIENCE } else { Duration::ZERO };
                let target = (queue.device.context()?, &queue.raw);
                let pinned = |bytes| {
                    (bytes <= SMALL && !info.shares_host_memory).then(|| queue.device.take_pinned(SMALL, bytes).ok())?
                };
                let step = queue.emulator()?.enqueue(target, &loans, job, driver_call.waits, patience, pinned)?;
                emulated = Some((step.ready, step.staging));
                Ok(step.done)
            })?;
        let (ready, staging) = emulated.unzip();
        hold(&queue, &event, staging);
        event.extra(|extra| (extra.fate, extra.begins_after) = (Some(fate), ready));
        Ok(event)
    }

    /// Runs a step now, on this thread, once the work on its buffers is done.
    pub fn invoke_native(&self, native: &Native, args: &Graph<Lent>) -> Result<Graph<()>> {
        let (call, spans) = self.prepare_call(native, args)?;
        self.map_all(&spans, |windows| call.run(windows))?
    }

    /// Checks the arguments, and merges buffers that overlap into the spans of bytes that have to be lent.
    fn prepare_call(&self, native: &Native, args: &Graph<Lent>) -> Result<(Call, Vec<(Memory, bool)>)> {
        let name = native.name();
        let blame = |error: Error| error.within(format_args!("native kernel '{name}'"));
        let mut lent = args.objects.clone();
        for (index, Lent { memory, writable }) in lent.iter_mut().enumerate() {
            if memory.format.is_some() {
                let error = Error::coded(code::INVALID_MEM_OBJECT, format!("it takes buffers, not an {memory}"));
                return Err(blame(error.with_note("buffer:copy_from(image) gives the pixels as a buffer")));
            }
            let only_read = |(at, root): (usize, &Node)| match &native.body {
                Body::Foreign(kernel) => *root != Node::Object(index) || kernel.only_reads(at),
                Body::Script(_) => false,
            };
            *writable &= !memory.read_only && !args.roots.iter().enumerate().all(only_read);
        }

        let mut ordered: Vec<&Lent> = lent.iter().filter(|lent| lent.memory.bytes() > 0).collect();
        ordered.sort_by_key(|lent| (lent.memory.allocation(), lent.memory.offset));
        let mut spans: Vec<(Memory, bool)> = Vec::new();
        for Lent { memory, writable } in ordered {
            match spans.last_mut().filter(|(span, _)| span.overlaps(memory)) {
                Some((span, span_writable)) => {
                    let bytes = span.bytes().max(memory.offset + memory.bytes() - span.offset);
                    *span = span.reshaped(span.offset, crate::data::Scalar::UChar.into(), bytes.into());
                    *span_writable |= writable;
                }
                None => spans.push(((**memory).clone(), *writable)),
            }
        }
        let seat = |Lent { memory, writable }: &Lent| {
            let loan = spans.iter().position(|(span, _)| span.overlaps(memory));
            let offset = loan.map_or(0, |loan| memory.offset - spans[loan].0.offset);
            Seat { loan, offset, ty: memory.ty.clone(), shape: memory.shape, writable: *writable }
        };
        let seats: Vec<Seat> = lent.iter().map(seat).collect();

        let mut indices = 0..;
        let args = args.with_objects(|_| Ok(indices.next().unwrap_or_default()))?;
        if let Body::Foreign(kernel) = &native.body {
            let stand_in = |index: usize| Window::empty().view(0, seats[index].ty.clone(), 0.into(), false);
            foreign_args(&args, stand_in).and_then(|args| kernel.check(&args)).map_err(blame)?;
        }
        let call = Call {
            body: native.body.clone(),
            args,
            seats,
            name: (!native.speaks_for_itself).then(|| name.to_string()),
            place: self.callbacks.place(),
        };
        Ok((call, spans))
    }
}
