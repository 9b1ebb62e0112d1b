//! Every element against its expected value.
//!
//! NaN equals NaN and nothing else, an infinity equals only itself, -0 equals 0, and padding is never looked at.

use std::fmt;

use crate::{
    Array, OutputData, Scalar, Tolerance, Type, Value,
    data::{Number, Shape},
    error::counted,
};

/// Elements are screened in runs of this many bytes, at the speed of memory, before any is looked at alone.
const RUN: usize = 1 << 14;

/// How two outputs differ.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// How many elements, or values of plain data, are outside the tolerance. 0 if the two cannot be compared.
    pub count: usize,
    /// The flat index of the element that is furthest outside it.
    pub worst: Option<usize>,
    text: String,
}

impl Difference {
    pub(super) fn of_form(expected: impl fmt::Display, actual: impl fmt::Display) -> Self {
        Self::whole(format!("expected {expected}, got {actual}"))
    }

    pub(super) fn within(self, part: impl fmt::Display) -> Self {
        Self { text: format!("{part}: {}", self.text), ..self }
    }

    pub(super) fn whole(text: impl Into<String>) -> Self {
        Self { count: 0, worst: None, text: text.into() }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Difference {}

/// Without a tolerance, integers must be equal, and floats within 1e-5 plus 1e-5 of the expected value
/// (1e-3 for `half`, 1e-9 for `double`). One that is given holds for integers too.
/// A change of type or structure is never one of its outliers.
pub fn compare(expected: &OutputData, actual: &OutputData, tolerance: Option<Tolerance>) -> Result<(), Difference> {
    let form = |data: &OutputData| match data {
        OutputData::Array(array) => format!("{} of {:#}", array.shape(), array.ty()),
        OutputData::Value(_) => "plain data".into(),
        OutputData::Record(members) => {
            format!("a record of {}", members.keys().cloned().collect::<Vec<_>>().join(", "))
        }
        OutputData::Device(_) | OutputData::Held { .. } => "memory that was left on the device".into(),
    };
    match (expected, actual) {
        (OutputData::Array(a), OutputData::Array(b)) if (a.ty(), a.shape()) == (b.ty(), b.shape()) => {
            compare_bytes(a.bytes(), b, tolerance)
        }
        (OutputData::Value(a), OutputData::Value(b)) => compare_plain(a, b, tolerance),
        (OutputData::Record(a), OutputData::Record(b)) if a.keys().eq(b.keys()) => {
            a.iter().zip(b.values()).try_for_each(|((path, a), b)| {
                compare(a, b, tolerance).map_err(|difference| difference.within(format_args!("member '{path}'")))
            })
        }
        _ => Err(Difference::of_form(form(expected), form(actual))),
    }
}

fn allowance(tolerance: Option<Tolerance>, scalar: Scalar) -> Tolerance {
    let usual = match scalar {
        Scalar::Half => 1e-3,
        Scalar::Float => 1e-5,
        Scalar::Double => 1e-9,
        _ => 0.0,
    };
    // Allowing outliers is not a wish for the rest to be exact.
    match tolerance {
        Some(given) if given.abs > 0.0 || given.rel > 0.0 || given.outliers == 0.0 => given,
        _ => Tolerance { abs: usual, rel: usual, outliers: tolerance.map_or(0.0, |given| given.outliers) },
    }
}

/// How far outside the tolerance a value is, if it is.
fn excess(expected: f64, distance: f64, allowed: Tolerance) -> Option<f64> {
    let excess = distance - (allowed.abs + allowed.rel * expected.abs());
    if distance == 0.0 || excess <= 0.0 { None } else { Some(if excess.is_nan() { f64::INFINITY } else { excess }) }
}

/// Exact for 64-bit integers, which a double would round.
pub(super) fn distance(scalar: Scalar, expected: &[u8], actual: &[u8]) -> f64 {
    match (scalar.get(expected), scalar.get(actual)) {
        (Number::Int(a), Number::Int(b)) if scalar == Scalar::ULong => (a as u64).abs_diff(b as u64) as f64,
        (Number::Int(a), Number::Int(b)) => a.abs_diff(b) as f64,
        (a, b) => float_distance(a.as_f64(), b.as_f64()),
    }
}

fn float_distance(expected: f64, actual: f64) -> f64 {
    match (expected, actual) {
        (a, b) if a == b || (a.is_nan() && b.is_nan()) => 0.0,
        (a, b) if a.is_finite() && b.is_finite() => (a - b).abs(),
        _ => f64::INFINITY,
    }
}

/// Whether two runs of floats are surely close enough. Written so that it compiles to vector code.
fn floats_agree(expected: &[u8], actual: &[u8], allowed: Tolerance) -> bool {
    let (abs, rel) = ((allowed.abs * 0.999) as f32, (allowed.rel * 0.999) as f32);
    let pairs = expected.as_chunks().0.iter().zip(actual.as_chunks().0);
    pairs.fold(true, |all, (&a, &b)| {
        let (a, b) = (f32::from_ne_bytes(a), f32::from_ne_bytes(b));
        all & ((a - b).abs() < abs + rel * a.abs())
    })
}

/// The values that are outside the tolerance so far.
#[derive(Default)]
struct Tally<W> {
    count: usize,
    worst: Option<(f64, W)>,
}

impl<W> Tally<W> {
    fn add(&mut self, excess: f64, which: impl FnOnce() -> W) {
        self.count += 1;
        if self.worst.as_ref().is_none_or(|worst| excess > worst.0) {
            self.worst = Some((excess, which()));
        }
    }

    /// The worst, unless all may be outliers.
    fn verdict(self, total: usize, tolerance: Option<Tolerance>) -> Option<(usize, W)> {
        let outliers = tolerance
            .map_or(0.0, |given| if given.outliers < 1.0 { given.outliers * total as f64 } else { given.outliers });
        self.worst.filter(|_| self.count as f64 > outliers).map(|worst| (self.count, worst.1))
    }
}

fn sentence(count: usize, total: &str, allowed: Tolerance, worst: fmt::Arguments<'_>) -> String {
    let verb = if count == 1 { "differs" } else { "differ" };
    let by = match (allowed.abs, allowed.rel) {
        (0.0, 0.0) => String::new(),
        (abs, 0.0) => format!(" by more than {abs:?}"),
        (abs, rel) => format!(" by more than {abs:?} + {rel:?} x expected"),
    };
    format!("{count} of {total} {verb}{by}; the worst is at {worst}")
}

/// `expected` has the type and shape of `actual`.
pub(super) fn compare_bytes(expected: &[u8], actual: &Array, tolerance: Option<Tolerance>) -> Result<(), Difference> {
    let (ty, shape): (&Type, Shape) = (actual.ty(), actual.shape());
    let leaves: Vec<_> =
        ty.leaves().into_iter().map(|(at, scalar)| (at, scalar, allowance(tolerance, scalar))).collect();
    let (size, mut tally) = (ty.size().max(1), Tally::<(usize, usize)>::default());
    let per_run = RUN.div_ceil(size);
    for (run, (a, b)) in expected.chunks(per_run * size).zip(actual.bytes().chunks(per_run * size)).enumerate() {
        if a == b || (ty.scalar() == Some(Scalar::Float) && floats_agree(a, b, leaves[0].2)) {
            continue;
        }
        for (index, (a, b)) in (run * per_run..).zip(a.chunks(size).zip(b.chunks(size))) {
            let outside = leaves.iter().enumerate().filter_map(|(leaf, &(at, scalar, allowed))| {
                Some((excess(scalar.get_f64(&a[at..]), distance(scalar, &a[at..], &b[at..]), allowed)?, leaf))
            });
            if let Some((excess, leaf)) = outside.max_by(|a, b| a.0.total_cmp(&b.0)) {
                tally.add(excess, || (index, leaf));
            }
        }
    }
    let Some((count, (index, leaf))) = tally.verdict(shape.count(), tolerance) else { return Ok(()) };
    let (at, scalar, allowed) = leaves[leaf];
    let [a, b] = [expected, actual.bytes()].map(|bytes| scalar.spell(&bytes[index * size + at..]));
    let part = Some(&ty.leaf_names()[leaf])
        .filter(|name| !name.is_empty())
        .map(|name| format!(", {name}"))
        .unwrap_or_default();
    let worst = format_args!("{}{part}: expected {a}, got {b}", shape.position(index));
    Err(Difference {
        count,
        worst: Some(index),
        text: sentence(count, &counted(shape.count(), "element"), allowed, worst),
    })
}

/// The floats of plain data have mostly come from `float` buffers, and get their tolerance.
pub(super) fn compare_plain(expected: &Value, actual: &Value, tolerance: Option<Tolerance>) -> Result<(), Difference> {
    use Value::{Bool, Int, List, Map, Nil, Text};
    let (mut tally, mut total) = (Tally::<(String, Tolerance)>::default(), 0);
    let mut first_change_of_type = None;
    let mut pending = vec![(String::from("value"), expected, actual)];
    while let Some((path, a, b)) = pending.pop() {
        let contrast = || format!("{path}: expected {:.80}, got {:.80}", shown(a), shown(b));
        let mut allowed = Tolerance::default();
        let outside = match (a, b) {
            (List(a), List(b)) => {
                let items = (0..a.len().max(b.len())).rev();
                pending.extend(
                    items.map(|i| (format!("{path}[{}]", i + 1), a.get(i).unwrap_or(&Nil), b.get(i).unwrap_or(&Nil))),
                );
                continue;
            }
            (Map(a), Map(b)) => {
                let keys = a.keys().chain(b.keys().filter(|key| !a.contains_key(*key))).rev();
                pending.extend(
                    keys.map(|key| (format!("{path}.{key}"), a.get(key).unwrap_or(&Nil), b.get(key).unwrap_or(&Nil))),
                );
                continue;
            }
            (Nil, Nil) | (Bool(_), Bool(_)) | (Text(_), Text(_)) => (a != b).then_some(f64::INFINITY),
            (&Int(x), &Int(y)) => {
                allowed = allowance(tolerance, Scalar::Long);
                excess(x as f64, x.abs_diff(y) as f64, allowed)
            }
            _ if let (Some(x), Some(y)) = (a.as_f64(), b.as_f64()) => {
                allowed = allowance(tolerance, Scalar::Float);
                excess(x, float_distance(x, y), allowed)
            }
            // A missing or extra item is one too: it is nil on one side.
            _ => {
                first_change_of_type.get_or_insert_with(contrast);
                Some(f64::INFINITY)
            }
        };
        total += 1;
        if let Some(excess) = outside {
            tally.add(excess, || (contrast(), allowed));
        }
    }
    let verdict = match first_change_of_type {
        Some(mut change) => {
            if tolerance.is_some_and(|given| given.outliers > 0.0) {
                change += " (a change of type or structure is never an outlier)";
            }
            Some((tally.count, (change, Tolerance::default())))
        }
        None => tally.verdict(total, tolerance),
    };
    let Some((count, (worst, allowed))) = verdict else { return Ok(()) };
    Err(Difference {
        count,
        worst: None,
        text: sentence(count, &counted(total, "value"), allowed, format_args!("{worst}")),
    })
}

/// As JSON, except that NaN and the infinities have no quotes, which tells them from text.
fn shown(value: &Value) -> String {
    match value {
        Value::Nil => "nothing".into(),
        Value::Float(number) if !number.is_finite() => number.to_string(),
        _ => value.to_json().to_string(),
    }
}
