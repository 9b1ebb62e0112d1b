//! The worker's side: an executor whose overseer is in another process.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, mpsc},
};

use parking_lot::Mutex;

use super::{
    calls::{self, Answer, Call, Caller},
    messages::{Setup, ToClient, ToWorker, greeting},
    pool::Pool,
    printf::Printf,
    wire::{self, Attachments, LEAST_SHARED, garbled},
};
use crate::{
    data::Bytes,
    error::{Error, ErrorKind, Result},
    host::{
        Delivery, Notice, executor,
        mailbox::{Letter, Mailbox},
        protocol::{Event, Fill, Order, Overseer},
    },
    pipeline::{Excerpt, Input, Output, Supplied},
    system::{self, Stream, exit_now},
};

/// Runs a script for the client that started this process, and ends the process when that has gone.
/// Gives the reason if there is no such client.
pub fn serve_as_worker() -> Error {
    if crate::compute::fill_cache_if_asked() {
        exit_now(0);
    }
    let meet = || {
        let stream = system::connect()?;
        (&stream).write_all(greeting().as_bytes())?;
        wire::receive::<Setup>(&stream).map(|(setup, _)| (stream, setup))
    };
    let (stream, setup) = match meet() {
        Ok(met) => met,
        Err(cause) => return Error::new("only an isolated host can start a worker").with_cause(cause),
    };
    #[cfg(windows)]
    system::remove_when_console_closes(setup.folder.clone());
    let (sending, calls, pool, printf) = Default::default();
    let (folder, orders_prints) = (setup.folder.clone(), setup.standard_streams);
    let mut config = setup.to_config();
    let holds_outputs = config.delivery == Delivery::OnRequest;
    let client = Arc::new(Client { stream, sending, calls, pool, printf, folder, orders_prints, holds_outputs });
    let (mailbox, called) = (Arc::new(Mailbox::default()), client.clone());
    let caller: Caller = Arc::new(move |call, attachments| called.call(call, &attachments));
    calls::add_stand_ins(&mut config, &setup, &caller);
    match executor::spawn(config, setup.role, mailbox.clone(), client.clone()) {
        Ok(thread) => drop(std::thread::spawn(move || std::process::exit(thread.join().map_or(1, |()| 0)))),
        Err(error) => return error,
    }
    let Err(error) = client.listen(&mailbox);
    client.leave(&error)
}

struct Client {
    stream: Stream,
    /// Held while a message is being sent.
    sending: Mutex<()>,
    calls: Mutex<Calls>,
    pool: Mutex<Pool>,
    printf: Arc<Printf>,
    folder: PathBuf,
    /// Whether the script shares the client's stdout, so that a print has to be out before it goes on.
    orders_prints: bool,
    /// Whether arrays go only in answer to readbacks, which then have the pool to themselves.
    holds_outputs: bool,
}

#[derive(Default)]
struct Calls {
    count: u64,
    waiting: BTreeMap<u64, mpsc::Sender<(Answer, Attachments)>>,
}

impl Client {
    fn send(&self, message: &ToClient, attachments: &Attachments) {
        let _sending = self.sending.lock();
        if let Err(error) = wire::send(&self.stream, message, attachments) {
            self.leave(&error);
        }
    }

    /// Ends the process. If the client has gone, nothing else would, or remove its folder.
    fn leave(&self, error: &io::Error) -> ! {
        match error.kind() {
            io::ErrorKind::InvalidData => drop(writeln!(io::stderr(), "error: the worker cannot go on: {error}")),
            _ => drop(std::fs::remove_dir_all(&self.folder)),
        }
        exit_now(1)
    }

    fn call(&self, call: Call, attachments: &Attachments) -> (Answer, Attachments) {
        let (reply, answer) = mpsc::channel();
        let mut calls = self.calls.lock();
        calls.count += 1;
        let number = calls.count;
        calls.waiting.insert(number, reply);
        drop(calls);
        self.send(&ToClient::Call(number, call), attachments);
        answer.recv().unwrap_or_else(|_| exit_now(1))
    }

    fn print(&self, text: String) {
        self.call(Call::Print(text), &Attachments::default());
    }

