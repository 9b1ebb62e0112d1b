//! The script's thread, and what its two ways of running have in common.

use std::{
    cell::Cell,
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Command, Delivery, HostBuilder, Notice, Request, Shared, live::Live};
use crate::{
    compute::{Compute, Report, Reporter, Scheduler, Work},
    error::{Error, ErrorKind, Result},
    lua::{Script, Services, StateSettings},
    pipeline::{Kept, Output, OutputOptions, Pipeline, Published},
    watch::{FileStamps, Files, Sources, Store},
};

/// Progress is told no more often than this.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(30);

pub struct Worker {
    /// Outputs that have succeeded and are not yet read back, with their versions.
    undelivered: BTreeMap<String, (Published, OutputOptions, u64)>,
    publications: u64,
    versions: u64,
    epoch: Instant,
    /// Actions that have been asked for and have not run.
    pub actions: Vec<String>,
    pub config: HostBuilder,
    pub store: Arc<Store>,
    pub shared: Arc<Shared>,
    pub pipeline: Rc<Pipeline>,
}

pub fn serve(config: HostBuilder, shared: &Arc<Shared>) {
    let served = catch_unwind(AssertUnwindSafe(|| Worker::new(config, shared.clone()).serve()));
    if let Err(payload) = served {
        let error = Error::new("clhost has hit a fault of its own").with_cause(Error::from_panic(&*payload));
        (shared.notify)(Notice::Failed { error: error.with_kind(ErrorKind::DeviceLost), halted: true });
        // Each reply that is dropped here wakes a caller that would wait for ever.
        while !shared.take().iter().any(|request| matches!(request, Request::Quit)) {
            shared.idle(Duration::from_secs(1));
        }
    }
}

impl Worker {
    fn new(mut config: HostBuilder, shared: Arc<Shared>) -> Self {
        let notify = shared.notify.clone();
        let reporter = Reporter::new(move |report| {
            notify(match report {
                Report::Warning(text) => Notice::Warning(text),
                Report::Diagnostics(diagnostics) => Notice::Diagnostics(diagnostics),
                Report::InFlight(kernels) => Notice::InFlight(kernels),
                Report::Stalled(seconds) => Notice::Stalled(seconds),
                Report::Timed(sample) => Notice::Timed(sample),
                Report::Staged(name, seconds) => Notice::Staged { name, seconds },
            });
        });
        let pipeline = Rc::new(Pipeline::new(Compute::new(&config.compute, shared.interrupt.clone(), reporter)));
        let (undelivered, publications, versions, actions) = Default::default();
        let (store, epoch) = (Arc::new(std::mem::take(&mut config.store)), Instant::now());
        Self { undelivered, publications, versions, epoch, actions, config, store, shared, pipeline }
    }

    fn serve(mut self) {
        loop {
            let mut requests = self.shared.take().into_iter();
            if requests.len() == 0 {
                self.shared.idle(Duration::from_secs(3600));
            }
            while let Some(request) = requests.next() {
                match request {
                    Request::Run(reply) => drop(reply.send(self.run())),
                    Request::Describe(reply) => drop(reply.send(self.describe())),
                    Request::Start { ticked } => return Live::serve(self, ticked, requests.collect()),
                    Request::Command(Command::SetParam(name, setting)) => {
                        drop(self.pipeline.settings.borrow_mut().insert(name, setting))
                    }
                    Request::Command(Command::UnsetParam(name)) => {
                        drop(self.pipeline.settings.borrow_mut().remove(&name))
                    }
                    Request::Command(Command::SetInput(name, input)) => self.pipeline.set_input(name, input),
                    Request::Command(Command::Action(name)) => self.actions.push(name),
                    Request::Command(Command::SetFile(name, contents)) => {
                        self.store.set(&name, contents.map(Into::into));
                    }
                    Request::Command(_) | Request::Changed(_) | Request::Tick(_) => {}
                    Request::Quit => return,
                }
            }
        }
    }

    pub fn compute(&self) -> &Compute {
        &self.pipeline.compute
    }

    pub fn scheduler(&self) -> &Scheduler {
        self.compute().scheduler()
    }

    pub fn work(&self) -> &Work {
        self.compute().work()
    }

    pub fn notify(&self, notice: Notice) {
        (self.shared.notify)(notice);
    }

