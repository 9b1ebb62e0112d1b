//! Structs as a tool describes them, and the names by which their members are found.

use super::{Field, Layout, Type};
use crate::error::{Error, Result};

impl Type {
    /// A struct of yours that takes `size` bytes, from the name, type and offset of each field that matters.
    ///
    /// A type is a name such as `"float3"` or `"int[5]"`. A vector of 3 lanes needs no room for a fourth. The field of
    /// a struct within a struct has a name such as `"bounds.low"`.
    ///
    /// ```
    /// let vertex = clhost::Type::structure(20, [("position", "float3", 0), ("uv", "float2", 12)])?;
    /// assert_eq!(vertex.fields()[1].offset, 12);
    /// # Ok::<(), clhost::Error>(())
    /// ```
    pub fn structure<'a>(size: usize, fields: impl IntoIterator<Item = (&'a str, &'a str, usize)>) -> Result<Self> {
        let mut known: Vec<Field> = Vec::new();
        for (name, ty, offset) in fields {
            let blame = |error: Error| error.within(format_args!("field '{name}'"));
            let ty = Self::parse_field(ty).map_err(blame)?;
            if offset.checked_add(ty.unpadded_size()).is_none_or(|end| end > size) {
                return Err(blame(Error::invalid(format!(
                    "{ty} at offset {offset} ends past a struct of {size} bytes"
                ))));
            }
            if known.iter().any(|field| field.name == name) {
                return Err(blame(Error::invalid("it is given twice")));
            }
            known.push(Field { name: name.into(), ty, offset });
        }
        if known.is_empty() || isize::try_from(size).is_err() {
            return Err(Error::invalid(format!("a struct cannot have {} fields in {size} bytes", known.len())));
        }
        // A vector of 3 lanes whose fourth would lie on something else is an array, as it is in C.
        let starts: Vec<usize> = known.iter().map(|field| field.offset).chain([size]).collect();
        for field in &mut known {
            let fourth_lane = field.offset + field.ty.unpadded_size()..field.offset + field.ty.size();
            if let Some(scalar) = field.ty.scalar().filter(|_| starts.iter().any(|start| fourth_lane.contains(start))) {
                field.ty = Self::array(scalar.into(), 3);
            }
        }
        Ok(Self::record("struct".into(), size, known))
    }

    /// A scalar, a vector, or an array of them such as `float[4][4]`.
    fn parse_field(name: &str) -> Result<Self> {
        let mut parts = name.split('[');
        let stem = parts.next().unwrap_or_default();
        let unknown = || Error::unknown("OpenCL C", "type", stem, Self::builtins().map(|ty| ty.to_string()));
        let mut ty = Self::builtin(stem).ok_or_else(unknown)?;
        for part in parts.rev() {
            let count = part.strip_suffix(']').and_then(|digits| digits.parse::<usize>().ok());
            let count = count.filter(|&count| count > 0 && count <= isize::MAX as usize / ty.size());
            ty =
                Self::array(ty, count.ok_or_else(|| Error::invalid(format!("{name} is not an array such as int[5]")))?);
        }
        Ok(ty)
    }

    /// The [`fields`](Self::fields) of a struct, with those that hold structs taken apart: `bounds.low`, `lights[1].color`.
    /// Their offsets are from the start of the outermost.
    pub fn flat_fields(&self) -> Vec<Field> {
        let mut all = self.nested_fields();
        all.retain(|field| !field.ty.holds_structs());
        all
    }

    /// The field that has this name, at any depth.
    pub(super) fn field(&self, name: &str) -> Result<Field> {
        let all = self.nested_fields();
        let unknown = || Error::unknown(&self.to_string(), "field", name, all.iter().map(|field| &field.name));
        all.iter().find(|field| field.name == name).cloned().ok_or_else(unknown)
    }

    /// Every field at every depth, each struct before its own fields.
    fn nested_fields(&self) -> Vec<Field> {
        fn add(all: &mut Vec<Field>, name: String, ty: &Type, offset: usize) {
            all.push(Field { name: name.clone(), ty: ty.clone(), offset });
            for field in ty.fields() {
                add(all, format!("{name}.{}", field.name), &field.ty, offset + field.offset);
            }
            if let Layout::Array(element, count) = &ty.0
                && element.holds_structs()
            {
                for index in 0..*count {
                    add(all, format!("{name}[{index}]"), element, offset + index * element.size());
                }
            }
        }
        let mut all = Vec::new();
        for field in self.fields() {
            add(&mut all, field.name.clone(), &field.ty, field.offset);
        }
        all
    }

    fn holds_structs(&self) -> bool {
        match &self.0 {
            Layout::Vector(..) => false,
            Layout::Array(element, _) => element.holds_structs(),
            Layout::Record(_) => true,
        }
    }

    /// The size without the fourth lane that pads a vector of 3.
    pub(super) fn unpadded_size(&self) -> usize {
        self.scalar().map_or_else(|| self.size(), |scalar| scalar.size() * self.lanes())
    }

    /// How many [`leaves`](Self::leaves) there are.
    pub(super) fn leaf_count(&self) -> usize {
        match &self.0 {
            Layout::Vector(_, lanes) => usize::from(*lanes),
            Layout::Array(element, count) => element.leaf_count() * count,
            Layout::Record(record) => record.fields.iter().map(|field| field.ty.leaf_count()).sum(),
        }
    }
}
