//! Which channels of an EXR file make the picture that is asked for.

use std::collections::BTreeMap;

use exr::meta::header::Header;

use crate::{
    error::{Error, Result},
    formats::Doubts,
};

/// The channels that make a picture, best first.
const PICTURES: [&[&str]; 11] = [
    &["R", "G", "B", "A"],
    &["R", "G", "B"],
    &["red", "green", "blue", "alpha"],
    &["red", "green", "blue"],
    &["X", "Y", "Z", "W"],
    &["X", "Y", "Z"],
    &["U", "V"],
    &["X", "Y"],
    &["R", "G"],
    &["Y", "A"],
    &["Y"],
];
/// What renderers call the finished picture, best first.
const MAIN_LAYERS: [&str; 5] = ["", "rgba", "combined", "beauty", "c"];

struct Layer {
    part: usize,
    name: String,
    /// A name that no layer of another part has.
    full_name: String,
    /// Each one's place in the part, and its name within the layer.
    channels: Vec<(usize, String)>,
}

fn joined(outer: &str, inner: &str) -> String {
    [outer, inner].into_iter().filter(|name| !name.is_empty()).collect::<Vec<_>>().join(".")
}

fn part_name(headers: &[Header], part: usize) -> String {
    let name = headers[part].own_attributes.layer_name.as_ref();
    name.filter(|_| headers.len() > 1).map(ToString::to_string).unwrap_or_default()
}

fn layers_of(headers: &[Header]) -> Vec<Layer> {
    let mut layers = BTreeMap::<(usize, String), Vec<(usize, String)>>::new();
    for (part, header) in headers.iter().enumerate() {
        let own = part_name(headers, part);
        for (index, channel) in header.channels.list.iter().enumerate() {
            let name = channel.name.to_string();
            let (layer, name) = name.rsplit_once('.').unwrap_or((&own, &name));
            layers.entry((part, layer.into())).or_default().push((index, name.into()));
        }
    }
    let layer = |((part, name), channels): ((usize, String), _)| {
        let own = part_name(headers, part);
        Layer { full_name: if own == name { own } else { joined(&own, &name) }, part, name, channels }
    };
    layers.into_iter().map(layer).collect()
}

/// The layers that a name stands for. "AO" finds Blender's "ViewLayer.AO".
fn called<'a>(layers: &'a [Layer], wanted: &str) -> Vec<&'a Layer> {
    let ends_so = |layer: &Layer| layer.name.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case(wanted));
    let is_in_part = |layer: &Layer| !wanted.is_empty() && layer.full_name == joined(wanted, &layer.name);
    let tests: [&dyn Fn(&Layer) -> bool; 4] =
        [&|layer| layer.name == wanted, &ends_so, &|layer| layer.full_name == wanted, &is_in_part];
    let found = tests.into_iter().map(|test| layers.iter().filter(|layer| test(layer)).collect::<Vec<_>>());
    found.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
}

/// The part and the place of the channel that has this name, with or without its part's.
fn channel(layers: &[Layer], wanted: &str) -> Option<(usize, usize)> {
    layers.iter().find_map(|layer| {
        let is_it = |name: &str| [&layer.name, &layer.full_name].iter().any(|outer| joined(outer, name) == wanted);
        layer.channels.iter().find(|(_, name)| is_it(name)).map(|(index, _)| (layer.part, *index))
    })
}

/// Up to four channels of one part, such as "R,G,Z".
fn channels(layers: &[Layer], wanted: &str) -> Option<(usize, Vec<usize>)> {
    let found: Vec<_> = wanted.split(',').map(|name| channel(layers, name.trim())).collect::<Option<_>>()?;
    let is_fit = |(at, one): (usize, &(usize, usize))| at < 4 && one.0 == found[0].0 && !found[..at].contains(one);
    found.iter().enumerate().all(is_fit).then(|| (found[0].0, found.iter().map(|(_, index)| *index).collect()))
}

impl Layer {
    /// The channel for each lane, if they make a picture.
    fn picture(&self) -> Option<Vec<usize>> {
        let named = |wanted: &&str| Some(self.channels.iter().find(|(_, name)| name.eq_ignore_ascii_case(wanted))?.0);
        PICTURES.iter().find_map(|names| names.iter().map(named).collect())
    }

    /// What to give as `layer` for this one. The unnamed layer goes by its channels.
    fn option(&self) -> String {
        let name = match self.full_name.as_str() {
            "" => self.channels.iter().rev().map(|(_, name)| name.as_str()).take(4).collect::<Vec<_>>().join(","),
            name => name.into(),
        };
        format!("layer = \"{name}\"")
    }
}

/// The part of the file that has the layer, and the layer's channel for each lane.
pub fn choose(headers: &[Header], wanted: Option<&str>, doubts: &mut Doubts) -> Result<(usize, Vec<usize>)> {
    let layers = layers_of(headers);
    let names = || layers.iter().map(|layer| layer.full_name.as_str());
    let found = match wanted {
        Some(wanted) => match called(&layers, wanted) {
            found if !found.is_empty() => found,
            _ => {
                let unknown = || Error::unknown("it", "layer", wanted, names().filter(|name| !name.is_empty()));
                return channels(&layers, wanted).ok_or_else(unknown);
            }
        },
        None => {
            let mut main = MAIN_LAYERS.into_iter().map(|name| called(&layers, name)).filter(|found| !found.is_empty());
            let mut found = main.next().or((layers.len() == 1).then(|| vec![&layers[0]])).ok_or_else(|| {
                let names = names().collect::<Vec<_>>().join(", ");
                Error::invalid(format!("it has the layers {names}; choose one with layer = \"NAME\""))
            })?;
            // A lone depth beside the colours has no layer's name either.
            if found[0].picture().is_none() {
                found.extend(main.flatten());
            }
            found
        }
    };
    let (layer, others) = (found[0], found[1..].iter().map(|other| other.option()).collect::<Vec<_>>());
    if !others.is_empty() {
        doubts.push(format!("it is read as with {}; it also has {}", layer.option(), others.join(" and ")));
    }
    let lone = (layer.channels.len() == 1).then(|| vec![layer.channels[0].0]);
    let lanes = layer.picture().or(lone).ok_or_else(|| {
        let names: Vec<_> = layer.channels.iter().map(|(_, name)| joined(&layer.full_name, name)).collect();
        let names = names.join(", ");
        Error::invalid(format!("its channels ({names}) are not RGB; choose up to four with layer = \"NAME,NAME\""))
    })?;
    Ok((layer.part, lanes))
}