    /// Runs some of the script and waits for its work, within the time limit. False if work stays behind a user event.
    pub fn perform(&self, what: &'static str, run: impl FnOnce() -> Result<()>) -> Result<bool> {
        self.timed(what, || run().and_then(|()| self.scheduler().settle(None)))
    }

    pub fn timed<T>(&self, what: &'static str, run: impl FnOnce() -> T) -> T {
        self.shared.interrupt.timed(what, self.config.time_limit, run)
    }

    pub fn root(&self) -> &Path {
        self.config.script.parent().unwrap_or(Path::new(""))
    }

    /// A new version of the script, yet to run.
    pub fn new_script(
        &mut self,
        kept: Kept,
        frozen: Sources,
        stamps: Option<Arc<FileStamps>>,
        describing: bool,
    ) -> Result<Script> {
        self.versions += 1;
        let notify = if describing { Arc::new(drop) } else { self.shared.notify.clone() };
        let (shared, last_progress) = (self.shared.clone(), Cell::new(None::<Instant>));
        let settings = StateSettings {
            files: Arc::new(
                Files::new(self.root().into(), self.versions, frozen, stamps).with_store(self.store.clone()),
            ),
            print: if describing { Arc::new(drop) } else { Arc::new(move |text| shared.print(text)) },
            interrupt: self.shared.interrupt.clone(),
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
        let services = Services {
            args: self.config.args.clone(),
            natives: self.config.natives.clone(),
            destructors: self.config.destructors.clone(),
            functions: self.config.functions.clone(),
            describing,
            progress: Box::new(progress),
        };
        Script::new(settings, services, self.pipeline.clone(), kept)
    }

    /// Refuses a device that the client chose and the machine lacks, before the script can be blamed for it.
    pub fn check_device(&self) -> Result<()> {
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
    pub fn complete(&mut self, script: &Script, what: &'static str, run: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.perform(what, run)? {
            self.take_outputs(script);
        }
        Ok(())
    }

    pub fn take_outputs(&mut self, script: &Script) {
        for (name, (published, options)) in script.declared().take_outputs() {
            self.publications += 1;
            if self.config.delivery != Delivery::Never {
                self.undelivered.insert(name, (published, options, self.publications));
            }
        }
    }

    /// Reads the outputs back, and shows them to the client together, as those of the frames before `frame`.
    pub fn deliver(&mut self, frame: u64) -> Result<()> {
        if self.undelivered.is_empty() || self.scheduler().is_at_risk() {
            return Ok(());
        }
        let mut outputs = Vec::new();
        for (name, (published, options, version)) in &self.undelivered {
            let data = published.fetch(self.compute(), self.config.delivery == Delivery::OnDevice)?;
            outputs.push((
                name.clone(),
                Arc::new(Output { name: name.clone(), version: *version, data, options: options.clone() }),
            ));
        }
        // Freeing a large array takes a while, and the client may be waiting for the lock.
        let mut shown = self.shared.outputs.lock();
        let replaced: Vec<_> = outputs.into_iter().map(|(name, output)| shown.insert(name, output)).collect();
        drop(shown);
        self.shared.status.lock().frame = frame;
        drop(replaced);
        let names = std::mem::take(&mut self.undelivered).into_keys().collect();
        self.notify(Notice::Published(names));
        Ok(())
    }

    pub fn drop_undelivered(&mut self) {
        self.undelivered.clear();
    }

    /// Raises for a param or input that the client has given and the script has not asked for.
    pub fn check_names(&self, script: &Script) -> Result<()> {
        let schema = script.declared().schema();
        let check = |noun: &str, given: Vec<&String>, known: Vec<&String>| match given
            .iter()
            .find(|name| !known.contains(name))
        {
            Some(name) => Err(Error::unknown("the script", noun, name, &known).with_kind(ErrorKind::Usage)),
            None => Ok(()),
        };
        check(
            "param",
            self.pipeline.settings.borrow().keys().collect(),
            schema.params.iter().map(|param| &param.name).collect(),
        )?;
        check(
            "input",
            self.pipeline.inputs.borrow().keys().collect(),
            schema.inputs.iter().map(|input| &input.name).collect(),
        )
    }
}

/// The running script refers back to the pipeline, which would otherwise never be dropped.
impl Drop for Worker {
    fn drop(&mut self) {
        self.scheduler().set_script(None, None);
    }
}
