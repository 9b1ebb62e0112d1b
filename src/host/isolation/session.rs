//! The client's side of the talk with one worker.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, BufRead, BufReader, Read},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;

use super::{
    calls::{self, Call},
    messages::{Contents, PackedInput, Place, Setup, ToClient, ToWorker},
    process::Process,
    wire::{self, Attachments, Blob, breakdown, garbled},
};
use crate::{
    data::{Array, Backing, Bytes},
    error::Error,
    host::{
        HostBuilder, Notice,
        coordinator::Coordinator,
        mailbox::Letter,
        protocol::{Event, Overseer},
    },
    pipeline::{Input, Output, Supplied},
    system::Segment,
};

/// A longer line of the worker's stderr is told in pieces.
const LONGEST_LINE: u64 = 64 << 10;

/// The segments whose outputs the client has let go of.
type Returns = Arc<Mutex<Vec<u64>>>;

/// An output in one of the worker's segments, which the worker leaves alone until this is dropped.
struct Loan {
    segment: Arc<Segment>,
    number: u64,
    length: usize,
    returns: AssertUnwindSafe<Returns>,
}

impl Backing for Loan {
    fn bytes(&self) -> &[u8] {
        &self.segment.bytes()[..self.length]
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.returns.lock().push(self.number);
    }
}

struct Session<'a> {
    process: &'a Process,
    config: &'a HostBuilder,
    coordinator: &'a Coordinator,
    /// Held while a message is being sent.
    sending: Mutex<()>,
    returns: Returns,
    /// Why the talk broke down, if that was not the worker's end.
    fault: Mutex<Option<io::Error>>,
}

/// Talks with a worker until it has gone, and all of the tool's callbacks have returned. `note` sees each event first.
/// Gives the error that ended the talk, if the worker did not.
pub fn run(
    process: &Process,
    setup: Setup,
    config: &HostBuilder,
    coordinator: &Coordinator,
    note: &mut dyn FnMut(&Event),
) -> Option<io::Error> {
    let (sending, returns, fault) = Default::default();
    let session = Session { process, config, coordinator, sending, returns, fault };
    std::thread::scope(|scope| {
        let session = &session;
        scope.spawn(move || session.end_after(session.send_orders(&setup)));
        scope.spawn(|| session.pass_on_log());
        // The other threads have to end even if the tool's listener panics.
        let listened = catch_unwind(AssertUnwindSafe(|| session.listen(scope, note)));
        session.end_after(listened.unwrap_or_else(|panic| Err(breakdown(Error::from_panic(&*panic)))));
        process.end();
        coordinator.mailbox().hold_ticks(false);
        coordinator.mailbox().interrupt().signal().raise();
    });
    session.fault.into_inner()
}

