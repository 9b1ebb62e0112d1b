//! What a page orders of an output, and the readback that fetches it.
//!
//! A page sees every array as a plane: a picture, one slice of a volume, or a single row.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use clhost::{Output, Readback, Remote, Selection, Shape, looking::Sight};
use serde::Deserialize;

use super::{
    mesh,
    packet::{self, Contents},
};

/// The most elements along each side of a thumbnail, by its dimensions.
const THUMBNAIL: [usize; 2] = [4096, 256];
/// The runs of a plot, times the bytes of an element, are at most this.
const MOST_RUN_BYTES: usize = 1 << 20;
/// The most vertices in the thumbnail of a mesh.
const THUMBNAIL_VERTICES: usize = 16384;
const ALL: [usize; 2] = [usize::MAX; 2];

/// A page's order for one output, to be filled once that has a version later than `after`.
#[derive(Clone, Deserialize)]
pub struct Order {
    pub index: usize,
    after: u64,
    /// These two come back in the header.
    #[serde(default)]
    pub ticket: u64,
    #[serde(default)]
    pub view: String,
    /// For 3D data, an axis and a place along it. The default is the middle along z.
    slice: Option<(usize, usize)>,
    #[serde(default)]
    pub thumbnail: bool,
    /// Whether it is for the element under the cursor, and so does not take the place of the order for the picture.
    #[serde(default)]
    pub probe: bool,
    /// The left, top, width and height of a part of the plane.
    window: Option<[usize; 4]>,
    /// The most columns and rows to send of that.
    most: Option<[usize; 2]>,
    /// For 3D data, all its layers in place of one, with up to this many elements along each side.
    pub volume: Option<usize>,
    /// In place of its elements, the range of the values in each of this many runs.
    runs: Option<usize>,
    /// Whether a thumbnail comes too, if the window leaves anything out.
    #[serde(default)]
    backdrop: bool,
    /// Whether statistics of the plane come too, if not all of its elements do.
    #[serde(default)]
    statistics: bool,
}

/// The rows and columns of an array that a page sees.
#[derive(Clone, Copy)]
pub struct Plane {
    whole: Shape,
    /// The array's axes that run across and down.
    axes: [usize; 2],
    pub size: [usize; 2],
    pub slice: Option<(usize, usize)>,
}

impl Plane {
    fn of(whole: Shape, slice: Option<(usize, usize)>) -> Self {
        let (axes, slice) = match *whole.extents() {
            _ if whole.count() == 0 => return Self { whole, axes: [0, 1], size: [0, 0], slice: None },
            ref extents @ [_, _, depth] => {
                let (axis, at) = slice.filter(|(axis, _)| *axis < 3).unwrap_or((2, depth / 2));
                ([[1, 2], [0, 2], [0, 1]][axis], Some((axis, at.min(extents[axis] - 1))))
            }
            _ => ([0, 1], None),
        };
        let plane = Self { whole, axes, size: [0, 0], slice };
        Self { size: plane.project(whole.extents(), 1), ..plane }
    }

    /// Those of three sizes or coordinates that are in the plane. `absent` stands for any that are not given.
    pub fn project(&self, along_axes: &[usize], absent: usize) -> [usize; 2] {
        self.axes.map(|axis| along_axes.get(axis).copied().unwrap_or(absent))
    }

    /// The flat index in the plane of the element that has this one in the array.
    pub fn flat_index(&self, index: usize) -> usize {
        let side = |axis: usize| self.whole.extents().get(axis).copied().unwrap_or(1);
        let [x, y] = self.project(&[index % side(0), index / side(0) % side(1), index / side(0) / side(1)], 0);
        y * self.size[0] + x
    }

    fn select(&self, all: Selection, [left, top, width, height]: [usize; 4], most: [usize; 2]) -> Selection {
        let spread = |[across, down]: [usize; 2], other: usize| {
            let mut along_axes = [other; 3];
            (along_axes[self.axes[0]], along_axes[self.axes[1]]) = (across, down);
            along_axes
        };
        let origin = spread([left, top], self.slice.map_or(0, |(_, at)| at));
        all.part(origin, spread([width, height], 1)).fit(spread(most.map(|side| side.max(1)), 1))
    }
}

