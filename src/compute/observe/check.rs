//! `--check`: a kernel writes to a copy with a guard band on each side, and a step then looks at the copy.

use std::rc::Rc;

use crate::{
    compute::{
        command::{BufferArgument, Native},
        memory::Memory,
        program::Kernel,
        schedule::Queue,
        work::{Inspector, Work},
    },
    data::{Graph, Node, Part, Scalar, Shape, Type},
    driver::{Arg, NativeKernel},
    error::{Error, Result},
};

/// A write further out than this is not seen.
const BAND: usize = 4096;
/// As a float it is tiny and not NaN, so that arithmetic on it changes it.
const PATTERN: u8 = 0xA5;
/// The name of a parameter in which the standard library writes infinities on purpose, as for a ray that meets nothing.
const MAY_BE_INFINITE: &str = "clhost_may_be_infinite";

pub struct Check;

impl Inspector for Check {
    /// A copy in the middle of a larger allocation.
    fn stand_in(&self, work: &Work, queue: &Queue, buffer: &Memory) -> Result<Memory> {
        let band = BAND.next_multiple_of(queue.device().info().alignment);
        let whole = work.unfilled_for(queue, Scalar::UChar.into(), (buffer.bytes() + 2 * band).into())?;
        for offset in [0, band + buffer.bytes()] {
            work.fill(&whole, &[PATTERN], Part::Span { offset, count: Some(band) })?;
        }
        let copy = whole.reshaped(band, buffer.ty().clone(), buffer.shape());
        work.copy(&copy, buffer, Part::Whole)?;
        Ok(copy)
    }

    /// The step fails if the kernel has written outside `copy`, or a NaN or infinity that `original` lacks.
    fn inspect(&self, work: &Work, kernel: &Kernel, index: usize, original: &Memory, copy: &Memory) -> Result<()> {
        let (name, parameter) = (kernel.name().to_string(), kernel.parameters()[index].name().to_owned());
        let (ty, shape, band, described) =
            (original.ty().clone(), original.shape(), copy.offset(), original.to_string());
        let frame = work.scheduler().frame();
        let inspection = NativeKernel::new(move |args| {
            let [Arg::View(before), Arg::View(after)] = args else { return Ok(()) };
            let (before, after) = (before.bytes(), after.bytes());
            let overrun = overrun(after, band, ty.size()).map(|what| format!("{what} of argument '{parameter}'"));
            let finding = overrun.or_else(|| {
                let what = first_non_finite(&parameter, (&ty, shape), Some(before), &after[band..][..before.len()])?;
                Some(format!("made {what}"))
            });
            let Some(finding) = finding else { return Ok(()) };
            let frame = frame.map(|index| format!("frame {index}: ")).unwrap_or_default();
            let error = Error::new(format!("{frame}kernel '{name}' {finding}")).standing_alone();
            Err(error.with_note(format!("the argument is a {described}")).into())
        });
        let objects = [original.clone(), copy.whole()].map(|memory| BufferArgument::constant(Rc::new(memory))).into();
        let args = Graph { roots: vec![Node::Object(0), Node::Object(1)], objects, ..Graph::default() };
        work.enqueue_native(&Native::of_host(inspection, "check"), &args).map(drop)
    }
}

/// The write to a band that is nearest the elements, by the index that it would have.
fn overrun(guarded: &[u8], band: usize, element: usize) -> Option<String> {
    let (end, changed) = (guarded.len() - band, |byte: &u8| *byte != PATTERN);
    let before = guarded[..band]
        .iter()
        .rposition(changed)
        .map(|at| format!("wrote before the start, at index -{},", (band - at).div_ceil(element)));
    before.or_else(|| {
        Some(format!(
            "wrote past the end, at index {},",
            (end - band + guarded[end..].iter().position(changed)?) / element
        ))
    })
}

/// The first NaN or infinity in an argument, such as "a NaN in boids[7].vel.y". One that it had `before` does not count.
pub fn first_non_finite(
    name: &str,
    (ty, shape): (&Type, Shape),
    before: Option<&[u8]>,
    after: &[u8],
) -> Option<String> {
    let floats: Vec<_> = ty.leaves().into_iter().enumerate().filter(|(_, (_, scalar))| scalar.is_float()).collect();
    let is_finite_float = |word: &[u8; 4]| f32::from_ne_bytes(*word).is_finite();
    let plainly_fine = ty.scalar() == Some(Scalar::Float)
        && after.as_chunks().0.iter().fold(true, |all, word| all & is_finite_float(word));
    if floats.is_empty() || plainly_fine {
        return None;
    }
    let (index, leaf, what) = (0..shape.count()).find_map(|index| {
        floats.iter().find_map(|&(leaf, (offset, scalar))| {
            let value = |bytes: &[u8]| scalar.get_f64(&bytes[index * ty.size() + offset..]);
            match (before.map_or(0.0, value), value(after)) {
                (before, after) if after.is_nan() && !before.is_nan() => Some((index, leaf, "a NaN")),
                (before, after) if after.is_infinite() && before.is_finite() && name != MAY_BE_INFINITE => {
                    Some((index, leaf, "an infinity"))
                }
                _ => None,
            }
        })
    })?;
    let (member, position) = (ty.leaf_names().swap_remove(leaf), shape.position(index));
    let dot = if member.is_empty() || member.starts_with('[') { "" } else { "." };
    let coordinates = position.find(' ').map_or("", |at| &position[at..]);
    Some(format!("{what} in {name}[{index}]{dot}{member}{coordinates}"))
}
