//! The host, which Python's threads share; and recorded cases, which make one.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError},
    time::Duration,
};

use clhost::{Command, Error, Export, Mouse, Preset, Remote, Schema, Update, snapshot};
use pyo3::{exceptions::PyValueError, prelude::*, pybacked::PyBackedBytes, types::PyDict};

use crate::{
    input::Input,
    options::{Options, duration},
    output::Output,
    records::{self, OrRaise, misuse},
    task::Task,
    value,
};

/// How often a host that is being closed is asked to end its blocking run.
const CANCEL_INTERVAL: Duration = Duration::from_millis(10);

/// Locked for all of a blocking run, and empty once it is closed.
type Slot = Mutex<Option<clhost::Host>>;

fn try_lock(slot: &Slot) -> Option<MutexGuard<'_, Option<clhost::Host>>> {
    match slot.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

fn unwrapped(outputs: &[Py<Output>]) -> Vec<Arc<clhost::Output>> {
    outputs.iter().map(|output| output.get().0.clone()).collect()
}

#[pyclass(frozen)]
pub struct Host {
    slot: Arc<Slot>,
    remote: Remote,
}

impl From<clhost::Host> for Host {
    fn from(host: clhost::Host) -> Self {
        Self { remote: host.remote(), slot: Arc::new(Mutex::new(Some(host))) }
    }
}

impl Host {
    /// Never waits: the run that has the lock may be calling Python, and this thread holds the GIL.
    fn with<T>(&self, py: Python<'_>, work: impl FnOnce(&mut clhost::Host) -> T) -> PyResult<T> {
        match try_lock(&self.slot).map(|mut host| host.as_mut().map(work)) {
            Some(result) => result.ok_or_else(|| misuse(py, "the host is closed")),
            None => Err(misuse(py, "the host is in the middle of run(); until that ends, it can only be cancelled")),
        }
    }

    pub fn declared(&self, py: Python<'_>) -> PyResult<Option<Schema>> {
        self.with(py, |host| host.schema())
    }
}

#[pymethods]
impl Host {
    #[new]
    fn new(py: Python<'_>, script: PathBuf, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let options = Options::new(options)?;
        py.detach(|| options.apply(clhost::Host::builder(script)).build()).map(Self::from).or_raise(py)
    }

    fn update(
        &self,
        py: Python<'_>,
        preset: Option<(PathBuf, String)>,
        params: BTreeMap<String, Option<Bound<'_, PyAny>>>,
        inputs: BTreeMap<String, Option<Py<Input>>>,
        files: BTreeMap<String, Option<PyBackedBytes>>,
    ) -> PyResult<()> {
        let preset = preset.map(|(script, name)| Preset::find(&script, &name)).transpose().or_raise(py)?;
        let mut update = preset.map_or_else(Update::new, |preset| preset.update());
        for (name, value) in params {
            update = match value {
                Some(value) => update.param(name, value::from_python(&value)?),
                None => update.unset_param(name),
            };
        }
        for (name, input) in inputs {
            update = match input {
                Some(input) => update.input(name, input.get().0.clone()),
                None => update.unset_input(name),
            };
        }
        for (name, contents) in files {
            update = match contents {
                Some(contents) => update.file(name, &*contents),
                None => update.unset_file(name),
            };
        }
        self.with(py, |host| host.update(update))?.or_raise(py)
    }

    fn cancel(&self) {
        self.remote.send(Command::Cancel);
    }

    fn send(&self, py: Python<'_>, command: &str) -> PyResult<()> {
        let command = match command {
            "pause" => Command::Pause(true),
            "resume" => Command::Pause(false),
            "step" => Command::Step,
            "reset" => Command::Reset,
            "reload" => Command::Reload,
            _ => return Err(PyValueError::new_err(format!("there is no command {command}"))),
        };
        self.with(py, |host| host.send(command))
    }

    fn action(&self, py: Python<'_>, name: String) -> PyResult<()> {
        self.with(py, |host| host.send(Command::Action(name)))
    }

