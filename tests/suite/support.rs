//! Projects in temporary folders, and the real binary running them.

use std::{
    io::{BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{LazyLock, OnceLock, mpsc},
    time::{Duration, Instant},
};

use clhost::{DeviceInfo, DeviceKind};

/// Long enough for a cold build on a busy machine. No test passes or fails by being quick.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Some loaders cut this variable short as they read it, and would leave a child only the first driver.
static DRIVERS: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("OCL_ICD_FILENAMES").ok());

/// The device that the tests run on. Without a driver they all fail here.
pub fn device() -> &'static DeviceInfo {
    static DEVICE: OnceLock<DeviceInfo> = OnceLock::new();
    DEVICE.get_or_init(|| {
        LazyLock::force(&DRIVERS);
        let mut devices = clhost::devices().unwrap();
        devices.swap_remove(clhost::default_device(&devices).unwrap())
    })
}

/// Reports a skip past the test harness's capture, so that `make test` can count it.
pub fn report(line: &str) {
    std::io::stderr().write_all(format!("\n{line}\n").as_bytes()).unwrap();
}

/// Whether the test has to be skipped.
pub fn lacks(present: bool, capability: &str) -> bool {
    if !present {
        report(&format!(
            "skipped: {} ({} lacks {capability})",
            std::thread::current().name().unwrap(),
            device().platform
        ));
    }
    !present
}

/// Whether the test has to be skipped for want of a program.
pub fn lacks_program(name: &str) -> bool {
    lacks(Command::new(name).arg("--version").stdin(Stdio::null()).output().is_ok(), &format!("a machine with {name}"))
}

/// Kernels that crash or never end are run only where that cannot harm a machine, and does crash or hang.
pub fn lacks_native_cpu_kernels() -> bool {
    let is_compiled = ["Portable", "Intel"].iter().any(|maker| device().platform.starts_with(maker));
    lacks(device().kind == DeviceKind::Cpu && is_compiled, "kernels that run as plain CPU code")
}

/// Whether the tests were built for Windows and are being run by `tools/wine`.
pub fn is_wine() -> bool {
    cfg!(windows) && std::env::var_os("WINEPREFIX").is_some()
}

/// How the end of a worker is told after a kernel's wild write. Wine misses a fault in the Linux driver's threads.
pub fn wild_write() -> &'static str {
    match cfg!(windows) {
        true if is_wine() => "the script's process ended",
        true => "crashed (access violation)",
        false => "crashed (SIGSEGV)",
    }
}

/// Oclgrind interprets kernels on the calling thread, and is not thread-safe.
pub fn lacks_speed_and_threads() -> bool {
    lacks(device().platform != "Oclgrind", "speed and threads of its own")
}

/// A file of this repository. Tests run in its root.
pub fn repository(path: &str) -> PathBuf {
    std::path::absolute(path).unwrap()
}

/// `CLHOST_BIN` lets the tests run from copied binaries.
pub fn binary() -> PathBuf {
    std::env::var("CLHOST_BIN").map_or_else(|_| env!("CARGO_BIN_EXE_clhost").into(), |path| repository(&path))
}

/// The library of `tests/stand_in`, which makes PoCL answer as other devices do.
pub struct StandIn {
    library: PathBuf,
    vendors: PathBuf,
}

impl StandIn {
    /// Builds it, unless the test has to be skipped.
    pub fn get() -> Option<&'static Self> {
        static BUILT: OnceLock<StandIn> = OnceLock::new();
        let needed = ["/etc/OpenCL/vendors/pocl.icd", "/usr/include/CL/cl.h"];
        let is_equipped = cfg!(target_os = "linux") && needed.iter().all(|path| Path::new(path).exists());
        if lacks(is_equipped, "a Linux machine with PoCL and the OpenCL headers") || lacks_program("cc") {
            return None;
        }
        Some(BUILT.get_or_init(|| {
            let library = binary().with_file_name("libstand_in.so");
            finish(Command::new(repository("tests/stand_in/build")).arg(&library)).ok();
            // Khronos' loader takes only a folder in `OCL_ICD_VENDORS`, where Debian's also takes a file's name.
            let vendors = library.with_file_name("pocl_alone");
            std::fs::create_dir_all(&vendors).unwrap();
            std::fs::copy(needed[0], vendors.join("pocl.icd")).unwrap();
            Self { library, vendors: vendors.join("") }
        }))
    }

    /// Gives a command only these imitations of `tests/stand_in/devices.c`, such as `"m1"` or `"amd,on12"`, whichever
    /// driver the other tests run on.
    pub fn select<'a>(&self, imitations: &str, command: &'a mut Command) -> &'a mut Command {
        for name in ["CLHOST_DEVICE", "CLHOST_NATIVE", "CLHOST_QUIRKS", "OCL_ICD_FILENAMES"] {
            command.env_remove(name);
        }
        command.env("OPENCL_DYLIB_PATH", &self.library).env("OCL_ICD_VENDORS", &self.vendors);
        command.env("CLHOST_STAND_IN", imitations)
    }
}

