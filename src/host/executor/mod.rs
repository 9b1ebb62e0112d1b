//! The script's thread. It carries out the model's orders, and decides nothing about what is wanted.

mod batch;
mod courier;
mod held;
mod live;
mod outputs;

use std::{
    cell::Cell,
    collections::{BTreeMap, VecDeque},
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    rc::Rc,
    sync::Arc,
    thread::JoinHandle,
    time::{Duration, Instant},
};

use courier::Courier;
use held::Held;
use live::Live;
use outputs::Undelivered;
use serde::{Deserialize, Serialize};

use super::{
    Delivery, HostBuilder, Notice, Status,
    mailbox::{Letter, Mailbox},
    protocol::{Event, Given, Order, Overseer, Params, Standing},
};
use crate::{
    compute::{Compute, HostPool, Interrupt, Report, Reporter, Scheduler, Work},
    error::{Error, ErrorKind, Result},
    lua::{Script, Services, StateSettings},
    pipeline::{Kept, Param, Pipeline, Supplied},
    watch::{FileStamps, Files, Sources, Store},
};

/// Progress is told no more often than this.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(30);

/// How an executor stands to its client.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Role {
    /// Notices wait for the client to take them, so a ticked script must not print without end.
    pub queues_notices: bool,
    /// It is in a worker, and another will take over if that dies.
    pub is_worker: bool,
    /// The client is a tool in another process, whose addresses mean nothing here.
    pub is_apart_from_tool: bool,
    /// The last version of an output that an earlier worker gave.
    pub publications: u64,
}

/// The params and inputs of one version, with the inputs' data.
#[derive(Clone, Default)]
struct Provisions {
    params: Params,
    inputs: BTreeMap<String, Arc<Supplied>>,
}

impl Provisions {
    fn new(given: Given, inputs: Vec<Arc<Supplied>>) -> Self {
        Self { params: given.params, inputs: given.inputs.into_keys().zip(inputs).collect() }
    }
}

struct Executor {
    undelivered: BTreeMap<String, Undelivered>,
    /// The outputs that have been announced, where they are delivered on request.
    held: Option<Rc<Held>>,
    /// For the outputs that are read back whole. A single run would only pay for filling it, so it has none.
    host_pool: Option<Arc<HostPool>>,
    /// The number of the trial or run whose outputs are being taken.
    publisher: u64,
    versions: u64,
    epoch: Instant,
    /// Actions that have been asked for and have not run.
    actions: VecDeque<String>,
    /// The serial of the last order that has been taken.
    taken: u64,
    is_ticked: bool,
    role: Role,
    config: HostBuilder,
    store: Arc<Store>,
    mailbox: Arc<Mailbox>,
    overseer: Arc<dyn Overseer>,
    pipeline: Rc<Pipeline>,
}

/// Starts the script's thread, which serves the mailbox until it is told to quit.
pub fn spawn(
    config: HostBuilder,
    role: Role,
    mailbox: Arc<Mailbox>,
    overseer: Arc<dyn Overseer>,
) -> Result<JoinHandle<()>> {
    let serve = move || {
        let executor = || Executor::new(config, role, mailbox.clone(), overseer.clone());
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| executor().serve())) {
            let error = Error::new("clhost has hit a fault of its own").with_cause(Error::from_panic(&*payload));
            refuse_all(&error.with_kind(ErrorKind::DeviceLost), &mailbox, &*overseer);
        }
    };
    // Drivers run their compilers on the calling thread.
    let thread = std::thread::Builder::new().name("clhost-script".into()).stack_size(16 << 20).spawn(serve);
    thread.map_err(|cause| Error::new("cannot start the script's thread").with_cause(cause))
}

/// Answers each run with the error, or its caller would wait for ever.
fn refuse_all(error: &Error, mailbox: &Mailbox, overseer: &dyn Overseer) {
    overseer.hear(Event::Halted(error.clone()));
    let status = Status { halted: true, ..Status::default() };
    overseer.hear(Event::Standing(Standing { taken: u64::MAX, status, ..Standing::default() }));
    loop {
        overseer.hear(Event::Finished { result: Err(error.clone()), schema: None });
        if mailbox.take().iter().any(|letter| matches!(letter.order, Order::Quit)) {
            return;
        }
        mailbox.idle(Duration::from_secs(1));
    }
}

