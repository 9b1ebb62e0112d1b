//! Work on a thread of its own, which Python waits for a moment at a time so that it can answer Ctrl-C.

use std::{
    sync::{Arc, Condvar, Mutex, PoisonError},
    thread,
};

use clhost::{Error, Notice};
use pyo3::prelude::*;

use crate::{
    options::duration,
    records::{self, OrRaise},
};

#[derive(Default)]
struct Progress {
    notices: Vec<Notice>,
    result: Option<clhost::Result<()>>,
}

#[pyclass(frozen)]
pub struct Task(Arc<(Mutex<Progress>, Condvar)>);

impl Task {
    /// `work` is given a function that passes a notice on.
    pub fn start(work: impl FnOnce(&dyn Fn(Notice)) -> clhost::Result<()> + Send + 'static) -> PyResult<Self> {
        let shared = Arc::<(Mutex<Progress>, Condvar)>::default();
        let task = Self(shared.clone());
        thread::Builder::new().name("clhost-python".into()).spawn(move || {
            let progress = || shared.0.lock().unwrap_or_else(PoisonError::into_inner);
            let work = std::panic::AssertUnwindSafe(|| work(&|notice| progress().notices.push(notice)));
            let result = std::panic::catch_unwind(work).unwrap_or_else(|_| Err(Error::new("clhost has panicked")));
            progress().result = Some(result);
            shared.1.notify_all();
        })?;
        Ok(task)
    }
}

#[pymethods]
impl Task {
    /// Gives the notices that have come since the last call, and whether the work is over.
    fn wait<'py>(&self, py: Python<'py>, seconds: f64) -> PyResult<(Vec<Bound<'py, PyAny>>, bool)> {
        let (timeout, (progress, ended)) = (duration(seconds)?, &*self.0);
        let (notices, is_over) = py.detach(|| {
            let progress = progress.lock().unwrap_or_else(PoisonError::into_inner);
            let waited = ended.wait_timeout_while(progress, timeout, |progress| progress.result.is_none());
            let mut progress = waited.unwrap_or_else(PoisonError::into_inner).0;
            (std::mem::take(&mut progress.notices), progress.result.is_some())
        });
        Ok((records::notices(py, &notices)?, is_over))
    }

    /// Raises the error that the work ended with, if any.
    fn check(&self, py: Python<'_>) -> PyResult<()> {
        let result = self.0.0.lock().unwrap_or_else(PoisonError::into_inner).result.clone();
        result.unwrap_or(Ok(())).or_raise(py)
    }
}
