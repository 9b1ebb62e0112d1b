//! Where a driver departs from the specification, or from the others.
//!
//! The host takes another path for each quirk. `CLHOST_QUIRKS` forces quirks by name, so that those paths can be
//! tested on a driver that does not need them.

use super::DeviceKind;
use crate::error::{Error, ErrorKind, Result};

/// What a quirk is decided from.
pub(super) struct Signs<'a> {
    pub name: &'a str,
    pub platform: &'a str,
    pub platform_version: &'a str,
    pub kind: DeviceKind,
    pub shares_host_memory: bool,
}

impl Signs<'_> {
    fn is_nvidia(&self) -> bool {
        self.platform.contains("NVIDIA")
    }

    fn is_apple(&self) -> bool {
        self.platform == "Apple"
    }

    fn is_pocl(&self) -> bool {
        self.platform == "Portable Computing Language"
    }

    /// Whether this is PoCL, and does not say that it is older than `major`, as in "OpenCL 3.0 PoCL 3.1+debian".
    fn is_pocl_since(&self, major: u32) -> bool {
        let release = self.platform_version.split_whitespace().nth(3).and_then(|release| release.split('.').next());
        self.is_pocl() && release.and_then(|own| own.parse::<u32>().ok()).is_none_or(|own| own >= major)
    }
}

/// Declares each quirk once: its reason, its name, and which devices have it.
macro_rules! quirks {
    (|$device:ident| $($(#[$reason:meta])+ $name:ident: $has:expr,)+) => {
        #[derive(Clone, Copy, Debug)]
        pub struct Quirks {
            $($(#[$reason])+ pub $name: bool,)+
        }

        impl Quirks {
            pub(super) fn of($device: &Signs<'_>) -> Self {
                Self { $($name: $has,)+ }
            }

            fn by_name(&mut self) -> Vec<(&'static str, &mut bool)> {
                vec![$((stringify!($name), &mut self.$name),)+]
            }
        }
    };
}

quirks! { |device|
    /// On a GPU an event is a quarter of a launch's cost, so a launch gets none unless something needs it.
    costly_events: device.kind == DeviceKind::Gpu,
    /// A GPU's driver calls back tens of microseconds to milliseconds after a command is done, so waits poll.
    late_callbacks: device.kind != DeviceKind::Cpu,
    /// A device with memory of its own reaches pinned host memory at several times the speed of any other.
    prefers_pinned_memory: !device.shares_host_memory,
    /// NVIDIA can crash on releasing sub-buffers that overlap, so a slice that overlaps one that has a sub-buffer
    /// reaches a kernel as a copy.
    fragile_sub_buffers: device.is_nvidia(),
    /// NVIDIA takes nearly twice as long to queue a small fill as a write, so a few zeros are written.
    slow_small_fills: device.is_nvidia(),
    /// NVIDIA gives 256 as every kernel's largest group, and runs larger ones.
    understates_group_limit: device.is_nvidia(),
    /// NVIDIA makes invalid PTX of a kernel with no parameters, when it is asked to describe them.
    needs_a_parameter: device.is_nvidia(),
    /// PoCL and NVIDIA can map without blocking and unmap behind a user event.
    maps_asynchronously: device.is_nvidia() || device.is_pocl(),
    /// PoCL 7 puts a buffer's sub-buffers in its place in a command's list, and then writes an address for each entry
    /// into a native kernel's arguments, past their end. So steps are emulated, on the untried PoCL 6 too.
    fragile_native_kernels: device.is_pocl_since(6),
    /// PoCL 7 reads memory again after a barrier in place of keeping what was read before it, by when another work-item
    /// may have changed it. Only a variable in the environment stops that, so the host sets it.
    reloads_after_barriers: device.is_pocl_since(7),
    /// PoCL compiles every kernel again when it is asked for a program's binary, so another process asks.
    /// Not on Windows, where that process would hold the command's pipes and folder open.
    slow_binaries: device.is_pocl() && cfg!(unix),
    /// Oclgrind runs commands only inside a blocking call, on the caller's thread, and a flush
    /// blocks for as long as a user event is incomplete.
    runs_on_caller: device.platform == "Oclgrind",
    /// rusticl keeps a buffer alive while a kernel has it as an argument.
    kernels_hold_arguments: device.platform == "rusticl",
    /// rusticl crashes on a word among the compiler's options that is not a flag, even the name in `-D NAME`.
    crashes_on_stray_words: device.platform == "rusticl",
    /// rusticl answers with made-up times.
    has_no_clock: device.platform == "rusticl",
    /// Apple's own GPUs give times in ticks of 125/3 ns, not in nanoseconds.
    counts_ticks: device.is_apple() && device.kind == DeviceKind::Gpu && device.name.starts_with("Apple"),
    /// Apple's fill is reported to leave wrong values, so a fill is a short write and copies of it.
    unreliable_fill: device.is_apple(),
    /// Apple's compiler warns of ordinary code, such as any function without a prototype, so each source begins by
    /// turning those warnings off.
    pedantic_compiler: device.is_apple(),
    /// OpenCLOn12 lists each GPU again through Direct3D, with the host's memory counted as its own, so its devices
    /// are chosen after others of their kind.
    repeats_devices: device.platform == "OpenCLOn12",
}

impl Quirks {
    /// These, and those that `CLHOST_QUIRKS` lists with commas between them.
    pub fn with_forced(mut self) -> Result<Self> {
        let (forced, mut all) = (std::env::var("CLHOST_QUIRKS").unwrap_or_default(), self.by_name());
        for name in forced.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let Some((_, is_set)) = all.iter_mut().find(|(known, _)| *known == name) else {
                let error = Error::unknown("clhost", "quirk", name, all.iter().map(|(known, _)| known));
                return Err(error.within("CLHOST_QUIRKS").with_kind(ErrorKind::Usage));
            };
            **is_set = true;
        }
        Ok(self)
    }

    /// Sets the variables that the driver's compiler needs, before it builds anything.
    pub fn set_environment(&self) {
        const NAME: &str = "POCL_PREGION_VALUE_REMAT";
        if self.reloads_after_barriers && std::env::var_os(NAME).is_none_or(|value| value != "0") {
            // SAFETY: Rust's own readers are locked out. C's `getenv` on another thread is not, but PoCL has just put
            // such a reader to the same risk, by calling `setenv` as it started. A tool avoids this call by setting
            // the variable itself.
            unsafe { std::env::set_var(NAME, "0") };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_old_pocl_keeps_its_native_kernels() {
        let is_fragile = |platform_version| {
            let (platform, kind) = ("Portable Computing Language", DeviceKind::Cpu);
            Quirks::of(&Signs { name: "cpu", platform, platform_version, kind, shares_host_memory: true })
                .fragile_native_kernels
        };
        let old = ["OpenCL 1.2 pocl 1.6, None+Asserts", "OpenCL 3.0 PoCL 3.1+debian  Linux", "OpenCL 3.0 PoCL 5.0"];
        assert_eq!(old.map(is_fragile), [false; 3]);
        let others = ["OpenCL 3.0 PoCL 7.1  Linux, Release", "OpenCL 3.1 PoCL 10.0-pre", "OpenCL 3.0"];
        assert_eq!(others.map(is_fragile), [true; 3]);
    }
}
