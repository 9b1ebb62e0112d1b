//! A part of an output as a page gets it: the length of a JSON header as 4 bytes, the header, then the elements' bytes.

use std::fmt::Write;

use clhost::{Error, Excerpt, Output, Shape, Statistics, Summary, Value};
use serde_json::{Value as Json, json};

use super::{
    mesh::{self, Role},
    order::{Order, Plane},
};

/// Plain data is cut off after about this much text.
const TEXT_BYTES: usize = 1 << 18;
/// The header and the elements are padded to this, so that the page can read any scalar in place.
const ALIGNMENT: usize = 8;
/// The page shows no more of a struct's scalars than this.
const MOST_CHANNELS: usize = 256;

/// What has been read back for an order.
pub struct Contents<'a> {
    pub part: &'a Excerpt,
    pub backdrop: Option<&'a Excerpt>,
    /// Of the whole plane.
    pub statistics: Option<&'a Statistics>,
    /// Of all the slices.
    pub of_volume: Option<&'a Statistics>,
}

/// All but the contents of an output that has this shape as a whole.
pub fn describe(output: &Output, whole: Option<Shape>) -> Json {
    let (ty, positions) =
        (output.layout().map(|(ty, _)| ty), output.member("positions").filter(|_| mesh::is_mesh(output)));
    let whole = whole.or_else(|| Some(positions.as_ref()?.layout()?.1));
    json!({
        "name": output.name,
        "type": ty.map(ToString::to_string).or(positions.map(|_| "mesh".into())),
        "layout": ty,
        "stride": ty.map(|ty| ty.size()),
        "shape": whole.as_ref().map(Shape::extents),
        "range": output.options.range.filter(|range| range.iter().all(|end| end.is_finite())),
        "view": output.options.view,
        "encoding": json!(output.options)["encoding"],
    })
}

fn header(order: &Order, output: &Output, whole: Option<Shape>) -> Json {
    json!({
        "index": order.index,
        "revision": output.version,
        "ticket": order.ticket,
        "view": order.view,
        "thumbnail": order.thumbnail,
        "probe": order.probe,
        "output": describe(output, whole),
    })
}

fn join(header: &Json, pieces: &[&[u8]]) -> Vec<u8> {
    let mut packet = [&[0; 4], header.to_string().as_bytes()].concat();
    packet.resize(packet.len().next_multiple_of(ALIGNMENT), b' ');
    let length = (packet.len() - 4) as u32;
    packet[..4].copy_from_slice(&length.to_le_bytes());
    packet.reserve_exact(pieces.iter().map(|piece| piece.len() + ALIGNMENT).sum());
    for piece in pieces {
        packet.resize(packet.len().next_multiple_of(ALIGNMENT), 0);
        packet.extend_from_slice(piece);
    }
    packet
}

/// In place of an output that cannot be read back.
pub fn pack_failure(order: &Order, output: &Output, whole: Option<Shape>, error: &Error) -> Vec<u8> {
    let mut header = header(order, output, whole);
    header["failure"] = format!("{error:#}").into();
    join(&header, &[])
}

/// The least and greatest finite value of each channel, and how many are not finite.
fn numbers(summaries: &[Summary]) -> impl Iterator<Item = [f64; 3]> {
    summaries.iter().take(MOST_CHANNELS).map(|it| [it.low, it.high, (it.nans + it.infinities) as f64])
}

/// The header lists the members, whose elements then follow in that order.
fn pack_mesh(mut header: Json, members: &[(&str, Role, Output)]) -> Vec<u8> {
    let (mut listed, mut pieces) = (Vec::new(), Vec::new());
    for (path, role, member) in members {
        if let Some(array) = member.array() {
            let count = array.shape().count();
            listed.push(
                json!({ "path": path, "role": role, "count": count, "output": describe(member, Some(count.into())) }),
            );
            pieces.push(array.bytes());
        } else if let Some(Value::List(names)) = member.value() {
            header["part_names"] = names.iter().map(Value::to_string).collect();
        }
    }
    let row = json!([header["output"]["shape"][0], 1]);
    (header["plane"], header["size"], header["members"]) = (row.clone(), row, listed.into());
    join(&header, &pieces)
}

/// `plane` is `None` for plain data and for a mesh.
pub fn pack(
    order: &Order,
    plane: Option<Plane>,
    &Contents { part, backdrop, statistics, of_volume }: &Contents<'_>,
) -> Vec<u8> {
    let mut header = header(order, &part.output, part.whole);
    if let Some(members) = mesh::members(&part.output) {
        return pack_mesh(header, &members);
    }
    let Some(plane) = plane else {
        let mut text = String::new();
        if let Some(value) = part.output.value() {
            write_value(&mut text, value, 0);
        }
        header["text"] = text[..text.floor_char_boundary(if order.thumbnail { 200 } else { usize::MAX })].into();
        return join(&header, &[]);
    };
    let size = |excerpt: &Excerpt| match excerpt.output.array().filter(|array| array.shape().count() > 0) {
        Some(array) => plane.project(array.shape().extents(), 1),
        None => [0, 0],
    };
    header["plane"] = json!(plane.size);
    header["slice"] = json!(plane.slice);
    header["origin"] = json!(plane.project(&part.origin, 0));
    header["size"] = json!(size(part));
    header["step"] = part.step.into();
    if let (Some(_), Some(&[width, height, layers])) =
        (order.volume, part.output.array().map(|array| array.shape()).as_ref().map(Shape::extents))
    {
        let rows = json!([width, height * layers]);
        (header["plane"], header["size"], header["slice"], header["layers"]) =
            (rows.clone(), rows, Json::Null, layers.into());
    }
    if let Some(backdrop) = backdrop {
        header["backdrop"] = json!({ "size": size(backdrop), "step": backdrop.step });
    }
    if let Some(Statistics { runs, non_finite, non_finite_total, .. }) = statistics {
        let channels: Vec<_> = runs.iter().flat_map(|run| numbers(run)).collect();
        let places: Vec<_> = non_finite.iter().map(|&index| plane.flat_index(index)).collect();
        header["statistics"] = json!({ "channels": channels, "flaws": non_finite_total, "places": places });
    }
    if let Some(Statistics { non_finite, non_finite_total, .. }) = of_volume {
        header["volume"] = json!({ "flaws": non_finite_total, "first": non_finite.first() });
    }
    if let Some(Statistics { runs, run_length, .. }) = &part.statistics {
        (header["runs"], header["step"]) = (runs.len().into(), (*run_length).into());
        let bounds: Vec<_> = runs.iter().flat_map(|run| numbers(run)).collect();
        return join(&header, &[bytemuck::cast_slice(&bounds)]);
    }
    let arrays = [Some(part), backdrop].into_iter().flatten().filter_map(|excerpt| excerpt.output.array());
    join(&header, &arrays.map(|array| array.bytes()).collect::<Vec<_>>())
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
