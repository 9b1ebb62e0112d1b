//! Devices, and choosing one.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use super::settings::Settings;
use crate::{
    data::Value,
    driver::{self, DeviceId, DeviceInfo, DeviceKind, HostMemory, Quirks, SharedContext},
    error::{Error, Result, code},
};

/// Transfers up to this size go through pinned memory of just this size, on a device that prefers that.
/// It saves a GPU's driver a hand-over between threads.
const SMALL_TRANSFER: usize = 64 << 10;

pub struct Device {
    index: usize,
    info: DeviceInfo,
    id: DeviceId,
    runs_native_kernels: bool,
    /// Pinned memory that is waiting to be used again.
    spare_pinned: RefCell<Vec<HostMemory>>,
    /// Opened at first use: a context can take 200 ms.
    opened: OnceCell<Opened>,
    /// The tool's context, in place of one of our own.
    shared: Option<SharedContext>,
}

struct Opened {
    host_queue: driver::Queue,
    context: driver::Context,
}

impl Device {
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    #[inline]
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    #[inline]
    pub fn quirks(&self) -> &Quirks {
        &self.info.quirks
    }

    pub fn id(&self) -> DeviceId {
        self.id
    }

    /// Whether steps go to the driver as native kernels. Otherwise the host emulates them.
    pub fn runs_native_kernels(&self) -> bool {
        self.runs_native_kernels
    }

    fn opened(&self) -> Result<&Opened> {
        if let Some(opened) = self.opened.get() {
            return Ok(opened);
        }
        let context = match &self.shared {
            Some(shared) => shared.context.clone(),
            None => driver::Context::new(self.id).map_err(|error| error.within(&self.info.name))?,
        };
        let host_queue = driver::Queue::new(&context, self.id, false)?;
        Ok(self.opened.get_or_init(|| Opened { host_queue, context }))
    }

    pub fn context(&self) -> Result<&driver::Context> {
        Ok(&self.opened()?.context)
    }

    /// A queue for the host's own work, which must not wait behind the script's. It never touches a script's memory.
    pub fn host_queue(&self) -> Result<&driver::Queue> {
        Ok(&self.opened()?.host_queue)
    }

    /// Pinned memory of `capacity`, with `bytes` of it in use.
    pub fn take_pinned(&self, capacity: usize, bytes: usize) -> Result<HostMemory> {
        let spare = self.spare_pinned.borrow_mut().extract_if(.., |spare| spare.capacity() == capacity).next();
        let Opened { host_queue, context } = self.opened()?;
        Ok(spare.map_or_else(|| HostMemory::pinned(context, host_queue, capacity), Ok)?.resized(bytes))
    }

    /// Pinned memory for a transfer, if it is small and the device prefers that.
    pub fn pinned_for_small_transfer(&self, bytes: usize) -> Option<Result<HostMemory>> {
        let is_quicker = self.quirks().prefers_pinned_memory && bytes <= SMALL_TRANSFER;
        is_quicker.then(|| self.take_pinned(SMALL_TRANSFER, bytes))
    }

    /// Keeps host memory for another transfer if it is pinned, and otherwise frees it.
    pub fn recycle(&self, memory: HostMemory) {
        if matches!(memory, HostMemory::Pinned(..)) {
            self.spare_pinned.borrow_mut().push(memory);
        }
    }

    pub fn report(&self) -> BTreeMap<String, Value> {
        self.info.report(self.id)
    }

    /// Raises unless `other`, which holds `what`, is this device.
    #[inline]
    pub fn check_same(&self, other: &Self, what: &dyn std::fmt::Display) -> Result<()> {
        if self.index == other.index {
            return Ok(());
        }
        let (here, there) = (&self.info.name, &other.info.name);
        let message = format!("{what} is on device {} ({there}), not on device {} ({here})", other.index, self.index);
        Err(Error::coded(code::INVALID_CONTEXT, message).with_note("copy_from moves data between devices"))
    }
}

/// The devices that a script can use, found when it first needs one.
pub struct Devices {
    found: OnceCell<Result<Vec<Rc<Device>>>>,
    default_selector: Option<String>,
    shared: Option<SharedContext>,
    emulate_native: bool,
}

impl Devices {
    pub fn new(settings: &Settings) -> Self {
        Self {
            found: OnceCell::new(),
            default_selector: settings.selector.clone(),
            shared: settings.context.clone(),
            emulate_native: settings.emulate_native,
        }
    }

    pub fn all(&self) -> Result<&[Rc<Device>]> {
        self.found.get_or_init(|| self.find()).as_deref().map_err(Clone::clone)
    }

    fn find(&self) -> Result<Vec<Rc<Device>>> {
        let listed = self.shared.as_ref().map_or_else(driver::list_devices, |shared| Ok(vec![shared.device()]))?;
        let device = |(index, (id, info)): (usize, (DeviceId, DeviceInfo))| {
            let quirks = info.quirks.with_forced()?;
            quirks.set_environment();
            Ok(Rc::new(Device {
                index,
                id,
                runs_native_kernels: info.native_kernels && !quirks.fragile_native_kernels && !self.emulate_native,
                info: DeviceInfo { quirks, ..info },
                spare_pinned: RefCell::default(),
                opened: OnceCell::new(),
                shared: self.shared.clone(),
            }))
        };
        listed.into_iter().enumerate().map(device).collect()
    }

    /// The best device that a selector allows; see [`choose_device`].
    pub fn select(&self, selector: Option<&str>) -> Result<Rc<Device>> {
        let devices = self.all()?;
        let infos: Vec<_> = devices.iter().map(|device| &device.info).collect();
        Ok(devices[choose_device(&infos, selector)?].clone())
    }

    /// The device that is current until a script chooses another.
    pub fn initial(&self) -> Result<Rc<Device>> {
        self.select(self.default_selector.as_deref())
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
        let is_direct = !info.quirks.repeats_devices;
        (is_gpu, is_direct, !info.shares_host_memory, memory, info.compute_units, std::cmp::Reverse(index))
    };
    devices.iter().enumerate().filter(allowed).max_by_key(merit).map(|best| best.0).ok_or_else(|| {
        let error = Error::coded(code::DEVICE_NOT_FOUND, format!("no device matches '{}'", selector.unwrap_or("")));
        (devices.iter().enumerate()).fold(error, |error, (i, info)| {
            error.with_note(format!("{i}: {} ({}, {})", info.name, info.kind, info.platform))
        })
    })
}
