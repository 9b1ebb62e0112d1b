//! Building programs, and not building them again.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashMap,
    path::PathBuf,
    rc::Rc,
    sync::Arc,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    BuildRequest, Kernel,
    cache::{Cache, cache_key},
    filler::{self, Unbuilt},
    kernel::Listed,
    layout::Outline,
    source::{Facts, Flat, with_dummy_parameters},
};
use crate::{
    compute::{
        device::Device,
        interrupt::Interrupt,
        report::{Report, Reporter},
        retained::Retained,
        settings::Settings,
    },
    data::Digest,
    driver,
    error::{Error, Location, Result, Severity, code, render_diagnostics},
    watch::Files,
};

/// How many programs stay built after the last script has let go of them.
const MOST_IDLE: usize = 64;

/// Turns off the warnings that only a compiler with the quirk `pedantic_compiler` has on.
const USUAL_WARNINGS: &str = r#"#pragma clang diagnostic ignored "-Wmissing-prototypes"
#pragma clang diagnostic ignored "-Wsign-compare"
#pragma clang diagnostic ignored "-Wunused-function"
#pragma clang diagnostic ignored "-Wunused-variable"
"#;

/// Keeps PoCL from finding in its cache a kernel that it built without the remedy for `reloads_after_barriers`.
/// Its key covers neither the environment, nor comments, nor unused macros.
const NO_RELOADS: &str = "typedef int clhost_built_without_reloads;\n";

pub struct Program {
    kernels: Vec<Rc<Kernel>>,
    log: String,
    /// The log in the driver's own lines, if it holds any diagnostics.
    complaints: Option<String>,
    /// The version of the script that was last told of those.
    told_version: Cell<Option<u64>>,
    pub(super) unit: Unit,
    raw: Rc<driver::Program>,
    /// What to store with the binary, if that is not in the cache yet.
    unstored: RefCell<Option<Stored>>,
}

impl Program {
    /// In the order of their names.
    pub fn kernels(&self) -> &[Rc<Kernel>] {
        &self.kernels
    }

    /// The compiler's remarks, with the user's own files and lines.
    pub fn log(&self) -> &str {
        &self.log
    }

    /// The text that the compiler was given.
    pub fn source(&self) -> &str {
        &self.unit.text
    }

    pub fn options(&self) -> &str {
        &self.unit.options
    }

    pub fn device(&self) -> &Rc<Device> {
        &self.unit.device
    }

    /// Stands for the text, the options, the device and its driver.
    pub fn key(&self) -> &Digest {
        &self.unit.key
    }
}

/// Exactly what the compiler was given.
pub(super) struct Unit {
    pub device: Rc<Device>,
    pub text: String,
    pub options: String,
    pub key: Digest,
    pub guards: Vec<String>,
    pub outline: OnceCell<Outline>,
    /// The user's line for each of `text`, if a simulator's findings will need them.
    pub lines: Rc<[Location]>,
}

/// Not every driver can list parameters, or repeat its log, for a program that was loaded from a binary.
#[derive(Serialize, Deserialize)]
struct Stored {
    kernels: Vec<Listed>,
    log: String,
}

/// The programs of one host.
pub struct Programs {
    cache: Cache,
    /// The program that stores the binaries that are slow to get.
    filler: Option<PathBuf>,
    /// What probes have found, for when there is no cache on disk.
    answers: RefCell<HashMap<Digest, serde_json::Value>>,
    /// Least recently asked for first.
    built: RefCell<Vec<Retained<Program>>>,
    keeps_lines: bool,
    pub(super) kernels_made: Cell<u64>,
    pub(super) interrupt: Arc<Interrupt>,
    pub(super) reporter: Reporter,
}

impl Programs {
    pub fn new(settings: &Settings, interrupt: Arc<Interrupt>, reporter: Reporter) -> Self {
        let (answers, built, kernels_made) = Default::default();
        // Another process cannot open the device of a tool's context.
        let filler = settings.cache_filler.clone().filter(|_| settings.context.is_none());
        // A binary from the cache would be built without the simulator's own options.
        let keeps_lines = settings.oclgrind_log.is_some();
        Self {
            cache: Cache(settings.cache.clone().filter(|_| !keeps_lines)),
            keeps_lines,
            filler,
            answers,
            built,
            kernels_made,
            interrupt,
            reporter,
        }
    }

    /// What an earlier probe found.
    pub(super) fn recall<T: DeserializeOwned>(&self, key: &Digest) -> Option<T> {
        let known = self.answers.borrow().get(key).cloned();
        serde_json::from_value(known.or_else(|| Some(self.cache.get(key)?.0))?).ok()
    }

    pub(super) fn remember(&self, key: Digest, answer: &impl Serialize) {
        self.cache.put(&key, answer, &[]);
        self.answers.borrow_mut().extend(serde_json::to_value(answer).map(|answer| (key, answer)));
    }

    /// Puts what has been built in the cache. This is left until the end, because it can be slow.
    pub fn store_binaries(&self) {
        let (built, mut slow) = (self.built.take(), Vec::new());
        let Some(folder) = &self.cache.0 else { return };
        let mut stored_any = false;
        // PoCL 5 crashes when it is asked for the binary of a program with no kernels.
        for program in built.iter().filter(|program| !program.kernels.is_empty()) {
            let (Some(stored), unit) = (program.unstored.take(), &program.unit) else { continue };
            if self.filler.is_some() && unit.device.quirks().slow_binaries {
                let (text, options, compiler) = (unit.text.clone(), unit.options.clone(), unit.device.info());
                let description = serde_json::to_value(stored).unwrap_or_default();
                slow.push(Unbuilt { key: unit.key, compiler: cache_key(compiler, &[]), text, options, description });
            } else if let Some(binary) = program.raw.binary(unit.device.id()) {
                stored_any |= self.cache.put(&unit.key, &stored, &binary).is_some();
            }
        }
        if stored_any {
            self.cache.prune();
        }
        if let Some(filler) = self.filler.as_ref().filter(|_| !slow.is_empty()) {
            filler::start(filler, folder, slow);
        }
    }
}