impl Executor {
    fn new(mut config: HostBuilder, role: Role, mailbox: Arc<Mailbox>, overseer: Arc<dyn Overseer>) -> Self {
        let told = overseer.clone();
        let reporter = Reporter::new(move |report| {
            told.hear(Event::Notice(match report {
                Report::Warning(text) => Notice::Warning(text),
                Report::Diagnostics(diagnostics) => Notice::Diagnostics(diagnostics),
                Report::Finding(error) => Notice::Failed { error, halted: false },
                Report::MayPrint => return told.clone().expect_printf(),
                Report::InFlight(kernels) => Notice::InFlight(kernels),
                Report::Stalled(seconds) => Notice::Stalled(seconds),
                Report::Timed(sample) => Notice::Timed(sample),
                Report::Staged(name, seconds) => Notice::Staged { name, seconds },
            }));
        });
        let pipeline = Rc::new(Pipeline::new(Compute::new(&config.compute, mailbox.interrupt().clone(), reporter)));
        pipeline.repeats_runs.set(role.is_worker);
        if config.checkpoints.is_some() {
            pipeline.compute.keep_journal();
        }
        let (undelivered, publisher, versions, actions, taken, is_ticked) = Default::default();
        let (store, epoch) = (Arc::new(std::mem::take(&mut config.store)), Instant::now());
        let held = (config.delivery == Delivery::OnRequest).then(|| {
            let courier = Courier::new(mailbox.clone(), overseer.clone(), config.compute.profile.then_some(epoch));
            Held::new(pipeline.clone(), mailbox.clone(), courier)
        });
        Self {
            undelivered,
            held,
            host_pool: None,
            publisher,
            versions,
            epoch,
            actions,
            taken,
            is_ticked,
            role,
            config,
            store,
            mailbox,
            overseer,
            pipeline,
        }
    }

    fn serve(mut self) {
        loop {
            let mut letters = self.mailbox.take().into_iter();
            if letters.len() == 0 {
                self.serve_readbacks();
                self.mailbox.idle(Duration::from_secs(3600));
            }
            while let Some(Letter { serial, order, inputs }) = letters.next() {
                self.taken = serial;
                match order {
                    Order::Run { number, given, sought } => {
                        let describing = sought.is_some();
                        self.publisher = number;
                        self.provide(&Provisions::new(given, inputs));
                        self.run(sought);
                        if !describing {
                            self.pipeline.repeats_runs.set(true);
                            self.host_pool.get_or_insert_default();
                        }
                    }
                    Order::Start { ticked, recovery } => {
                        self.is_ticked = ticked;
                        self.host_pool.get_or_insert_default();
                        return Live::serve(self, recovery, letters.collect());
                    }
                    Order::Action(name) => self.actions.push_back(name),
                    Order::File(name, contents) => drop(self.store.set(&name, contents)),
                    Order::Refuse(error) => self.refuse(error),
                    Order::Quit => return self.finish_readbacks(),
                    order => self.take_readback_order(order),
                }
            }
        }
    }

    /// Sets what `cl.param` and `cl.input` give from now on.
    fn provide(&self, provisions: &Provisions) {
        self.pipeline.give(provisions.params.clone(), provisions.inputs.clone());
    }

    fn interrupt(&self) -> &Arc<Interrupt> {
        self.mailbox.interrupt()
    }

    fn compute(&self) -> &Compute {
        &self.pipeline.compute
    }

    fn scheduler(&self) -> &Scheduler {
        self.compute().scheduler()
    }

    fn work(&self) -> &Work {
        self.compute().work()
    }

    fn notify(&self, notice: Notice) {
        self.tell(Event::Notice(notice));
    }

    fn tell(&self, event: Event) {
        self.overseer.hear(event);
    }

    /// Tells of an error that leaves the running version as it is.
    fn refuse(&self, error: Error) {
        self.notify(Notice::Failed { error, halted: false });
    }

