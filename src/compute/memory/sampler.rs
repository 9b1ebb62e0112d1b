//! Samplers, and what a device allows of images.

use std::rc::Rc;

use crate::{
    compute::device::Device,
    data::Shape,
    driver::{self, ImageFormat, Mem, SamplerOptions},
    error::{Error, Result, code},
};

#[derive(Clone)]
pub struct Sampler {
    raw: Rc<driver::Sampler>,
    options: SamplerOptions,
    device: Rc<Device>,
    label: Option<Rc<str>>,
}

impl Sampler {
    pub fn new(options: SamplerOptions, device: Rc<Device>) -> Result<Self> {
        check_has_images(&device)?;
        let address = SamplerOptions::ADDRESSES[options.address];
        if !options.normalized && matches!(address, "repeat" | "mirror") {
            return Err(Error::invalid(format!("address = \"{address}\" needs normalized = true")));
        }
        Ok(Self { raw: Rc::new(driver::Sampler::new(device.context()?, options)?), options, device, label: None })
    }

    pub fn options(&self) -> SamplerOptions {
        self.options
    }

    pub fn device(&self) -> &Rc<Device> {
        &self.device
    }

    pub fn label(&self) -> Option<&Rc<str>> {
        self.label.as_ref()
    }

    pub fn labelled(self, label: Option<Rc<str>>) -> Self {
        Self { label, ..self }
    }

    pub fn handle(&self) -> usize {
        self.raw.address()
    }

    pub(in crate::compute) fn raw(&self) -> &Rc<driver::Sampler> {
        &self.raw
    }
}

fn check_has_images(device: &Device) -> Result<()> {
    if device.info().images {
        return Ok(());
    }
    Err(Error::coded(code::INVALID_OPERATION, format!("{} has no images", device.info().name)))
}

pub(super) fn check_image(device: &Device, format: ImageFormat, shape: Shape) -> Result<()> {
    check_has_images(device)?;
    let (info, rank) = (device.info(), shape.extents().len());
    let most = if rank == 3 { info.max_image_3d } else { info.max_image_2d };
    if rank == 1 || shape.padded().iter().zip(most).any(|(&extent, most)| !(1..=most).contains(&extent)) {
        let most = Shape::new(&most[..rank.max(2)])?;
        let message = format!("an image has 2 or 3 extents, from 1 up to {most} on {}; not {shape}", info.name);
        return Err(Error::coded(code::INVALID_IMAGE_SIZE, message));
    }
    let supported = Mem::image_formats(device.context()?, shape);
    if supported.contains(&format) {
        return Ok(());
    }
    let names: Vec<_> = supported.into_iter().map(String::from).collect();
    Err(Error::coded(code::IMAGE_FORMAT_NOT_SUPPORTED, format!("{} has no {rank}D images of {format}", info.name))
        .with_note(format!("it has {}", if names.is_empty() { "none".into() } else { names.join(", ") })))
}