impl Programs {
    /// Builds for a device, unless the same has been built before.
    pub fn build(&self, device: Rc<Device>, request: &BuildRequest, files: &Files) -> Result<Rc<Program>> {
        self.interrupt.check()?;
        self.interrupt.untimed(|| self.find_or_build(device, request, files))
    }

    fn find_or_build(&self, device: Rc<Device>, request: &BuildRequest, files: &Files) -> Result<Rc<Program>> {
        let mut flags = request.options.clone();
        if device.quirks().crashes_on_stray_words {
            flags = super::flags::without_stray_words(&flags)?;
        }
        let options = format!("-cl-kernel-arg-info {flags}").trim_end().to_owned();
        let mut facts = Facts::new();
        let mut flat = loop {
            let flat = request.flatten(files, &facts)?;
            if !self.learn(&device, &options, &flat.questions, &mut facts) {
                break flat;
            }
        };
        if device.quirks().pedantic_compiler {
            flat.prepend("(warnings)", USUAL_WARNINGS);
        }
        if device.quirks().reloads_after_barriers {
            flat.prepend("(cache key)", NO_RELOADS);
        }
        let key = cache_key(device.info(), &[b"program", options.as_bytes(), flat.text.as_bytes()]);

        let known = self.built.borrow_mut().extract_if(.., |program| program.unit.key == key).next();
        let program = match known {
            Some(program) => program,
            None => {
                let text = if device.quirks().needs_a_parameter {
                    with_dummy_parameters(&flat.text)
                } else {
                    flat.text.clone()
                };
                let count = if self.keeps_lines { text.lines().count() } else { 0 };
                let lines = (1..=count).map(|line| flat.locate(files, line, Some(1)).unwrap_or_default()).collect();
                let guards = flat.guards.clone();
                Retained::new(self.load(
                    Unit { device, text, options, key, guards, outline: OnceCell::new(), lines },
                    &flat,
                    files,
                )?)
            }
        };
        // An editor clears its marks at each reload, so every version hears of them, whether or not it built the program.
        if let Some(log) = &program.complaints
            && program.told_version.replace(Some(files.version())) != Some(files.version())
        {
            self.reporter.tell(Report::Diagnostics(flat.read_log(files, log).0));
        }
        let mut built = self.built.borrow_mut();
        let program = built.push_mut(program).hand_out();
        if built.iter().filter(|program| !program.is_in_use()).count() > MOST_IDLE
            && let Some(oldest) = built.iter().position(|program| !program.is_in_use())
        {
            built.remove(oldest);
        }
        Ok(program)
    }

    /// Keeps the drafts that live editing has left behind out of the disk cache.
    pub fn forget_drafts(&self) {
        for program in self.built.borrow().iter().filter(|program| !program.is_in_use()) {
            program.unstored.take();
        }
    }

    fn load(&self, unit: Unit, flat: &Flat, files: &Files) -> Result<Program> {
        let device = &unit.device;
        let cached = self.cache.get::<Stored>(&unit.key).and_then(|(stored, binary)| {
            let raw = driver::Program::from_binary(device.context().ok()?, device.id(), &binary).ok()?;
            raw.build(device.id(), &unit.options).ok()?;
            stored.kernels.iter().all(|kernel| raw.kernel(&kernel.symbol).is_ok()).then_some((raw, stored, true))
        });
        let (raw, stored, is_stored) = match cached {
            Some(cached) => cached,
            None => {
                let raw = driver::Program::from_source(device.context()?, &unit.text)?;
                let built = raw.build(device.id(), &unit.options);
                let log = raw.log(device.id());
                built.map_err(|error| explain(&error, &unit, flat, files, &log))?;
                let kernels = raw.kernel_names().into_iter().map(|name| Listed::new(&raw, device, name));
                let kernels = kernels.collect::<Result<_>>()?;
                (raw, Stored { kernels, log }, false)
            }
        };
        let (diagnostics, log) = flat.read_log(files, &stored.log);
        if !diagnostics.is_empty() {
            self.reporter.tell(Report::Warning(render_diagnostics(&diagnostics)));
        }
        let raw = Rc::new(raw);
        let kernels = self.bind_kernels(&unit, &raw, &stored.kernels)?;
        let (complaints, told_version) = ((!diagnostics.is_empty()).then(|| stored.log.clone()), Cell::new(None));
        Ok(Program {
            kernels,
            log,
            complaints,
            told_version,
            unit,
            raw,
            unstored: RefCell::new((!is_stored).then_some(stored)),
        })
    }
}

fn explain(error: &Error, unit: &Unit, flat: &Flat, files: &Files, log: &str) -> Error {
    let (diagnostics, log) = flat.read_log(files, log);
    let first = diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error);
    let failed = |message: String| Error::coded(error.code().unwrap_or(code::BUILD_PROGRAM_FAILURE), message);
    match first.and_then(|first| Some((first.location.as_ref()?, &first.message))) {
        Some((location, message)) => failed(format!("{location}: {message}")).with_build_log(log, diagnostics),
        None => {
            let error = match error.code() {
                Some(code::INVALID_BUILD_OPTIONS) => {
                    let options = unit.options.trim_start_matches("-cl-kernel-arg-info").trim();
                    failed(format!("the compiler does not take the options \"{options}\""))
                }
                _ => failed("the program did not build".into()),
            };
            log.lines().take(20).fold(error, Error::with_note).with_build_log(log, diagnostics)
        }
    }
}
