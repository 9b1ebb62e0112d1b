//! Devices, and choosing one.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use super::{Compute, pool::Pool};
use crate::{
    data::Value,
    driver::{self, DeviceId, DeviceInfo, DeviceKind, HostMemory, SharedContext},
    error::{Error, Result, code},
};

pub struct Device {
    pub index: usize,
    pub info: DeviceInfo,
    pub(super) id: DeviceId,
    pub(super) pool: RefCell<Pool>,
    /// Pinned memory that is waiting to be used again.
    pub(super) spare_pinned: RefCell<Vec<HostMemory>>,
    /// Opened at first use: a context can take 200 ms.
    opened: OnceCell<Opened>,
    /// The tool's context, in place of one of our own.
    shared: Option<SharedContext>,
}

pub(super) struct Opened {
    /// For the host's own work, which must not wait behind the script's.
    pub aside: driver::Queue,
    pub context: driver::Context,
}

impl Device {
    pub(super) fn opened(&self) -> Result<&Opened> {
        if let Some(opened) = self.opened.get() {
            return Ok(opened);
        }
        let context = match &self.shared {
            Some(shared) => shared.context.clone(),
            None => driver::Context::new(self.id).map_err(|error| error.within(&self.info.name))?,
        };
        let aside = driver::Queue::new(&context, self.id, false)?;
        Ok(self.opened.get_or_init(|| Opened { aside, context }))
    }

    pub(super) fn context(&self) -> Result<&driver::Context> {
        Ok(&self.opened()?.context)
    }

    pub fn report(&self) -> BTreeMap<String, Value> {
        self.info.report(self.id)
    }

    /// Raises unless `other`, which holds `what`, is this device.
    #[inline]
    pub(super) fn check_same(&self, other: &Self, what: &dyn std::fmt::Display) -> Result<()> {
        if self.index == other.index {
            return Ok(());
        }
        let (here, there) = (&self.info.name, &other.info.name);
        let message = format!("{what} is on device {} ({there}), not on device {} ({here})", other.index, self.index);
        Err(Error::coded(code::INVALID_CONTEXT, message).with_note("copy_from moves data between devices"))
    }
}

/// The index of the best device that a selector allows: an index, a kind, or part of a name.
pub fn choose_device(devices: &[&DeviceInfo], selector: Option<&str>) -> Result<usize> {
    let wanted = selector.unwrap_or_default().trim().to_lowercase();
    let allowed = |&(index, info): &(usize, &&DeviceInfo)| match wanted.as_str() {
        "gpu" | "cpu" | "accelerator" => info.kind.to_string() == wanted,
        // A larger number is part of a name, such as 4090.
        _ if wanted.len() <= 2 && wanted.parse::<usize>().is_ok() => wanted.parse() == Ok(index),
        _ => [&info.name, &info.vendor, &info.platform].iter().any(|text| text.to_lowercase().contains(&wanted)),
    };
    let merit = |&(index, info): &(usize, &&DeviceInfo)| {
        let is_gpu = info.kind == DeviceKind::Gpu;
        let memory = if is_gpu { info.memory } else { 0 };
        (is_gpu, !info.shares_host_memory, memory, info.compute_units, std::cmp::Reverse(index))
    };
    devices.iter().enumerate().filter(allowed).max_by_key(merit).map(|best| best.0).ok_or_else(|| {
        let error = Error::coded(code::DEVICE_NOT_FOUND, format!("no device matches '{}'", selector.unwrap_or("")));
        (devices.iter().enumerate()).fold(error, |error, (i, info)| {
            error.with_note(format!("{i}: {} ({}, {})", info.name, info.kind, info.platform))
        })
    })
}

impl Compute {
    pub fn devices(&self) -> Result<&[Rc<Device>]> {
        let found = self.devices.get_or_init(|| {
            let shared = &self.settings.context;
            let device = |(index, (id, info))| {
                let (pool, spare_pinned, opened) = Default::default();
                Rc::new(Device { index, info, id, pool, spare_pinned, opened, shared: shared.clone() })
            };
            let all = shared.as_ref().map_or_else(driver::list_devices, |shared| Ok(vec![shared.device()]))?;
            Ok(all.into_iter().enumerate().map(device).collect())
        });
        found.as_deref().map_err(Clone::clone)
    }

    pub fn select(&self, selector: Option<&str>) -> Result<Rc<Device>> {
        let devices = self.devices()?;
        let infos: Vec<_> = devices.iter().map(|device| &device.info).collect();
        Ok(devices[choose_device(&infos, selector)?].clone())
    }

    /// The current device.
    pub fn device(&self) -> Result<Rc<Device>> {
        let current = self.current.borrow().as_ref().map(|queue| queue.device.clone());
        current.map_or_else(|| self.select(self.settings.selector.as_deref()), Ok)
    }
}