    /// Runs some of the script and waits for its work, within the time limit. False if work stays behind a user event.
    fn perform(&self, what: &'static str, run: impl FnOnce() -> Result<()>) -> Result<bool> {
        self.timed(what, || run().and_then(|()| self.scheduler().settle(None)))
    }

    fn timed<T>(&self, what: &'static str, run: impl FnOnce() -> T) -> T {
        self.interrupt().timed(what, self.config.time_limit, run)
    }

    fn root(&self) -> &Path {
        self.config.script.parent().unwrap_or(Path::new(""))
    }

    /// A new version of the script, yet to run. With `sought`, it is only to be described.
    fn new_script(
        &mut self,
        kept: Kept,
        frozen: Sources,
        stamps: Option<Arc<FileStamps>>,
        sought: Option<Vec<String>>,
    ) -> Result<Script> {
        let describing = sought.is_some();
        self.versions += 1;
        let overseer = self.overseer.clone();
        let notify = move |notice| {
            if !describing {
                overseer.hear(Event::Notice(notice));
            }
        };
        let pacer = (self.is_ticked && self.role.queues_notices).then(|| self.mailbox.clone());
        let (tell_print, last_progress) = (notify.clone(), Cell::new(None::<Instant>));
        let print = move |text| {
            pacer.iter().for_each(|mailbox| mailbox.pace_print());
            tell_print(Notice::Printed(text));
        };
        let settings = StateSettings {
            files: Arc::new(
                Files::new(self.root().into(), self.versions, frozen, stamps).with_store(self.store.clone()),
            ),
            print: Arc::new(print),
            interrupt: self.interrupt().clone(),
            interruptible: self.config.interruptible,
            epoch: self.epoch,
            standard_streams: self.config.standard_streams && !describing,
            memory_limit: self.config.lua_memory_limit,
        };
        let progress = move |(done, total, label): (f64, f64, _)| {
            if done >= total || last_progress.get().is_none_or(|last| last.elapsed() > PROGRESS_INTERVAL) {
                last_progress.set((done < total).then(Instant::now));
                notify(Notice::Progress { done, total, label });
            }
        };
        let overseer = self.pipeline.is_live.get().then(|| self.overseer.clone());
        let declaring = move |param: &Param| overseer.iter().for_each(|told| told.hear(Event::Declared(param.clone())));
        let services = Services {
            args: self.config.args.clone(),
            natives: self.config.natives.clone(),
            destructors: self.config.destructors.clone(),
            functions: self.config.functions.clone(),
            describing,
            sought: sought.unwrap_or_default(),
            actions: self.actions.iter().cloned().collect(),
            is_apart_from_tool: self.role.is_apart_from_tool,
            progress: Box::new(progress),
            declaring: Box::new(declaring),
        };
        Script::new(settings, services, self.pipeline.clone(), kept)
    }

    /// Refuses a device that the client chose and the machine lacks, before the script can be blamed for it.
    fn check_device(&self) -> Result<()> {
        // Nor is the time that a driver takes to start the script's. If it cannot, the script's first use says so.
        if self.config.time_limit.is_some() {
            let _ = self.scheduler().queue();
        }
        let Some(selector) = &self.config.compute.selector else { return Ok(()) };
        self.compute().devices().all()?;
        self.compute().devices().select(Some(selector)).map(drop).map_err(|error| error.with_kind(ErrorKind::Usage))
    }

    /// Performs a run, frame or action, and if all of it has succeeded takes its outputs.
    /// While some work is behind a user event they stay with the script.
    fn complete(&mut self, script: &Script, what: &'static str, run: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.perform(what, run)? {
            self.take_outputs(script);
        }
        Ok(())
    }

    /// Raises for a param or input that the client has given and the script has not asked for.
    fn check_names(&self, script: &Script) -> Result<()> {
        self.pipeline.check_names(&script.declared().schema(), &[])
    }
}

/// The running script refers back to the pipeline, which would otherwise never be dropped.
impl Drop for Executor {
    fn drop(&mut self) {
        self.scheduler().set_script(None, None);
    }
}
