//! Writing the frames of a sequence as they come. Only a sheet holds more than one of them in memory.

use std::{
    fs::File,
    io::{Read, Seek, Write},
    path::PathBuf,
};

use super::{
    Batch, Data, Encoding, Format, Outgoing, Plan, Written,
    batch::blame,
    develop::Extent,
    io_error,
    sheet::{self, Sheet},
};
use crate::{
    data::{Array, Shape, Type, zeroed},
    error::{Error, Result},
};

pub struct Sequence {
    /// The path of its files, without their numbers and extensions.
    stem: PathBuf,
    encoding: Encoding,
    count: usize,
    /// For a sequence of arrays whose frames have to be alike: the type and shape of the first.
    layout: Option<(Type, Shape)>,
    sheet: Option<Sheet>,
    /// Frames that wait on disk until the last has come, because one range has to fit them all.
    spool: Option<File>,
    /// Of all the frames, if a range depends on it.
    extent: Extent,
    #[cfg(feature = "gif")]
    animation: Option<(super::gif::Animation<super::atomic::Draft>, Written)>,
    written: Vec<Written>,
}

impl Encoding {
    /// Refuses a sheet that a sequence of this many frames would overflow.
    pub fn check_frame_count(&self, frames: usize) -> Result<()> {
        match self.sheet.filter(|[columns, rows]| self.sequence.is_some() && frames > columns.saturating_mul(*rows)) {
            Some(cells) => Err(sheet::too_small(cells, frames, "frame")),
            None => Ok(()),
        }
    }
}

impl Sequence {
    pub fn new(stem: PathBuf, encoding: Encoding) -> Self {
        let (count, layout, sheet, spool, written) = Default::default();
        Self {
            stem,
            encoding,
            count,
            layout,
            sheet,
            spool,
            extent: Extent::EMPTY,
            #[cfg(feature = "gif")]
            animation: None,
            written,
        }
    }

    pub fn add(&mut self, batch: &Batch, frame: Data<'_>) -> Result<()> {
        let (number, plans) = (self.count, self.encoding.plans(&frame.form())?);
        let (for_sheet, singly): (Vec<_>, Vec<_>) = plans.iter().partition(|plan| plan.encoding.sheet.is_some());
        let (later, now): (Vec<_>, Vec<_>) = singly.into_iter().partition(|plan| plan.encoding.needs_extent());
        if let Data::Array(array) = frame {
            if !for_sheet.is_empty() || !later.is_empty() || plans.iter().any(|plan| plan.format == Format::Gif) {
                self.check_like_the_first(array)?;
            }
            if let Some(cells) = for_sheet.first().and_then(|plan| plan.encoding.sheet) {
                let sheet = self.sheet.take().map_or_else(|| Sheet::new(cells, array, true), Ok)?;
                self.sheet.insert(sheet).add(array)?;
            }
            if let Some(plan) = plans.iter().find(|plan| plan.encoding.needs_extent()) {
                self.extent = self.extent.join(Extent::of(array, &plan.encoding)?);
            }
            if !later.is_empty() {
                let spool = self.spool.take().map_or_else(|| batch.scratch_file(&self.stem), Ok)?;
                let spool = self.spool.insert(spool);
                let spooled = array.each_piece(&mut |piece| spool.write_all(piece).map_err(io_error));
                spooled.map_err(|error| blame(&self.stem, error))?;
            }
        }
        self.count += 1;
        now.into_iter().try_for_each(|plan| self.write(batch, plan, number, frame))
    }

    fn check_like_the_first(&mut self, frame: &dyn Outgoing) -> Result<()> {
        let (ty, shape) = &*self.layout.get_or_insert_with(|| (frame.ty().clone(), frame.shape()));
        if (ty, *shape) == (frame.ty(), frame.shape()) {
            return Ok(());
        }
        let (number, other) = (self.count, format!("{} of {}", frame.shape(), frame.ty()));
        Err(Error::invalid(format!("frame {number} is {other}, and the first was {shape} of {ty}"))
            .with_note("the frames of a sheet, a GIF or a stretched sequence have to be alike"))
    }

    /// Writes a frame to a file of its own, or to the animation.
    fn write(&mut self, batch: &Batch, plan: &Plan, number: usize, frame: Data<'_>) -> Result<()> {
        #[cfg(feature = "gif")]
        if let (Format::Gif, Data::Array(array)) = (plan.format, frame) {
            return self.animate(batch, plan, array);
        }
        let written = plan.add_to(batch, &plan.path(&self.stem, Some(number)), frame)?;
        self.written.push(Written { frames: Some(number..number + 1), ..written });
        Ok(())
    }

    #[cfg(feature = "gif")]
    fn animate(&mut self, batch: &Batch, plan: &Plan, frame: &dyn Outgoing) -> Result<()> {
        let path = plan.path(&self.stem, None);
        let begun = match self.animation.take() {
            Some(begun) => begun,
            None => {
                let animation = super::gif::Animation::new(batch.begin(&path)?, frame.shape(), self.encoding.sequence);
                (animation?, plan.describe(&path, self.layout.clone()))
            }
        };
        let (animation, _) = self.animation.insert(begun);
        let added = plan.developer(frame)?.map_or(Ok(()), |developer| animation.add(frame, &developer));
        added.map_err(|error| blame(&path, error))
    }

    /// Writes what has been waiting for the last frame. Gives all its files.
    pub fn finish(mut self, batch: &Batch) -> Result<Vec<Written>> {
        let Some((ty, shape)) = self.layout.clone() else { return Ok(self.written) };
        let (sheet, all_frames) = (self.sheet.take().map(Sheet::finish).transpose()?, Some(0..self.count));
        let mut spool = self.spool.take();
        for plan in self.encoding.plans(&super::Form::Array(&ty, shape))? {
            let waited = plan.encoding.needs_extent();
            let (plan, is_stretched) = if waited { plan.with_extent(self.extent, &ty) } else { (plan, false) };
            let first = self.written.len();
            match (&sheet, &mut spool) {
                (Some(sheet), _) if plan.encoding.sheet.is_some() => {
                    let written =
                        plan.without_sheet().add_to(batch, &plan.path(&self.stem, None), Data::Array(sheet))?;
                    let (layout, sheet, frames) = (self.layout.clone(), plan.encoding.sheet, all_frames.clone());
                    self.written.push(Written { layout, sheet, frames, ..written });
                }
                (_, Some(spool)) if waited => self.write_spooled(batch, &plan, spool, (&ty, shape))?,
                _ => {}
            }
            for written in &mut self.written[first..] {
                written.is_stretched = is_stretched;
            }
        }
        #[cfg(feature = "gif")]
        if let Some((animation, written)) = self.animation {
            batch.end(animation.finish().map_err(|error| blame(&written.path, error))?)?;
            self.written.push(Written { frames: all_frames, ..written });
        }
        Ok(self.written)
    }

    fn write_spooled(
        &mut self,
        batch: &Batch,
        plan: &Plan,
        spool: &mut File,
        (ty, shape): (&Type, Shape),
    ) -> Result<()> {
        spool.rewind().map_err(io_error)?;
        for number in 0..self.count {
            let mut bytes = zeroed(shape.bytes(ty.size())?)?;
            spool.read_exact(&mut bytes).map_err(io_error)?;
            self.write(batch, plan, number, Data::Array(&Array::from_bytes(ty.clone(), shape, bytes)?))?;
        }
        Ok(())
    }
}