impl Session<'_> {
    /// A stream that has closed is left for the listener to read to its end.
    fn end_after(&self, result: io::Result<()>) {
        if let Some(error) = result.err().filter(|error| error.kind() == io::ErrorKind::InvalidData) {
            self.fault.lock().get_or_insert(error);
            self.process.end();
        }
    }

    fn send(&self, message: &impl serde::Serialize, attachments: &Attachments) -> io::Result<()> {
        let _sending = self.sending.lock();
        wire::send(&self.process.stream, message, attachments)
    }

    fn send_orders(&self, setup: &Setup) -> io::Result<()> {
        self.send(setup, &Attachments::default())?;
        let (mailbox, mut known) = (self.coordinator.mailbox(), BTreeSet::new());
        while !self.process.is_ended() {
            let (letters, mut attachments) = (mailbox.take(), Attachments::default());
            if letters.is_empty() {
                mailbox.idle(Duration::from_secs(3600));
                continue;
            }
            let mut orders = Vec::new();
            for Letter { serial, order, inputs } in letters {
                let new = inputs.iter().filter(|supplied| !known.contains(&supplied.revision()));
                let packed = new.map(|supplied| pack_input(supplied, &mut attachments)).collect::<io::Result<_>>()?;
                if order.given().is_some() {
                    known = inputs.iter().map(|supplied| supplied.revision()).collect();
                }
                orders.push((serial, order, packed));
            }
            self.return_loans()?;
            self.send(&ToWorker::Orders(orders), &attachments)?;
        }
        Ok(())
    }

    fn return_loans(&self) -> io::Result<()> {
        let returned = std::mem::take(&mut *self.returns.lock());
        if returned.is_empty() { Ok(()) } else { self.send(&ToWorker::Returned(returned), &Attachments::default()) }
    }

    fn pass_on_log(&self) {
        let (mut reader, mut line) = (BufReader::new(&self.process.log), Vec::new());
        while (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
            self.coordinator.notify(Notice::Logged(String::from_utf8_lossy(line.trim_ascii_end()).into()));
            line.clear();
        }
    }

    fn listen<'scope>(
        &'scope self,
        scope: &'scope std::thread::Scope<'scope, '_>,
        note: &mut dyn FnMut(&Event),
    ) -> io::Result<()> {
        let mut segments = BTreeMap::new();
        while !self.process.is_ended() {
            let (message, attachments) = wire::receive(&self.process.stream)?;
            let event = match message {
                ToClient::Event(event) => event,
                ToClient::Outputs { frame, outputs, freed } => {
                    segments.retain(|number, _| !freed.contains(number));
                    let mut whole = Vec::new();
                    for (mut output, publisher, contents) in outputs {
                        for contents in contents {
                            self.unpack(&mut output, contents, &attachments, &mut segments)?;
                        }
                        whole.push((Arc::new(output), publisher));
                    }
                    Event::Outputs { frame, outputs: whole }
                }
                ToClient::Excerpts { number, excerpts, freed } => {
                    segments.retain(|number, _| !freed.contains(number));
                    let mut whole = Vec::new();
                    for (mut excerpt, contents) in excerpts {
                        for contents in contents {
                            self.unpack(Arc::make_mut(&mut excerpt.output), contents, &attachments, &mut segments)?;
                        }
                        whole.push(excerpt);
                    }
                    Event::ReadBack { number, excerpts: Ok(whole) }
                }
                ToClient::Call(number, call) => {
                    self.take_call(scope, number, call, attachments)?;
                    continue;
                }
            };
            note(&event);
            self.pace_ticks(&event);
            self.coordinator.hear(event);
            // A failure means that the worker has gone, and what it said before that is still to be read.
            let _ = self.return_loans();
        }
        Ok(())
    }

    fn pace_ticks(&self, event: &Event) {
        let is_holding = match event {
            Event::Standing(standing) => standing.status.busy || standing.is_in_frame,
            // A script that prints much waits for the client's next tick.
            Event::Notice(Notice::Printed(_)) => false,
            _ => return,
        };
        self.coordinator.mailbox().hold_ticks(is_holding);
    }

    /// The tool's code gets a thread of its own: it may take any time, and be called from several queues at once.
    fn take_call<'scope>(
        &'scope self,
        scope: &'scope std::thread::Scope<'scope, '_>,
        number: u64,
        call: Call,
        given: Attachments,
    ) -> io::Result<()> {
        let reply = move |call| {
            let (answer, attachments) = calls::answer(self.config, call, &given);
            self.end_after(self.send(&ToWorker::Answer(number, answer), &attachments));
        };
        if let Call::Print(text) = &call {
            let printed = Event::Notice(Notice::Printed(text.clone()));
            self.pace_ticks(&printed);
            self.coordinator.hear(printed);
            reply(call);
            return Ok(());
        }
        let thread = std::thread::Builder::new().name("clhost-callback".into()).stack_size(16 << 20);
        let spawned = thread.spawn_scoped(scope, move || reply(call));
        spawned.map(drop).map_err(breakdown)
    }

    /// Puts one of its arrays back into an output.
    fn unpack(
        &self,
        output: &mut Output,
        Contents { member, ty, shape, place }: Contents,
        attachments: &Attachments,
        segments: &mut BTreeMap<u64, Arc<Segment>>,
    ) -> io::Result<()> {
        let bytes = match place {
            Place::Here(blob) => attachments.unpack(blob)?,
            Place::Lent { segment: number, attachment } => {
                segments.extend(attachment.map(|index| attachments.get(index)).transpose()?.map(|new| (number, new)));
                let length = shape.bytes(ty.size()).map_err(|_| garbled())?;
                let segment = segments.get(&number).filter(|segment| segment.bytes().len() >= length);
                let (segment, returns) = (segment.ok_or_else(garbled)?.clone(), AssertUnwindSafe(self.returns.clone()));
                Bytes::Foreign(Arc::new(Loan { segment, number, length, returns }))
            }
        };
        Array::over(ty, shape, bytes).map(|array| output.put_array(member, array)).map_err(|_| garbled())
    }
}

/// The copy that the worker gets takes the place of the tool's memory, which is released at once.
fn pack_input(supplied: &Supplied, attachments: &mut Attachments) -> io::Result<PackedInput> {
    let input = supplied.input();
    let (form, bytes) = input.to_parts().ok_or_else(garbled)?;
    let blobs: Vec<_> = bytes.into_iter().map(|bytes| attachments.pack(bytes)).collect();
    let copy = |blob: &Blob| match blob {
        Blob::Inline(bytes) => Ok(Bytes::Own(bytes.clone())),
        Blob::Attached(index) => attachments.get(*index).map(|segment| Bytes::Foreign(segment)),
    };
    let copies = blobs.iter().map(copy).collect::<io::Result<Vec<_>>>()?;
    drop(input);
    drop(supplied.exchange(Input::from_parts(form.clone(), &mut copies.into_iter()).map_err(|_| garbled())?));
    Ok((supplied.revision(), form, blobs))
}
