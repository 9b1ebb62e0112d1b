//! An output as a page gets it: the length of a JSON header as 4 bytes, the header, then the elements' bytes.

use std::fmt::Write;

use clhost::{Array, Output, Value};
use serde::Deserialize;
use serde_json::{Value as Json, json};

/// The most elements along each side of a thumbnail, by its dimensions.
const THUMBNAIL: [usize; 2] = [4096, 256];
/// Plain data is cut off after about this much text.
const TEXT_BYTES: usize = 1 << 18;
/// The header is padded to this, so that the page can read any scalar in place.
const ALIGNMENT: usize = 8;

/// A page's order for one output, to be filled once that is newer than revision `after`.
#[derive(Clone, Deserialize)]
pub struct Order {
    pub index: usize,
    pub after: u64,
    /// Comes back in the header.
    #[serde(default)]
    ticket: u64,
    /// For 3D data, an axis and a place along it. The default is the middle along z.
    slice: Option<(usize, usize)>,
    #[serde(default)]
    pub thumbnail: bool,
}

/// All but the contents.
pub fn describe(output: &Output) -> Json {
    let array = output.array();
    json!({
        "name": output.name,
        "type": array.map(|array| array.ty().to_string()),
        "layout": array.map(Array::ty),
        "stride": array.map(|array| array.ty().size()),
        "shape": array.map(|array| array.shape().extents().to_vec()),
        "range": output.options.range.filter(|range| range.iter().all(|end| end.is_finite())),
        "view": output.options.view,
    })
}

pub fn pack(output: &Output, revision: u64, order: &Order) -> Vec<u8> {
    let grid = output.array().map(|array| (array, Grid::of(array, order)));
    let mut text = String::new();
    output.value().inspect(|value| write_value(&mut text, value, 0));
    let header = json!({
        "index": order.index,
        "revision": revision,
        "ticket": order.ticket,
        "thumbnail": order.thumbnail,
        "output": describe(output),
        "size": grid.as_ref().map(|(_, grid)| grid.size),
        "slice": grid.as_ref().and_then(|(_, grid)| grid.slice),
        "text": &text[..text.floor_char_boundary(if order.thumbnail { 200 } else { usize::MAX })],
    });
    let mut packet = [&[0; 4], header.to_string().as_bytes()].concat();
    packet.resize(packet.len().next_multiple_of(ALIGNMENT), b' ');
    let length = (packet.len() - 4) as u32;
    packet[..4].copy_from_slice(&length.to_le_bytes());
    grid.inspect(|(array, grid)| grid.gather(array, &mut packet));
    packet
}

/// The rows and columns of an array that are sent. All is in elements.
struct Grid {
    start: usize,
    size: [usize; 2],
    steps: [usize; 2],
    slice: Option<(usize, usize)>,
}

impl Grid {
    fn of(array: &Array, order: &Order) -> Self {
        let shape = array.shape();
        let mut grid = match *shape.extents() {
            _ if shape.count() == 0 => Self { start: 0, size: [0, 0], steps: [1, 1], slice: None },
            [w, h] => Self { start: 0, size: [w, h], steps: [1, w], slice: None },
            [w, h, d] => {
                let (extents, strides) = ([w, h, d], [1, w, w * h]);
                let (axis, at) = order.slice.filter(|(axis, _)| *axis < 3).unwrap_or((2, d / 2));
                let (at, others) = (at.min(extents[axis] - 1), [[1, 2], [0, 2], [0, 1]][axis]);
                let (size, steps) = (others.map(|other| extents[other]), others.map(|other| strides[other]));
                Self { start: at * strides[axis], size, steps, slice: Some((axis, at)) }
            }
            _ => Self { start: 0, size: [shape.count(), 1], steps: [1, 0], slice: None },
        };
        if order.thumbnail {
            let most = THUMBNAIL[usize::from(shape.extents().len() > 1)];
            let every = grid.size[0].max(grid.size[1]).div_ceil(most).max(1);
            (grid.size, grid.steps) = (grid.size.map(|n| n.div_ceil(every)), grid.steps.map(|step| step * every));
        }
        grid
    }

    fn gather(&self, array: &Array, out: &mut Vec<u8>) {
        let ([width, height], [across, down], stride) = (self.size, self.steps, array.ty().size());
        let run = |first: usize, count: usize| &array.bytes()[first * stride..][..count * stride];
        out.reserve_exact(width * height * stride);
        for row in (0..height).map(|y| self.start + y * down) {
            match across {
                1 => out.extend_from_slice(run(row, width)),
                _ => (0..width).for_each(|x| out.extend_from_slice(run(row + x * across, 1))),
            }
        }
    }
}

/// As Lua would have it, but a lone string is shown as it is.
fn write_value(out: &mut String, value: &Value, depth: usize) {
    let is_flat = |item: &Value| !matches!(item, Value::List(_) | Value::Map(_));
    let (entries, on_one_line): (Vec<_>, _) = match value {
        Value::List(items) => (items.iter().map(|item| (None, item)).collect(), items.iter().all(is_flat)),
        Value::Map(entries) => (entries.iter().map(|(key, item)| (Some(key), item)).collect(), false),
        Value::Text(text) if depth > 0 => return out.push_str(&format!("{text:?}")),
        other => return out.push_str(&other.to_string()),
    };
    let gap = |depth: usize| if on_one_line { " ".into() } else { format!("\n{}", "  ".repeat(depth)) };
    out.push('{');
    for (done, (key, item)) in entries.iter().enumerate() {
        out.push_str(if done > 0 { "," } else { "" });
        out.push_str(&gap(depth + 1));
        if out.len() > TEXT_BYTES {
            let _ = write!(out, "… and {} more", entries.len() - done);
            break;
        }
        key.inspect(|key| out.push_str(&format!("{key} = ")));
        write_value(out, item, depth + 1);
    }
    out.push_str(&gap(depth));
    out.push('}');
}