/// An order that is being filled.
pub struct Fetch {
    order: Order,
    /// The latest that is known of the output.
    output: Arc<Output>,
    plane: Option<Plane>,
    has_backdrop: bool,
    has_volume_statistics: bool,
    readback: Readback,
}

impl Fetch {
    pub fn begin(order: Order, output: Arc<Output>, host: &Remote) -> Self {
        let whole = output.layout().map(|(_, shape)| shape);
        Self::for_shape(order, output, whole, host)
    }

    fn for_shape(order: Order, output: Arc<Output>, whole: Option<Shape>, host: &Remote) -> Self {
        let all = Selection::new(&output.name);
        let all = if order.after > 0 || output.name == Sight::BUFFER { all.after(order.after) } else { all };
        let Some(((ty, _), shape)) = output.layout().zip(whole) else {
            let most = match (mesh::is_mesh(&output), order.thumbnail) {
                (true, true) => THUMBNAIL_VERTICES,
                (true, false) => usize::MAX,
                // If the output has become an array by then, one element will tell of its shape.
                (false, _) => 1,
            };
            return Self {
                readback: host.read_back([all.fit([most; 3])]),
                order,
                output,
                plane: None,
                has_backdrop: false,
                has_volume_statistics: false,
            };
        };
        let plane = Plane::of(shape, order.slice);
        if let Some(most) = order.volume.filter(|_| plane.slice.is_some()) {
            let readback = host.read_back([all.clone().fit([most.max(1); 3]), all.statistics(1)]);
            return Self {
                readback,
                order,
                output,
                plane: Some(plane),
                has_backdrop: false,
                has_volume_statistics: false,
            };
        }
        let (everything, small) =
            ([0, 0, plane.size[0], plane.size[1]], THUMBNAIL[usize::from(shape.extents().len() > 1)]);
        let window @ [left, top, width, height] = order.window.unwrap_or(everything);
        let most = if order.thumbnail { [small; 2] } else { order.most.unwrap_or(ALL) };
        let covers = |size: [usize; 2]| size[0] >= plane.size[0] && size[1] >= plane.size[1];
        let is_all_in_window = left == 0 && top == 0 && covers([width, height]);

        let part = plane.select(all.clone(), window, most);
        let mut selections = vec![match order.runs {
            Some(runs) => part.statistics(runs.min(MOST_RUN_BYTES / ty.size()).max(1)),
            None => part,
        }];
        let has_backdrop = order.backdrop && !is_all_in_window;
        if has_backdrop {
            selections.push(plane.select(all.clone(), everything, [small; 2]));
        }
        // A NaN may be in any slice.
        let has_volume_statistics = order.statistics && plane.slice.is_some();
        if order.statistics && !(is_all_in_window && covers(most) && order.runs.is_none()) {
            selections.push(plane.select(all.clone(), everything, ALL).statistics(1));
        }
        selections.extend(has_volume_statistics.then(|| all.statistics(1)));
        Self {
            readback: host.read_back(selections),
            order,
            output,
            plane: Some(plane),
            has_backdrop,
            has_volume_statistics,
        }
    }

    /// The packet, once it can be made.
    pub fn poll(&mut self, context: &mut Context<'_>, host: &Remote) -> Option<Vec<u8>> {
        loop {
            let whole = self.plane.map(|plane| plane.whole);
            let excerpts = match Pin::new(&mut self.readback).poll(context) {
                Poll::Pending => return None,
                Poll::Ready(Err(error)) => return Some(packet::pack_failure(&self.order, &self.output, whole, &error)),
                Poll::Ready(Ok(excerpts)) => excerpts,
            };
            let (part, others) = excerpts.split_first()?;
            if part.whole == whole && mesh::is_mesh(&part.output) == mesh::is_mesh(&self.output) {
                let (backdrop, rest) = others.split_at(self.has_backdrop.into());
                let mut summaries = rest.iter().filter_map(|excerpt| excerpt.statistics.as_ref());
                let of_volume = if self.has_volume_statistics { summaries.next_back() } else { None };
                let contents = Contents { part, backdrop: backdrop.first(), statistics: summaries.next(), of_volume };
                return Some(packet::pack(&self.order, self.plane, &contents));
            }
            // The output has a new shape, in which the order means other elements.
            *self = Self::for_shape(self.order.clone(), part.output.clone(), part.whole, host);
        }
    }
}
