//! The model behind a lock, with the data that it only counts: inputs, files in memory and outputs.
//!
//! Clients and the executor call in from their own threads. The tool's code, be it a listener or the destructor of an
//! input, is called only once the lock has been let go.

use std::{
    collections::BTreeMap,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

use super::{
    Command, Delivery, HostBuilder, Notice, OutputSet, Readback, Update,
    mailbox::{Letter, Mailbox},
    model::{Change, Death, Model},
    protocol::{Event, Order, Overseer},
    readback::Answer,
    requests::{Outputs, Requests},
};
use crate::{
    error::{Error, ErrorKind, Result},
    pipeline::{Input, Output, Selection, Supplied},
    watch::Store,
};

pub type Listener = Arc<dyn Fn(Notice) + Send + Sync>;

pub struct Coordinator {
    books: Mutex<Books>,
    /// Told when the model may have settled.
    settled: Condvar,
    /// Where orders go.
    mailbox: Arc<Mailbox>,
    /// The files in memory as the client wants them.
    store: Store,
    listener: Listener,
    is_isolated: bool,
    /// Whether the client has its own supervisor, and is told which files are used and which launches are in flight.
    is_supervised: bool,
    /// Whether outputs are delivered on request.
    takes_requests: bool,
}

#[derive(Default)]
struct Books {
    model: Model,
    inputs: BTreeMap<u64, Arc<Supplied>>,
    last_revision: u64,
    outputs: Outputs,
    requests: Requests,
    outputs_frame: u64,
    /// Outputs of an earlier trial or run than this are stale.
    current_number: u64,
    /// For the caller of the run that is under way.
    reply: Option<mpsc::Sender<Result<()>>>,
    /// Whether the executor has ended, so that nothing is worth waiting for.
    is_closed: bool,
}

impl Coordinator {
    pub fn new(config: &HostBuilder, listener: Listener) -> Self {
        let is_isolated = config.isolation.is_on;
        Self {
            books: Mutex::new(Books { model: Model::new(is_isolated), ..Books::default() }),
            settled: Condvar::new(),
            mailbox: Arc::default(),
            store: Store::from_parts(config.store.parts()),
            listener,
            is_isolated,
            is_supervised: config.checkpoints.is_some(),
            takes_requests: config.delivery == Delivery::OnRequest,
        }
    }

    pub fn mailbox(&self) -> &Arc<Mailbox> {
        &self.mailbox
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn notify(&self, notice: Notice) {
        (self.listener)(notice);
    }

    pub fn view<T>(&self, look: impl FnOnce(&Model) -> T) -> T {
        look(&self.books.lock().model)
    }

    /// Changes the model, and posts the orders that come of it.
    pub fn steer<T>(&self, change: impl FnOnce(&mut Model, Instant) -> T) -> T {
        self.with_books(|books, now| change(&mut books.model, now))
    }

    fn with_books<T>(&self, change: impl FnOnce(&mut Books, Instant) -> T) -> T {
        let (mut guard, now) = (self.books.lock(), Instant::now());
        let books = &mut *guard;
        let result = change(books, now);
        let (mut outdated, replies) = (Vec::new(), books.requests.review(&books.outputs, &mut books.model));
        while let Some(orders) = Some(books.model.take_orders()).filter(|orders| !orders.is_empty()) {
            let letters = orders.into_iter().map(|(serial, order)| {
                let revisions = order.given().into_iter().flat_map(|given| given.inputs.values());
                Letter { serial, inputs: revisions.map(|revision| books.inputs[revision].clone()).collect(), order }
            });
            for letter in self.mailbox.post(letters) {
                if let Order::Try(trial) = &letter.order {
                    books.model.hear(&Event::Skipped(trial.number), now);
                }
                outdated.push(letter);
            }
        }
        let unneeded: Vec<_> = books.inputs.extract_if(.., |revision, _| !books.model.needs_input(*revision)).collect();
        drop(guard);
        drop((outdated, unneeded));
        for reply in replies {
            reply.send();
        }
        result
    }

    /// Begins a run, whose result comes through the channel.
    pub fn run(&self, sought: Option<Vec<String>>) -> Result<mpsc::Receiver<Result<()>>> {
        self.with_books(|books, _| {
            if books.model.is_live() {
                let message =
                    "the host is live, and keeps its schema up to date; to run the script again, send it a reload";
                return Err(Error::new(message).with_kind(ErrorKind::Usage));
            }
            let (reply, answer) = mpsc::channel();
            books.reply = Some(reply);
            books.model.run(sought);
            Ok(answer)
        })
    }

    /// Never fails: a refusal comes back as a notice.
    pub fn send(&self, command: Command) {
        let update = match command {
            Command::SetParam(name, setting) => Update::new().param(name, setting),
            Command::UnsetParam(name) => Update::new().unset_param(name),
            Command::SetInput(name, input) => Update::new().input(name, input),
            Command::SetFile(name, contents) => Update { files: [(name, contents)].into(), ..Update::new() },
            Command::Update(update) => update,
            Command::Action(name) => return self.steer(|model, _| model.action(name)),
            Command::Pause(paused) => return self.steer(|model, _| model.pause(paused)),
            Command::Step => return self.steer(|model, _| model.step()),
            Command::Reset => return self.steer(|model, now| model.reload(true, now)),
            Command::Reload => return self.steer(|model, now| model.reload(false, now)),
            Command::Cancel => return self.steer(Model::cancel),
            Command::Mouse(mouse) => return self.steer(|model, _| model.order(Order::Mouse(mouse))),
            Command::Keys(keys) => return self.steer(|model, _| model.order(Order::Keys(keys))),
            Command::Look(look) => return self.steer(|model, _| model.look(look)),
        };
        if let Err(error) = self.update(update, false) {
            self.steer(|model, _| model.order(Order::Refuse(error)));
        }
    }

    /// Takes all of an update, or none. Unless it `is_strict`, a param may be one that the script has yet to have.
    pub fn update(&self, Update { params, inputs, files }: Update, is_strict: bool) -> Result<()> {
        let cannot_cross = |input: &Input| self.is_isolated && input.to_parts().is_none();
        if let Some((name, _)) = inputs.iter().find(|(_, input)| input.as_ref().is_some_and(cannot_cross)) {
            let error = Error::new(format!("input '{name}' is device memory, which cannot reach an isolated script"));
            return Err(error.with_note("supply it from host memory").with_kind(ErrorKind::Usage));
        }
        // New files may declare anything.
        if files.is_empty() {
            self.view(|model| {
                let settings = params.iter().filter_map(|(name, setting)| Some((name, setting.as_ref()?)));
                let mut checked = settings.filter(|_| is_strict || model.is_live());
                checked.try_for_each(|(name, setting)| model.check_setting(name, setting, is_strict))
            })?;
        }
        let files: Vec<_> = files.into_iter().map(|(name, contents)| (name, contents.map(Arc::from))).collect();
        self.with_books(|books, now| {
            let mut change = Change { params, ..Change::default() };
            for (name, input) in inputs {
                books.last_revision += 1;
                let revision = books.last_revision;
                change.inputs.insert(name, input.is_some().then_some(revision));
                books.inputs.extend(input.map(|input| (revision, Arc::new(Supplied::new(input, revision)))));
            }
            for (name, contents) in files {
                if self.store.set(&name, contents.clone()) {
                    change.files.push(name.display().to_string());
                    books.model.order(Order::File(name, contents));
                }
            }
            books.model.change(change, now);
        });
        Ok(())
    }

    pub fn wait(&self, timeout: Duration) -> bool {
        let deadline = Instant::now().checked_add(timeout);
        self.steer(|model, _| (!model.is_settled() && !timeout.is_zero()).then(|| model.order(Order::Await)));
        let mut books = self.books.lock();
        let is_busy = |books: &mut Books| !books.is_closed && !books.model.is_settled();
        match deadline {
            Some(deadline) => drop(self.settled.wait_while_until(&mut books, is_busy, deadline)),
            None => self.settled.wait_while(&mut books, is_busy),
        }
        books.model.is_settled()
    }

    pub fn output(&self, name: &str) -> Option<Arc<Output>> {
        Some(self.books.lock().outputs.get(name)?.0.clone())
    }

    pub fn output_set(&self) -> OutputSet {
        let books = self.books.lock();
        let stale = books.outputs.iter().filter(|(_, (_, number))| *number < books.current_number);
        OutputSet {
            frame: books.outputs_frame,
            outputs: books.outputs.values().map(|(output, _)| output.clone()).collect(),
            stale: stale.map(|(name, _)| name.clone()).collect(),
        }
    }

    pub fn read_back(self: &Arc<Self>, selections: Vec<Selection>) -> Readback {
        let answer = Arc::<Answer>::default();
        let number = self.with_books(|books, _| {
            let number = books.requests.add(selections, answer.clone());
            if !self.takes_requests {
                let error = Error::new("the host was not built to deliver its outputs on request");
                books.requests.refuse_all(&error.with_kind(ErrorKind::Usage));
            } else if books.is_closed {
                books.requests.refuse_all(&Readback::ended());
            }
            number
        });
        Readback { number, answer, coordinator: Arc::downgrade(self) }
    }

    pub fn withdraw(&self, number: u64) {
        drop(self.with_books(|books, _| books.requests.withdraw(number, &mut books.model)));
    }

    /// Takes in the end of a worker. The mailbox then holds what the next one has to do.
    pub fn lose_worker(&self, death: Death) {
        let (notices, unsent) = self.with_books(|books, now| {
            let unsent: Vec<_> = std::iter::from_fn(|| Some(self.mailbox.take()).filter(|it| !it.is_empty())).collect();
            let (error, notices) = books.model.lose_worker(death, now);
            books.requests.lose_worker(&books.outputs);
            books.reply.take().map(|reply| reply.send(Err(error)));
            (notices, unsent)
        });
        drop(unsent);
        notices.into_iter().for_each(|notice| self.notify(notice));
        self.settled.notify_all();
    }

    /// Lets go of the inputs, once the executor has ended. Whoever is waiting gives up.
    pub fn close(&self) {
        let mut books = self.books.lock();
        let (inputs, unsent) = (std::mem::take(&mut books.inputs), self.mailbox.take());
        (books.model, books.reply, books.is_closed) = (Model::default(), None, true);
        drop(books);
        self.settled.notify_all();
        drop((inputs, unsent));
        self.with_books(|books, _| books.requests.refuse_all(&Readback::ended()));
    }
}

impl Overseer for Coordinator {
    fn hear(&self, event: Event) {
        if let Event::ReadBack { number, excerpts } = event {
            return self.with_books(|books, _| books.requests.hear(number, excerpts, self.is_isolated));
        }
        let is_for_model = match &event {
            Event::Notice(notice) => matches!(notice, Notice::InFlight(_) | Notice::Stalled(_) | Notice::Acted { .. }),
            _ => true,
        };
        if is_for_model {
            // Freeing a large array takes a while, so those that are replaced are dropped out here.
            drop(self.with_books(|books, now| books.hear(&event, now)));
        }
        match event {
            Event::Notice(Notice::InFlight(_) | Notice::Using(_)) if !self.is_supervised => {}
            Event::Notice(notice) => self.notify(notice),
            Event::Failed { error, .. } => self.notify(Notice::Failed { error, halted: false }),
            Event::Halted(error) => self.notify(Notice::Failed { error, halted: true }),
            Event::Cancelled(_) => self.notify(Notice::Cancelled),
            Event::Outputs { outputs, .. } => {
                self.notify(Notice::Published(outputs.iter().map(|(output, _)| output.name.clone()).collect()));
            }
            Event::Standing(_) | Event::Finished { .. } => drop(self.settled.notify_all()),
            _ => {}
        }
    }
}

impl Books {
    /// Gives the outputs that have been replaced.
    fn hear(&mut self, event: &Event, now: Instant) -> Vec<Arc<Output>> {
        self.model.hear(event, now);
        // A version's outputs follow its passing, and the old ones are not stale in between.
        if matches!(event, Event::Outputs { .. } | Event::Standing(_) | Event::Finished { .. }) {
            self.current_number = self.model.current_number();
        }
        match event {
            Event::Finished { result, .. } => drop(self.reply.take().map(|reply| reply.send(result.clone()))),
            Event::Outputs { frame, outputs } => {
                self.outputs_frame = *frame;
                let replace = |new: &(Arc<Output>, u64)| Some(self.outputs.insert(new.0.name.clone(), new.clone())?.0);
                return outputs.iter().filter_map(replace).collect();
            }
            _ => {}
        }
        Vec::new()
    }
}