    /// It never waits to send, so the client can always send to it.
    fn listen(self: &Arc<Self>, mailbox: &Mailbox) -> io::Result<std::convert::Infallible> {
        let (skip, skipped) = mpsc::channel();
        let client = self.clone();
        std::thread::spawn(move || skipped.iter().for_each(|number| client.hear(Event::Skipped(number))));
        let mut known = BTreeMap::<u64, Arc<Supplied>>::new();
        loop {
            match wire::receive(&self.stream)? {
                (ToWorker::Orders(orders), attachments) => {
                    let mut letters = Vec::new();
                    for (serial, order, new) in orders {
                        for (revision, form, blobs) in new {
                            let bytes = blobs.into_iter().map(|blob| attachments.unpack(blob));
                            let mut bytes = bytes.collect::<io::Result<Vec<_>>>()?.into_iter();
                            let input = Input::from_parts(form, &mut bytes).map_err(|_| garbled())?;
                            known.insert(revision, Arc::new(Supplied::new(input, revision)));
                        }
                        let revisions = order.given().into_iter().flat_map(|given| given.inputs.values());
                        let inputs: Option<Vec<_>> = revisions.map(|revision| known.get(revision).cloned()).collect();
                        let inputs = inputs.ok_or_else(garbled)?;
                        if order.given().is_some() {
                            known = inputs.iter().map(|supplied| (supplied.revision(), supplied.clone())).collect();
                        }
                        letters.push(Letter { serial, order, inputs });
                    }
                    for outdated in mailbox.post(letters) {
                        if let Order::Try(trial) = outdated.order {
                            let _ = skip.send(trial.number);
                        }
                    }
                }
                (ToWorker::Answer(number, answer), attachments) => {
                    self.calls.lock().waiting.remove(&number).map(|reply| reply.send((answer, attachments)));
                }
                (ToWorker::Returned(numbers), _) => self.pool.lock().take_back(&numbers),
            }
        }
    }

    fn send_outputs(&self, frame: u64, outputs: Vec<(Arc<Output>, u64)>) {
        let (mut pool, mut attachments) = (self.pool.lock(), Attachments::default());
        let hollow = |(output, publisher)| {
            let mut output = Arc::unwrap_or_clone(output);
            let contents = pool.hand_over(&mut output, &mut attachments);
            (output, publisher, contents)
        };
        let outputs = outputs.into_iter().map(hollow).collect();
        let freed = pool.age();
        drop(pool);
        self.send(&ToClient::Outputs { frame, outputs, freed }, &attachments);
    }

    fn send_excerpts(&self, number: u64, excerpts: Vec<Excerpt>) {
        let (mut pool, mut attachments) = (self.pool.lock(), Attachments::default());
        // Many small answers between two large ones must not cost those their segments.
        let is_large = excerpts.iter().filter_map(|it| it.output.array()).any(|it| it.bytes().len() >= LEAST_SHARED);
        let hollow = |mut excerpt: Excerpt| {
            let contents = pool.hand_over(Arc::make_mut(&mut excerpt.output), &mut attachments);
            (excerpt, contents)
        };
        let excerpts = excerpts.into_iter().map(hollow).collect();
        let freed = if is_large { pool.age() } else { Vec::new() };
        drop(pool);
        self.send(&ToClient::Excerpts { number, excerpts, freed }, &attachments);
    }
}

impl Overseer for Client {
    fn hear(&self, event: Event) {
        // The context is dead, and on some drivers the process with it.
        let is_fatal = match &event {
            Event::Failed { error, .. } | Event::Halted(error) | Event::Finished { result: Err(error), .. } => {
                error.kind() == ErrorKind::DeviceLost
            }
            _ => false,
        };
        // The process may end after either.
        if matches!(event, Event::Finished { .. } | Event::Standing(_)) {
            self.printf.drain(|line| self.print(line));
        }
        match event {
            Event::Outputs { frame, outputs } if !self.holds_outputs => self.send_outputs(frame, outputs),
            Event::ReadBack { number, excerpts: Ok(excerpts) } => self.send_excerpts(number, excerpts),
            Event::Notice(Notice::Printed(text)) if self.orders_prints => {
                self.printf.drain(|line| self.print(line));
                self.print(text);
            }
            event => self.send(&ToClient::Event(event), &Attachments::default()),
        }
        if is_fatal {
            exit_now(1);
        }
    }

    fn expect_printf(self: Arc<Self>) {
        if self.orders_prints && self.holds_outputs {
            self.printf.clone().start(move |line| self.print(line));
        }
    }

    fn make_room(&self, bytes: usize, fill: Fill<'_>) -> Option<Result<Bytes>> {
        // The pool is not held meanwhile: the reading waits for the device.
        let (number, mut slot) = (bytes >= LEAST_SHARED).then(|| self.pool.lock().take_free(bytes))?.ok()?;
        let result = slot.room().and_then(fill);
        let filled = self.pool.lock().put_filled(number, slot, bytes);
        Some(result?.map(|()| filled))
    }
}
