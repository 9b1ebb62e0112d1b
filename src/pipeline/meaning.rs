//! Whether an input is converted as pixels or as numbers: the script says, else the client, else its form decides.

use super::{Input, Pipeline};
use crate::{
    data::{Array, Scalar, Shape, Type},
    error::{Error, Result},
    formats::{self, LoadOptions, Meaning},
};

fn is_pixel_depth(ty: &Type) -> bool {
    matches!(ty.scalar(), Some(Scalar::UChar | Scalar::UShort))
}

/// What an array is taken for when nobody says.
fn guess(ty: &Type, shape: Shape) -> Meaning {
    if is_pixel_depth(ty) && shape.extents().len() == 2 { Meaning::Pixels } else { Meaning::Numbers }
}

/// The client's array as the script asks for it.
pub(super) fn convert(array: Array, options: &LoadOptions) -> Result<Array> {
    let meaning = options.meaning.unwrap_or_else(|| guess(array.ty(), array.shape()));
    let is_other_struct = |ty: &&Type| *ty != array.ty() && !ty.fields().is_empty() && !array.ty().fields().is_empty();
    match options.ty.as_ref().filter(is_other_struct).filter(|_| !options.srgb) {
        // The general conversion is slow and allows no spare field, but it also spreads a scalar over a vector.
        Some(ty) => array
            .with_fields_of(ty)
            .or_else(|error| formats::convert(array, Meaning::Numbers, Some(ty), false).map_err(|_| error)),
        None => formats::convert(array, meaning, options.ty.as_ref(), options.srgb),
    }
}

impl Pipeline {
    /// A warning, if the input is about to be converted in a way that its client may not expect.
    pub fn doubt_about_input(&self, name: &str, options: &LoadOptions) -> Option<Error> {
        let supplied = self.inputs.borrow().get(name).cloned()?;
        let input = supplied.input();
        let ((input, by_client), wanted) = (input.without_meaning(), options.ty.as_ref()?);
        let npy = if let Input::Npy(it) = input { formats::supplied_npy(it.parts().3, options).ok() } else { None };
        let form = match input {
            Input::Array(array) => Some((array.ty(), array.shape())),
            Input::Borrowed(array) => Some((array.parts().0, array.parts().1)),
            Input::Device(array) => Some((array.ty(), array.shape())),
            _ => npy.as_ref().map(|array| (array.ty(), array.shape())),
        };
        match (options.meaning, by_client) {
            (Some(asked), Some(given)) if asked != given && form.is_none_or(|(ty, _)| ty != wanted) => {
                let (asked, given) = (asked.name(), given.name());
                Some(Error::new(format!("input '{name}' was given as {given}, and the script converts it as {asked}")))
            }
            // Small integers that become floats are nearly always pixels. Between integers, either is likely.
            (None, None) if is_pixel_depth(wanted) && !options.srgb => {
                let (ty, shape) = form?;
                let is_scaled = ty.scalar() != wanted.scalar() && ty.lanes() == wanted.lanes();
                (is_scaled && guess(ty, shape) == Meaning::Pixels).then(|| {
                    Error::new(format!("input '{name}' is taken for pixels, so its {ty} values are scaled to {wanted}"))
                        .with_note(r#"give cl.input meaning = "numbers" to keep the values, or "pixels" to scale them"#)
                })
            }
            _ => None,
        }
    }
}
