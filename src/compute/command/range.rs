//! The range of a launch, checked against the kernel and its device.

use crate::{
    compute::program::Kernel,
    data::Shape,
    driver::{DeviceKind, Grid},
    error::{Error, Result, code},
};

/// PoCL counts a launch's groups in 32 bits: past that it runs the wrong ones, or aborts.
const MOST_GROUPS: u64 = u32::MAX as u64;

/// A range as a script gives it.
pub struct Range {
    pub shape: Shape,
    pub group: Option<Shape>,
    pub offset: Option<Shape>,
    pub round_up: bool,
}

impl From<Shape> for Range {
    #[inline]
    fn from(shape: Shape) -> Self {
        Self { shape, group: None, offset: None, round_up: false }
    }
}

impl Range {
    #[inline]
    pub(super) fn grid(&self, kernel: &Kernel) -> Result<Grid> {
        let mut grid =
            Grid { rank: self.shape.extents().len(), global: self.shape.padded(), group: None, offset: None };
        if self.group.is_some() || self.offset.is_some() || self.round_up || kernel.limits().required_group.is_some() {
            self.refine(kernel, &mut grid).map_err(|error| error.within(format_args!("kernel '{}'", kernel.name())))?;
        }
        if self.shape.count() as u64 > MOST_GROUPS {
            self.check_size(kernel, &grid)?;
        }
        Ok(grid)
    }

    #[cold]
    fn check_size(&self, kernel: &Kernel, grid: &Grid) -> Result<()> {
        // Left to itself, a CPU driver may well choose groups of one.
        let info = kernel.device().info();
        let chosen = [if info.kind == DeviceKind::Cpu { 1 } else { info.max_group.max(1) }, 1, 1];
        let along = |(items, group): (&usize, usize)| items.div_ceil(group) as u64;
        if grid.global.iter().zip(grid.group.unwrap_or(chosen)).map(along).fold(1, u64::saturating_mul) <= MOST_GROUPS {
            return Ok(());
        }
        let message =
            format!("kernel '{}': a range of {} is more than {MOST_GROUPS} groups", kernel.name(), self.shape);
        Err(Error::coded(code::INVALID_GLOBAL_WORK_SIZE, message)
            .with_note("give a larger group, or launch it in parts with offset"))
    }

    fn refine(&self, kernel: &Kernel, grid: &mut Grid) -> Result<()> {
        let range = self.shape;
        let same_rank = |given: Shape, what: &str, code: i32| match given.extents().len() {
            rank if rank == grid.rank => Ok(given),
            _ => Err(Error::coded(code, format!("the {what} {given} and the range {range} differ in dimensions"))),
        };
        if let Some(offset) = self.offset {
            let mut padded = [0; 3];
            padded[..grid.rank].copy_from_slice(same_rank(offset, "offset", code::INVALID_GLOBAL_OFFSET)?.extents());
            grid.offset = Some(padded);
        }
        let given = self.group.map(|group| same_rank(group, "group", code::INVALID_WORK_GROUP_SIZE)).transpose()?;
        let wrong = |message: String| Error::coded(code::INVALID_WORK_GROUP_SIZE, message);
        let group = match (given, kernel.limits().required_group) {
            (Some(group), Some(required)) if group.padded() != required => {
                let [x, y, z] = required;
                return Err(wrong(format!("a group of {group} goes against reqd_work_group_size({x}, {y}, {z})"))
                    .with_note("leave the group out, and the required one is used"));
            }
            (_, Some(required)) => {
                grid.rank = grid.rank.max(required.iter().rposition(|&extent| extent > 1).unwrap_or(0) + 1);
                Shape::new(&required[..grid.rank])?
            }
            (Some(group), None) => group,
            (None, None) if self.round_up => {
                usual_group(grid.rank, kernel.largest_group(), kernel.device().info().max_group_sizes)?
            }
            (None, None) => return Ok(()),
        };

        let rounded: [usize; 3] = std::array::from_fn(|i| grid.global[i].next_multiple_of(group.padded()[i].max(1)));
        if rounded != grid.global && !self.round_up && range.count() > 0 {
            let rounded = Shape::new(&rounded[..grid.rank])?;
            return Err(wrong(format!("a group of {group} does not divide the range {range}")).with_note(format!(
                "add round_up = true to run {rounded} (the kernel must then skip the extra items), or leave the group out"
            )));
        }
        let info = kernel.device().info();
        let most = if info.quirks.understates_group_limit { info.max_group } else { kernel.largest_group() };
        if group.count() == 0 || group.count() > most {
            return Err(group_too_large(group, most));
        }
        if group.padded().iter().zip(info.max_group_sizes).any(|(&extent, most)| extent > most) {
            let most = Shape::new(&info.max_group_sizes[..grid.rank])?;
            let message = format!("a group of {group} is over the device's limits for each side, {most}");
            return Err(Error::coded(code::INVALID_WORK_ITEM_SIZE, message));
        }
        (grid.global, grid.group) = (rounded, Some(group.padded()));
        Ok(())
    }
}

pub(super) fn group_too_large(group: Shape, most: usize) -> Error {
    let message = format!("a group of {group} has {} work-items; it may have 1 to {most} here", group.count());
    Error::coded(code::INVALID_WORK_GROUP_SIZE, message)
        .with_note("use a smaller group, or leave it out and the driver chooses")
}

/// 256 items, or as many as the kernel allows, as near to a square or a cube as the limits for each side let them be.
fn usual_group(rank: usize, most: usize, longest: [usize; 3]) -> Result<Shape> {
    let mut group = [1; 3];
    for _ in 0..most.min(256).ilog2() {
        if let Some(shortest) =
            (0..rank).filter(|&side| 2 * group[side] <= longest[side]).min_by_key(|&side| group[side])
        {
            group[shortest] *= 2;
        }
    }
    Shape::new(&group[..rank])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_group_is_within_every_limit() {
        let groups = |most, longest| [1, 2, 3].map(|rank| usual_group(rank, most, longest).unwrap().padded());
        assert_eq!(groups(1024, [1024, 1024, 64]), [[256, 1, 1], [16, 16, 1], [8, 8, 4]]);
        assert_eq!(groups(192, [256; 3]), [[128, 1, 1], [16, 8, 1], [8, 4, 4]]);
        assert_eq!(groups(128, [1024, 1, 1]), [[128, 1, 1]; 3]);
        assert_eq!(groups(256, [6, 64, 2]), [[4, 1, 1], [4, 64, 1], [4, 32, 2]]);
        assert_eq!(groups(1, [256; 3]), [[1; 3]; 3]);
    }
}
