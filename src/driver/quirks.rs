//! Where a driver departs from the specification, or from the others.
//!
//! The host takes another path for each quirk. `CLHOST_QUIRKS` forces quirks by name, so that those paths can be
//! tested on a driver that does not need them.

use super::DeviceKind;
use crate::error::{Error, ErrorKind, Result};

/// What a quirk is decided from.
pub(super) struct Signs<'a> {
    pub platform: &'a str,
    pub kind: DeviceKind,
    pub shares_host_memory: bool,
}

impl Signs<'_> {
    fn is_nvidia(&self) -> bool {
        self.platform.contains("NVIDIA")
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
    /// NVIDIA can crash on releasing one of several sub-buffers of a buffer that several queues have used,
    /// so a slice at an offset reaches a kernel as a copy.
    fragile_sub_buffers: device.is_nvidia(),
    /// NVIDIA gives 256 as every kernel's largest group, and runs larger ones.
    understates_group_limit: device.is_nvidia(),
    /// NVIDIA makes invalid PTX of a kernel with no parameters, when it is asked to describe them.
    needs_a_parameter: device.is_nvidia(),
    /// PoCL and NVIDIA can map without blocking and unmap behind a user event.
    maps_asynchronously: device.is_nvidia() || device.platform == "Portable Computing Language",
    /// Oclgrind runs commands only inside a blocking call, on the caller's thread, and a flush
    /// blocks for as long as a user event is incomplete.
    runs_on_caller: device.platform == "Oclgrind",
    /// rusticl keeps a buffer alive while a kernel has it as an argument.
    kernels_hold_arguments: device.platform == "rusticl",
    /// rusticl answers with made-up times.
    has_no_clock: device.platform == "rusticl",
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
}
