//! An array as the rows of a picture. They are made a few at a time, so that saving takes no second copy of the data.

use std::borrow::Cow;

use parking_lot::Mutex;

use super::{
    Channels, Encoding, Outgoing, Range, Srgb,
    convert::{Curve, Gamma, Painter, pack, white},
};
use crate::{
    data::{Scalar, Type, zeroed},
    error::Result,
    parallel,
};

/// About how many bytes of an array one thread encodes at a time.
const STRIP: usize = 512 << 10;

/// Makes pixels of elements, after `range` and `srgb`.
pub struct Developer {
    pixel: Type,
    element_size: usize,
    /// `None` where the elements are the pixels.
    painter: Option<Painter>,
}

impl Developer {
    /// For `count` elements of `own`, which are to be `lanes` of `scalar`. A range has to have been found by now.
    pub fn new((own, count): (&Type, usize), (scalar, lanes): (Scalar, usize), encoding: &Encoding) -> Result<Self> {
        let gamma = if encoding.srgb == Srgb::Encode { Gamma::ToSrgb } else { Gamma::Keep };
        Self::with_gamma((own, count), (scalar, lanes), white(scalar), encoding, gamma)
    }

    /// `integer_white` is for integers that have no usual white: given the file's own, they are stored as they are.
    pub fn with_gamma(
        (own, count): (&Type, usize),
        (scalar, lanes): (Scalar, usize),
        integer_white: f64,
        encoding: &Encoding,
        gamma: Gamma,
    ) -> Result<Self> {
        let (from, pixel) = (own.scalar().unwrap_or(scalar), Type::vector(scalar, lanes as u8));
        let usual = [0.0, if from.is_float() || white(from) > 1.0 { white(from) } else { integer_white }];
        let channels = encoding.channels.unwrap_or(Channels::GreyAlpha);
        let curves = std::array::from_fn(|lane| {
            let is_alpha = channels.is_alpha(lane, own.lanes());
            let [low, high] = match &encoding.range {
                Some(Range::Lanes(ranges)) => ranges.get(lane).copied().unwrap_or(usual),
                Some(Range::Colours(range)) if !is_alpha => *range,
                _ => usual,
            };
            Curve { low, span: high - low, gamma: if is_alpha { Gamma::Keep } else { gamma } }
        });
        let changes = *own != pixel || encoding.range.is_some() || gamma != Gamma::Keep;
        let painter = changes.then(|| Painter::new((own, count), &pixel, white(scalar), curves, channels));
        Ok(Self { painter: painter.transpose()?, pixel, element_size: own.size() })
    }

    /// The pixels of some elements, with no padding.
    pub fn pixels<'a>(&self, elements: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(painter) = &self.painter else { return pack(&self.pixel, elements) };
        let mut painted = vec![0; elements.len() / self.element_size * self.pixel.size()];
        painter.paint(elements, &mut painted);
        if self.pixel.lanes() == 3 { pack(&self.pixel, &painted).into_owned().into() } else { painted.into() }
    }

    /// The scalar of the pixels, and how many each has.
    pub fn pixel(&self) -> (Scalar, usize) {
        (self.pixel.scalar().unwrap_or(Scalar::UChar), self.pixel.lanes())
    }

    /// All the pixels, for an encoder that takes a picture whole.
    pub fn whole(&self, array: &dyn Outgoing) -> Result<Vec<u8>> {
        let (scalar, lanes) = self.pixel();
        let (mut all, mut filled) = (zeroed(array.shape().bytes(lanes * scalar.size())?)?, 0);
        each_strip(
            array,
            |strip| self.pixels(strip.bytes).into_owned(),
            |pixels| {
                all[filled..][..pixels.len()].copy_from_slice(&pixels);
                filled += pixels.len();
                Ok(())
            },
        )?;
        Ok(all)
    }
}

/// Some rows of an array.
pub struct Strip<'a> {
    /// The number of the first.
    pub top: usize,
    pub bytes: &'a [u8],
    /// The row before them, unless they are the first.
    pub above: Option<&'a [u8]>,
    row_size: usize,
}

impl<'a> Strip<'a> {
    /// Each with its number.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = (usize, &'a [u8])> + use<'a> {
        let top = self.top;
        self.bytes.chunks_exact(self.row_size).enumerate().map(move |(y, row)| (top + y, row))
    }
}

/// Has all cores `make` something of the rows of a picture, and gives that to `take` in order.
pub fn each_strip<T: Send>(
    array: &dyn Outgoing,
    make: impl Fn(Strip<'_>) -> T + Sync,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let row_size = array.shape().padded()[0] * array.ty().size();
    let (rows_each, mut rows_done, mut last_row) = (STRIP.div_ceil(row_size), 0, None::<Vec<u8>>);
    array.each_piece(&mut |piece| {
        let strips = piece.chunks(rows_each * row_size).enumerate().map(|(index, bytes)| {
            let first = index * rows_each;
            let above = first.checked_sub(1).map(|y| &piece[y * row_size..][..row_size]).or(last_row.as_deref());
            Strip { top: rows_done + first, bytes, above, row_size }
        });
        parallel::in_order(strips, &make, &mut take)?;
        rows_done += piece.len() / row_size;
        last_row = Some(piece[piece.len() - row_size..].into());
        Ok(())
    })
}

/// The least and the greatest finite colour of some pictures.
#[derive(Clone, Copy)]
pub struct Extent([f64; 2]);

impl Extent {
    pub const EMPTY: Self = Self([f64::MAX, f64::MIN]);

    pub fn of(array: &dyn Outgoing, encoding: &Encoding) -> Result<Self> {
        let (ty, whole) = (array.ty(), Mutex::new(Self::EMPTY));
        let (scalar, channels) =
            (ty.scalar().unwrap_or(Scalar::UChar), encoding.channels.unwrap_or(Channels::GreyAlpha));
        let colours = (0..ty.lanes()).filter(|&lane| !channels.is_alpha(lane, ty.lanes())).count();
        array.each_piece(&mut |piece| {
            parallel::each(parallel::cores(), piece.chunks(parallel::SHARE), |share| {
                let lanes = share.chunks_exact(ty.size()).flat_map(|pixel| pixel.chunks(scalar.size()).take(colours));
                let values = lanes.map(|lane| scalar.get_f64(lane)).filter(|value| value.is_finite());
                let (own, mut whole) =
                    (values.map(|value| Self([value; 2])).fold(Self::EMPTY, Self::join), whole.lock());
                *whole = whole.join(own);
            });
            Ok(())
        })?;
        Ok(whole.into_inner())
    }

    pub fn join(self, other: Self) -> Self {
        Self([self.0[0].min(other.0[0]), self.0[1].max(other.0[1])])
    }

    /// The black and white that an automatic range comes to, for elements of this type.
    pub fn range(self, automatic: Option<&Range>, ty: &Type) -> [f64; 2] {
        let [low, high] = self.0;
        // Colours that are a little too bright are clipped, not dimmed.
        let fits = low >= 0.0 && (high <= 1.0 || (ty.lanes() > 2 && ty.scalar().is_some_and(Scalar::is_float)));
        let usual = [0.0, ty.scalar().map_or(1.0, white)];
        if low >= high || (fits && automatic == Some(&Range::AutoIfOutside)) { usual } else { [low, high] }
    }
}