    fn set_mouse(&self, py: Python<'_>, position: [f64; 2], uv: [f64; 2], left: bool, right: bool) -> PyResult<()> {
        let mut mouse = Mouse::default();
        (mouse.position, mouse.uv, mouse.left, mouse.right) = (position, uv, left, right);
        mouse.inside = uv.iter().all(|part| (0.0..=1.0).contains(part));
        self.with(py, |host| host.send(Command::Mouse(mouse)))
    }

    fn set_keys(&self, py: Python<'_>, keys: BTreeSet<String>) -> PyResult<()> {
        self.with(py, |host| host.send(Command::Keys(keys)))
    }

    fn tick<'py>(&self, py: Python<'py>, seconds: f64) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let dt = duration(seconds)?;
        records::notices(py, &self.with(py, |host| host.tick(dt))?)
    }

    fn wait(&self, py: Python<'_>, seconds: f64) -> PyResult<bool> {
        let (timeout, remote) = (duration(seconds)?, self.with(py, |host| host.remote())?);
        Ok(py.detach(|| remote.wait(timeout)))
    }

    fn start_run(&self, py: Python<'_>, is_describing: bool) -> PyResult<Task> {
        let slot = self.with(py, |_| self.slot.clone())?;
        Task::start(move |notify| match slot.lock().unwrap_or_else(PoisonError::into_inner).as_mut() {
            Some(host) if is_describing => host.describe(),
            Some(host) => host.run_with(notify),
            None => Err(Error::new("the host is closed")),
        })
    }

    fn start_closing(&self) -> PyResult<Task> {
        let (slot, remote) = (self.slot.clone(), self.remote.clone());
        let idle = try_lock(&slot).map(|mut host| host.take());
        Task::start(move |_| {
            let mut taken = idle;
            while taken.is_none() {
                remote.send(Command::Cancel);
                std::thread::sleep(CANCEL_INTERVAL);
                taken = try_lock(&slot).map(|mut host| host.take());
            }
            drop(taken);
            Ok(())
        })
    }

    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.declared(py)?.map(|schema| records::schema(py, &schema)).transpose()
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (state, schema) = self.with(py, |host| (host.state(), host.schema()))?;
        records::state(py, &state, schema.as_ref())
    }

    /// The outputs, their frame, and the names of the stale ones.
    fn outputs(&self, py: Python<'_>) -> PyResult<(Vec<Output>, u64, Vec<String>)> {
        let set = self.with(py, |host| host.output_set())?;
        Ok((set.outputs.into_iter().map(Output).collect(), set.frame, set.stale))
    }

    /// Works after the host has closed, too.
    fn save(&self, py: Python<'_>, outputs: Vec<Py<Output>>, folder: PathBuf) -> PyResult<Vec<PathBuf>> {
        let outputs = unwrapped(&outputs);
        let files = py.detach(|| Export::new(folder).finish(&outputs, &self.remote)).or_raise(py)?;
        Ok(files.into_iter().map(|file| file.path).collect())
    }
}

#[pyclass(frozen)]
pub struct Case(snapshot::Case);

#[pymethods]
impl Case {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let case = snapshot::Case::open(&path).or_raise(py)?;
        // A damaged case is told before its script is run.
        case.check(&[], None).or_raise(py)?;
        Ok(Self(case))
    }

    #[getter]
    fn script(&self) -> PathBuf {
        self.0.recipe().script.clone()
    }

    fn host(&self, py: Python<'_>, options: &Bound<'_, PyDict>) -> PyResult<Host> {
        let options = Options::new(options)?;
        py.detach(|| self.0.recipe().host(|builder| options.apply(builder))).map(Host::from).or_raise(py)
    }

    /// Says how each output that is not as it was recorded differs.
    fn check(&self, py: Python<'_>, outputs: Vec<Py<Output>>, evidence: Option<PathBuf>) -> PyResult<Vec<String>> {
        let outputs = unwrapped(&outputs);
        let failures = py.detach(|| self.0.check(&outputs, evidence.as_deref())).or_raise(py)?;
        Ok(failures.iter().map(ToString::to_string).collect())
    }
}
