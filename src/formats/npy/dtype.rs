//! NumPy's dtypes, to and from types.

use std::ops::Range;

use super::header::{Literal, damaged};
use crate::{
    data::{Field, Layout, Scalar, Type},
    error::{Error, Result, sized},
};

const NATIVE: char = if cfg!(target_endian = "little") { '<' } else { '>' };
const LARGEST_ITEM: usize = 1 << 20;
const MOST_AXES: usize = 8;

/// What a dtype describes.
pub struct Item {
    pub ty: Type,
    /// The numbers in it whose bytes have to be reversed.
    pub swaps: Vec<Range<usize>>,
}

impl Item {
    pub fn new(dtype: &Literal) -> Result<Self> {
        match dtype {
            Literal::Text(name) => Self::plain(name),
            Literal::List(members) => Self::record(members),
            _ => Err(damaged("its dtype is neither a name nor a list")),
        }
    }

    fn plain(name: &str) -> Result<Self> {
        let bare = name.strip_prefix(['<', '>', '|', '=']).unwrap_or(name);
        let found = Scalar::ALL.into_iter().find(|&scalar| code(scalar) == if bare == "b1" { "u1" } else { bare });
        let scalar = found.ok_or_else(|| {
            let what = match bare.chars().next() {
                Some('O') => "Python objects",
                Some('S' | 'U') => "strings",
                Some('c') => "complex numbers",
                Some('M' | 'm') => "times",
                _ => "values",
            };
            Error::invalid(format!("it holds {what} of NumPy's type '{name}', which OpenCL lacks"))
        })?;
        let is_foreign = name.starts_with(['<', '>']) && !name.starts_with(NATIVE);
        Ok(Self { ty: scalar.into(), swaps: is_foreign.then(|| 0..scalar.size()).into_iter().collect() })
    }

    fn record(members: &[Literal]) -> Result<Self> {
        let (mut fields, mut swaps, mut offset) = (Vec::new(), Vec::new(), 0);
        for (index, member) in members.iter().enumerate() {
            if let Some(gap) = padding(member) {
                offset = modest(gap.checked_add(offset))?;
                continue;
            }
            let (name, dtype, axes) = parts(member).ok_or_else(|| damaged("a field is not a name and a dtype"))?;
            let room = members.get(index + 1).and_then(padding).unwrap_or(0);
            let item = Self::new(dtype).and_then(|item| item.repeated(&axes, room));
            let item = item.map_err(|error| error.within(format_args!("field '{name}'")))?;
            let end = modest(Some(offset + item.ty.size()))?;
            swaps.extend(item.swaps.iter().map(|swap| swap.start + offset..swap.end + offset));
            // The fourth lane of a 3-vector is the padding that follows.
            let next = if item.ty.lanes() == 3 { end - item.ty.size() / 4 } else { end };
            fields.push(Field { name: name.into(), ty: item.ty, offset });
            offset = next;
        }
        Ok(Self { ty: Type::record("struct".into(), modest(Some(offset))?, fields), swaps })
    }

    /// A field with these axes, and `room` bytes of padding after it.
    fn repeated(mut self, axes: &[usize], room: usize) -> Result<Self> {
        for (depth, &count) in axes.iter().rev().enumerate() {
            let size = self.ty.size();
            modest(size.checked_mul(count))?;
            let shifted = |swap: &Range<usize>| {
                let swap = swap.clone();
                (0..count).map(move |index| swap.start + index * size..swap.end + index * size)
            };
            self.swaps = self.swaps.iter().flat_map(shifted).collect();
            let is_vector = matches!(count, 2 | 4 | 8 | 16) || (count == 3 && room >= size && axes.len() == 1);
            self.ty = match self.ty.scalar().filter(|_| is_vector && depth == 0) {
                Some(scalar) => Type::vector(scalar, count as u8),
                None => Type::array(self.ty, count),
            };
        }
        Ok(self)
    }
}

fn modest(size: Option<usize>) -> Result<usize> {
    size.filter(|size| (1..=LARGEST_ITEM).contains(size))
        .ok_or_else(|| Error::invalid(format!("an item must take from 1 byte to {}", sized(LARGEST_ITEM))))
}

/// A member's name, dtype and axes.
fn parts(member: &Literal) -> Option<(&str, &Literal, Vec<usize>)> {
    let Literal::List(parts) = member else { return None };
    let [name, dtype, rest @ ..] = &parts[..] else { return None };
    // A field with a title has a pair for its name.
    let Literal::Text(name) = (if let Literal::List(pair) = name { pair.last()? } else { name }) else { return None };
    Some((name, dtype, rest.first().map_or(Some(vec![]), Literal::axes).filter(|axes| axes.len() <= MOST_AXES)?))
}

/// The size of a member that is only padding.
fn padding(member: &Literal) -> Option<usize> {
    match parts(member)? {
        ("", Literal::Text(dtype), _) => dtype.strip_prefix("|V")?.parse().ok().filter(|&size| size > 0),
        _ => None,
    }
}

/// NumPy's code for a scalar, without the byte order.
fn code(scalar: Scalar) -> String {
    let letter = if scalar.is_float() {
        'f'
    } else if scalar.limits().0 < 0 {
        'i'
    } else {
        'u'
    };
    format!("{letter}{}", scalar.size())
}

impl Type {
    /// How NumPy sees it: the `descr` of a `.npy` file, which is a Python literal, and the axes that its lanes add.
    ///
    /// ```
    /// assert_eq!(clhost::Type::parse("uchar4")?.numpy_dtype(), ("'|u1'".into(), vec![4]));
    /// # Ok::<(), clhost::Error>(())
    /// ```
    pub fn numpy_dtype(&self) -> (String, Vec<usize>) {
        describe(self)
    }
}

/// A type as a dtype and the axes that it adds.
pub fn describe(ty: &Type) -> (String, Vec<usize>) {
    match &ty.0 {
        Layout::Vector(scalar, lanes) => {
            let order = if scalar.size() == 1 { '|' } else { NATIVE };
            (format!("'{order}{}'", code(*scalar)), if *lanes > 1 { vec![(*lanes).into()] } else { vec![] })
        }
        Layout::Array(element, count) => {
            let (dtype, mut axes) = describe(element);
            // An array has no way to say that its items are padded.
            axes.iter_mut().filter(|_| element.lanes() == 3).for_each(|lanes| *lanes = 4);
            (dtype, [vec![*count], axes].concat())
        }
        Layout::Record(record) => {
            let (mut members, mut end) = (Vec::new(), 0);
            let pad = |from: usize, to: usize| (to > from).then(|| format!("('', '|V{}')", to - from));
            // Of a union, only the members that do not overlap an earlier one can be named.
            for field in &record.fields {
                if field.offset < end {
                    continue;
                }
                let (dtype, axes) = describe(&field.ty);
                members.extend(pad(end, field.offset));
                let axes = if axes.is_empty() { String::new() } else { format!(", {}", tuple(&axes)) };
                members.push(format!("({}, {dtype}{axes})", serde_json::Value::from(field.name.as_str())));
                end = field.offset + if field.ty.lanes() == 3 { field.ty.size() / 4 * 3 } else { field.ty.size() };
            }
            members.extend(pad(end, record.size));
            (format!("[{}]", members.join(", ")), vec![])
        }
    }
}

pub fn tuple(axes: &[usize]) -> String {
    let items: Vec<_> = axes.iter().map(usize::to_string).collect();
    format!("({}{})", items.join(", "), if axes.len() == 1 { "," } else { "" })
}
