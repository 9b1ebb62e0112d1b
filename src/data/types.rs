//! Element types, laid out as a device lays them out.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::Scalar;
use crate::error::{Error, Result};

/// The type of a buffer's elements: a scalar, a vector or a struct. Types are equal when their layouts are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Type(pub(crate) Layout);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Layout {
    /// A scalar is a vector of one lane.
    Vector(Scalar, u8),
    Array(Arc<Type>, usize),
    Record(Arc<Record>),
}

/// A struct, or a union: there the fields overlap.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub size: usize,
    pub fields: Vec<Field>,
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || (self.size == other.size && self.fields == other.fields)
    }
}

/// A member of a struct.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Field {
    /// The member's name.
    pub name: String,
    /// The member's type.
    pub ty: Type,
    /// Bytes from the start of the struct.
    pub offset: usize,
}

impl Type {
    pub(crate) const LANES: [u8; 6] = [1, 2, 3, 4, 8, 16];

    /// The scalar or vector type with this OpenCL C name, such as `"float"` or `"uchar4"`.
    pub fn parse(name: &str) -> Result<Self> {
        Self::builtin(name).ok_or_else(|| {
            Error::unknown("OpenCL C", "type", name, Self::builtins().map(|ty| ty.to_string()))
                .with_note("a struct's type comes from cl.type(program, name)")
        })
    }

    pub(crate) fn builtin(name: &str) -> Option<Self> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let lanes = match &name.as_bytes()[stem.len()..] {
            [] => 1,
            [digit @ (b'2' | b'3' | b'4' | b'8')] => digit - b'0',
            b"16" => 16,
            _ => return None,
        };
        let scalar = Scalar::ALL.into_iter().find(|scalar| scalar.name() == stem)?;
        Some(Self::vector(scalar, lanes))
    }

    pub(crate) fn builtins() -> impl Iterator<Item = Self> {
        Scalar::ALL.into_iter().flat_map(|scalar| Self::LANES.map(|lanes| Self::vector(scalar, lanes)))
    }

    pub(crate) const fn vector(scalar: Scalar, lanes: u8) -> Self {
        Self(Layout::Vector(scalar, lanes))
    }

    pub(crate) fn array(element: Self, count: usize) -> Self {
        Self(Layout::Array(Arc::new(element), count))
    }

    pub(crate) fn record(name: String, size: usize, fields: Vec<Field>) -> Self {
        Self(Layout::Record(Arc::new(Record { name, size, fields })))
    }

    /// The size in bytes, padding included: a `float3` takes 16.
    #[inline]
    pub fn size(&self) -> usize {
        match &self.0 {
            Layout::Vector(scalar, lanes) => scalar.size() * usize::from(lanes.next_power_of_two()),
            Layout::Array(element, count) => element.size() * count,
            Layout::Record(record) => record.size,
        }
    }

    /// The type of each lane, unless this is a struct or an array.
    #[inline]
    pub fn scalar(&self) -> Option<Scalar> {
        match self.0 {
            Layout::Vector(scalar, _) => Some(scalar),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn is_scalar(&self) -> bool {
        matches!(self.0, Layout::Vector(_, 1))
    }

    /// The width of a vector; 1 for anything else.
    #[inline]
    pub fn lanes(&self) -> usize {
        match self.0 {
            Layout::Vector(_, lanes) => lanes.into(),
            _ => 1,
        }
    }

    /// The members of a struct; none for anything else.
    pub fn fields(&self) -> &[Field] {
        match &self.0 {
            Layout::Record(record) => &record.fields,
            _ => &[],
        }
    }

    /// Whether a buffer of this type may be given to a pointer to `pointee`.
    pub(crate) fn fits_pointer_to(&self, pointee: &Self) -> bool {
        match (&self.0, &pointee.0) {
            (Layout::Vector(a, m), Layout::Vector(b, n)) => a == b && (*m == 3) == (*n == 3),
            (_, Layout::Array(element, _)) if self != pointee => {
                // An array of scalars is also a fair way to see a vector or a struct that holds only those.
                let is_all =
                    |scalar| self.size() <= pointee.size() && self.leaves().iter().all(|leaf| leaf.1 == scalar);
                self.fits_pointer_to(element) || element.scalar().filter(|_| element.is_scalar()).is_some_and(is_all)
            }
            _ => self == pointee,
        }
    }

    /// The name of each of the [`leaves`](Self::leaves), such as `velocity.x`.
    pub(crate) fn leaf_names(&self) -> Vec<String> {
        leaf_names(self, "")
    }

    /// One element as text, in which each number reads back the same.
    pub(crate) fn spell(&self, bytes: &[u8]) -> String {
        let part = |((at, scalar), name): ((usize, Scalar), String)| {
            let value = match scalar {
                Scalar::Float | Scalar::Half => format!("{:?}", scalar.get_f64(&bytes[at..]) as f32),
                _ => super::decode(&scalar.into(), &bytes[at..]).to_string(),
            };
            if self.fields().is_empty() { value } else { format!("{name} {value}") }
        };
        self.leaves().into_iter().zip(self.leaf_names()).map(part).collect::<Vec<_>>().join(", ")
    }

    /// Every scalar in an element with its offset, in field order. What they do not cover is padding.
    pub(crate) fn leaves(&self) -> Vec<(usize, Scalar)> {
        let shifted = |ty: &Self, by: usize| ty.leaves().into_iter().map(move |(at, scalar)| (at + by, scalar));
        match &self.0 {
            Layout::Vector(scalar, lanes) => (0..usize::from(*lanes)).map(|i| (i * scalar.size(), *scalar)).collect(),
            Layout::Array(element, count) => (0..*count).flat_map(|i| shifted(element, i * element.size())).collect(),
            Layout::Record(record) => record.fields.iter().flat_map(|field| shifted(&field.ty, field.offset)).collect(),
        }
    }
}

fn leaf_names(ty: &Type, name: &str) -> Vec<String> {
    let below = |part: &str| if name.is_empty() { part.to_owned() } else { format!("{name}.{part}") };
    match &ty.0 {
        Layout::Vector(_, 1) => vec![name.into()],
        Layout::Vector(_, lanes @ ..=4) => {
            ["x", "y", "z", "w"][..usize::from(*lanes)].iter().map(|lane| below(lane)).collect()
        }
        Layout::Vector(_, lanes) => (0..*lanes).map(|lane| below(&format!("s{lane:x}"))).collect(),
        Layout::Array(element, count) => {
            (0..*count).flat_map(|i| leaf_names(element, &format!("{name}[{i}]"))).collect()
        }
        Layout::Record(record) => record.fields.iter().flat_map(|f| leaf_names(&f.ty, &below(&f.name))).collect(),
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::vector(scalar, 1)
    }
}

/// The name; `{:#}` spells out a struct's members.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Layout::Vector(scalar, 1) => f.write_str(scalar.name()),
            Layout::Vector(scalar, lanes) => write!(f, "{}{lanes}", scalar.name()),
            Layout::Array(element, count) => {
                let inner = element.to_string();
                let (stem, dimensions) = inner.split_at(inner.find('[').unwrap_or(inner.len()));
                write!(f, "{stem}[{count}]{dimensions}")
            }
            Layout::Record(record) if f.alternate() => {
                write!(f, "{} {{", record.name)?;
                for field in &record.fields {
                    write!(f, " {:#} {} at {};", field.ty, field.name, field.offset)?;
                }
                write!(f, " }} of {} bytes", record.size)
            }
            Layout::Record(record) => f.write_str(&record.name),
        }
    }
}