pub fn snapshot(name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(repository("snapshots"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

pub struct Project {
    folder: tempfile::TempDir,
}

pub struct Finished {
    pub code: Option<i32>,
    pub out: String,
    /// Without the count of its complaints that a driver's compiler prints by itself.
    pub err: String,
}

impl Finished {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn fails(self, code: i32, parts: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.err);
        parts.iter().for_each(|part| assert!(self.err.contains(part), "{part:?} is not in:\n{}", self.err));
        self
    }
}

/// A message with its paths as they are on Unix.
pub fn with_slashes(message: &str) -> String {
    message.replace(std::path::MAIN_SEPARATOR, "/")
}

/// The system's words for a file that is not there.
pub fn no_such_file() -> String {
    std::io::Error::from_raw_os_error(2).to_string().split(" (os error").next().unwrap().into()
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let err = String::from_utf8_lossy(&output.stderr);
    let err =
        err.split_inclusive('\n').filter(|line| !line.trim_end().ends_with(" generated.")).map(with_slashes).collect();
    let out = String::from_utf8_lossy(&output.stdout);
    // There the C library ends its lines with two characters.
    let out = if cfg!(windows) { out.replace("\r\n", "\n") } else { out.into() };
    Finished { code: output.status.code(), out, err }
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        // Windows has more ways than other systems to get such a name wrong.
        let prefix = if cfg!(windows) { "höhe 地形 " } else { ".tmp" };
        let project = Self { folder: tempfile::TempDir::with_prefix(prefix).unwrap() };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    /// A project of one `main.lua`.
    pub fn script(text: &str) -> Self {
        Self::new(&[("main.lua", text)])
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// Saves as most editors do, by renaming a new file over the old.
    pub fn save(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.write(".saving", bytes);
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let rename = || std::fs::rename(self.path(".saving"), self.path(name));
        // Windows may refuse while the old one is open, so its editors move that aside first.
        let move_aside = |error| {
            let aside = self.path(&format!(".old-{}", fastrand::u64(..)));
            if cfg!(windows) {
                std::fs::rename(self.path(name), &aside).and_then(|()| std::fs::remove_file(&aside))
            } else {
                Err(error)
            }
        };
        rename().or_else(|error| move_aside(error).and_then(|()| rename())).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The sorted names in a folder.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.command_for(binary());
        command.args(args);
        command
    }

    /// Any program, with this project's folder, cache and device.
    pub fn command_for(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env("CLHOST_CACHE", self.path(".cache"));
        command.env("CLHOST_DEVICE", &device().name).envs(DRIVERS.iter().map(|list| ("OCL_ICD_FILENAMES", list)));
        command.env(if cfg!(windows) { "TMP" } else { "TMPDIR" }, self.folder.path());
        command.env_remove("RUST_BACKTRACE").stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: &[&str]) -> Finished {
        finish(&mut self.command(args))
    }

    /// Runs `main.lua`, which must succeed, and gives what it printed.
    #[track_caller]
    pub fn output(&self) -> String {
        self.run(&["main.lua"]).ok().out
    }

    pub fn host(&self) -> clhost::HostBuilder {
        clhost::Host::builder(self.path("main.lua")).cache(None)
    }

    pub fn start(&self, args: &[&str]) -> Running {
        Running::new(&mut self.command(args))
    }

    /// Starts `main.lua` under `--watch`, and waits until it has loaded.
    pub fn watch(&self, options: &[&str]) -> Running {
        let mut running = self.start(&[&["main.lua", "--watch"], options].concat());
        running.err.until("started in");
        running
    }
}

/// A stream of a running process.
pub struct Lines {
    lines: mpsc::Receiver<String>,
    pub seen: Vec<String>,
}

impl Lines {
    fn new(stream: impl Read + Send + 'static) -> Self {
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(stream).lines().map_while(Result::ok).try_for_each(|line| sender.send(with_slashes(&line)))
        });
        Self { lines, seen: Vec::new() }
    }

    /// Waits for the next line that holds `part`.
    #[track_caller]
    pub fn until(&mut self, part: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let Ok(line) = self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) else {
                panic!("no {part:?} after:\n{}", self.last_lines());
            };
            self.seen.push(line.clone());
            if line.contains(part) {
                return line;
            }
        }
    }

    fn last_lines(&self) -> String {
        self.seen[self.seen.len().saturating_sub(40)..].join("\n")
    }

    /// Takes what has arrived, without waiting.
    pub fn skip(&mut self) {
        self.seen.extend(self.lines.try_iter());
    }

    pub fn count(&mut self, part: &str) -> usize {
        self.skip();
        self.seen.iter().filter(|line| line.contains(part)).count()
    }
}

pub struct Running {
    pub child: Child,
    pub out: Lines,
    pub err: Lines,
}

impl Running {
    pub fn new(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (out, err) = (Lines::new(child.stdout.take().unwrap()), Lines::new(child.stderr.take().unwrap()));
        Self { child, out, err }
    }

    pub fn press(&mut self, keys: &str) {
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        assert!(Command::new("kill").args(["-s", name, &self.child.id().to_string()]).status().unwrap().success());
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("the process to end", || self.child.try_wait().unwrap()).code()
    }

    /// The process that runs the script under `--watch`.
    pub fn worker(&self) -> u32 {
        let id = self.child.id();
        eventually("a child", || children(id).pop())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            self.err.skip();
            eprintln!("clhost last said:\n{}", self.err.last_lines());
        }
    }
}

/// The children of every thread of a process.
pub fn children(process: u32) -> Vec<u32> {
    let lists = glob::glob(&format!("/proc/{process}/task/*/children")).unwrap().flatten();
    let text: String = lists.filter_map(|list| std::fs::read_to_string(list).ok()).collect();
    text.split_whitespace().map(|id| id.parse().unwrap()).collect()
}

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Whether the test has to be skipped for want of Linux's `/proc`.
pub fn lacks_proc() -> bool {
    lacks(cfg!(unix) && Path::new("/proc/self/status").exists(), "a system with /proc")
}

/// A number from `/proc/PID/status`, such as `VmRSS` in KiB.
pub fn status(process: u32, field: &str) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix(field)?[1..].split_whitespace().next()?.parse().ok()).unwrap()
}

pub fn descriptors(process: u32) -> usize {
    std::fs::read_dir(format!("/proc/{process}/fd")).unwrap().count()
}
