//! What the command says if a kernel crashes it, where there is no supervisor to speak for it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;

static IS_WANTED: AtomicBool = AtomicBool::new(false);
/// The launches in flight. The handler of a crash may not allocate, so they are text already.
static IN_FLIGHT: Mutex<String> = Mutex::new(String::new());

/// From now on, a crash of this process names the launches in flight on stderr.
pub fn explain_crashes() {
    IS_WANTED.store(true, SeqCst);
    super::this_system::on_crash();
}

pub fn is_explaining_crashes() -> bool {
    IS_WANTED.load(SeqCst)
}

pub fn note_in_flight<'a>(kernels: impl Iterator<Item = &'a str>) {
    let mut text = IN_FLIGHT.lock();
    text.clear();
    for kernel in kernels {
        let separator = if text.is_empty() { "" } else { ", " };
        text.extend([separator, "kernel '", kernel, "'"]);
    }
}

/// Called by the handler. Several threads may crash at once, and only the first speaks.
pub(super) fn speak(write: impl Fn(&str)) {
    if !IS_WANTED.swap(false, SeqCst) {
        return std::thread::sleep(std::time::Duration::from_millis(100));
    }
    // The script's thread may be in the middle of changing them, or may itself be the one that has crashed.
    let launches = (0..1_000_000).find_map(|_| IN_FLIGHT.try_lock());
    write("error: the script's process crashed\n");
    if let Some(launches) = launches.filter(|launches| !launches.is_empty()) {
        write("  in flight: ");
        write(&launches);
        write("\n");
    }
    write("  a kernel that reads or writes outside its buffers is the usual cause; --check or --check=deep finds it\n");
}
