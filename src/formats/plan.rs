//! Which files an [`Encoding`] comes to for some data, and all the reasons why it cannot.
//! Nothing is written until every file has its plan.

use super::{Channels, Compression, Encoding, Format, Range, Srgb, mesh, sheet};
use crate::{
    data::{Scalar, Shape, Type},
    error::{Error, Result, counted},
};

/// The kind of data that is to be written.
pub enum Form<'a> {
    Array(&'a Type, Shape),
    Value,
    /// The members, with their paths.
    Record(Vec<(&'a str, Form<'a>)>),
}

/// How to write one file.
#[derive(Clone, Debug)]
pub struct Plan {
    pub extension: String,
    pub(super) format: Format,
    /// Only the options that this file's format takes.
    pub(super) encoding: Encoding,
    /// For a picture: the scalar that it stores, and how many to a pixel.
    pub(super) pixel: Option<(Scalar, usize)>,
}

impl Encoding {
    /// A plan for each file. An option has to suit at least one of the formats, and goes to those that it suits.
    pub fn plans(&self, form: &Form<'_>) -> Result<Vec<Plan>> {
        if self.formats.is_empty() {
            return self.usual_plans(form);
        }
        let formats = self.formats.iter().map(|extension| Format::to_write(extension)?.available());
        let formats = formats.collect::<Result<Vec<_>>>()?;
        self.refuse_unused(&formats, form)?;
        let plan = |(extension, &format): (&String, &Format)| {
            // Beside a sheet, a GIF is of more use as the animation.
            let is_animation = format == Format::Gif && self.sequence.is_some() && formats.len() > 1;
            let encoding = Self {
                channels: self.channels.or(Some(Channels::RedGreen)),
                sheet: self.sheet.filter(|_| !is_animation),
                ..self.clone()
            };
            encoding.plan(extension, format, form)
        };
        self.formats.iter().zip(&formats).map(plan).collect()
    }

    /// With no `format`: the values as they are, and a PNG too of what can be a picture.
    fn usual_plans(&self, form: &Form<'_>) -> Result<Vec<Plan>> {
        let exact = match form {
            Form::Array(..) => Format::Npy,
            Form::Value => Format::Json,
            Form::Record(members) => return self.usual_plans_of_record(members, form),
        };
        // A range alone is also how the preview is told to show any array.
        let asks_for_picture = self.bits.is_some() || self.srgb != Srgb::No || self.channels.is_some();
        let picture = match form {
            &Form::Array(ty, shape) if asks_for_picture || self.sheet.is_some() || is_usual_picture(ty, shape) => {
                ty.scalar().map(|scalar| (scalar, ty.lanes()))
            }
            _ => None,
        };
        let formats: Vec<_> = [exact].into_iter().chain(picture.map(|_| Format::Png)).collect();
        Self { range: None, ..self.clone() }.refuse_unused(&formats, form)?;
        let mut plans = vec![self.plan(exact.name(), exact, form)?];
        if let Some((scalar, lanes)) = picture {
            let is_pixels = matches!(scalar, Scalar::UChar | Scalar::UShort);
            let encoding = Self {
                bits: self.bits.or((lanes == 1 && scalar.size() > 1).then_some(16)),
                range: self.range.clone().or((!is_pixels).then_some(Range::AutoIfOutside)),
                channels: self.channels.or(Some(Channels::Vector)),
                ..self.clone()
            };
            plans.push(encoding.plan("png", Format::Png, form)?);
        }
        Ok(plans)
    }

    /// A mesh is a GLB file. Any other record is an archive, and so too is a mesh with members that GLB cannot hold.
    fn usual_plans_of_record(&self, members: &[(&str, Form<'_>)], form: &Form<'_>) -> Result<Vec<Plan>> {
        let as_mesh = Some(Format::Glb).filter(|glb| glb.available().is_ok() && mesh::is_mesh(members));
        let as_archive = Some(Format::Npz).filter(|_| as_mesh.is_none() || !mesh::fits_glb(members));
        let formats = as_mesh.into_iter().chain(as_archive).map(Format::available).collect::<Result<Vec<_>>>()?;
        Self { range: None, ..self.clone() }.refuse_unused(&formats, form)?;
        formats.into_iter().map(|format| self.plan(format.name(), format, form)).collect()
    }

    fn refuse_unused(&self, formats: &[Format], form: &Form<'_>) -> Result<()> {
        let names = || formats.iter().map(|format| format.name()).collect::<Vec<_>>().join(" or ");
        let has_picture = formats.iter().any(|format| format.is_picture());
        let texture_options = [("mips", self.mips.is_some()), ("compress", self.compress.is_some())];
        if let Some((option, _)) = texture_options.iter().find(|option| option.1 && !formats.contains(&Format::Dds)) {
            return Err(Error::invalid(format!(
                "{option} is for dds files, not for {}; give format = \"dds\"",
                names()
            )));
        }
        if self.develops() && !has_picture {
            let message = format!("bits, range and srgb are for pictures; {} stores the values as they are", names());
            return Err(Error::invalid(message));
        }
        match form {
            Form::Value | Form::Record(_) if self.sheet.is_some() => Err(Error::invalid("a sheet is made of buffers")),
            _ => Ok(()),
        }
    }

    fn plan(&self, extension: &str, format: Format, form: &Form<'_>) -> Result<Plan> {
        let is_picture = format.is_picture() && (format != Format::Raw || self.develops());
        let encoding = match format {
            Format::Dds => self.clone(),
            _ if is_picture => Self { mips: None, compress: None, ..self.clone() },
            _ => Self { sheet: self.sheet, sequence: self.sequence, ..Self::default() },
        };
        let pixel = match (form, format) {
            (Form::Value, Format::Json) | (Form::Record(_), Format::Npz) => None,
            (Form::Value, _) => {
                let error = Error::invalid("plain data can be saved only as .json");
                return Err(error.with_note("cl.upload makes a buffer of a table"));
            }
            (Form::Record(members), _) if format.is_mesh() => {
                mesh::check_members(members)?;
                if format == Format::Stl && members.iter().all(|(name, _)| *name != "triangles") {
                    return Err(Error::invalid("stl holds only triangles, and this is points; ply and glb hold those"));
                }
                None
            }
            (Form::Record(_), _) => {
                let message = format!("a record can be saved only as .npz, not as .{extension}");
                return Err(Error::invalid(message).with_note("a mesh can be saved as .glb, .obj, .ply or .stl too"));
            }
            (Form::Array(..), _) if format.is_mesh() => {
                let error = Error::invalid(format!("{} files hold a mesh, and this is one buffer", format.name()));
                return Err(error.with_note("a mesh is a table such as { positions = a, triangles = b }"));
            }
            (&Form::Array(ty, shape), _) => {
                let is_frame = self.sequence.is_some();
                let shape = self.sheet.map_or(Ok(shape), |cells| sheet::shape(cells, shape, is_frame))?;
                is_picture.then(|| encoding.pixel(format, ty, shape)).transpose()?
            }
        };
        Ok(Plan { extension: extension.into(), format, encoding, pixel })
    }

    /// What a picture in this format stores for each element.
    fn pixel(&self, format: Format, ty: &Type, shape: Shape) -> Result<(Scalar, usize)> {
        use Scalar::{Float, Half, UChar, UInt, UShort};
        let (own, own_lanes) = (check_picture(format, ty, shape)?, ty.lanes());
        if let Some(Range::Lanes(ranges)) = self.range.as_ref()
            && ranges.len() != own_lanes
        {
            let message =
                format!("range lists {}, and {ty} has {}", counted(ranges.len(), "pair"), counted(own_lanes, "lane"));
            return Err(Error::invalid(message));
        }
        let is_red_green = own_lanes == 2 && self.channels != Some(Channels::GreyAlpha);
        let (lanes, is_srgb) = (if is_red_green { 3 } else { own_lanes }, self.srgb != Srgb::No);
        let small = if own == UShort { [UShort, UChar] } else { [UChar, UShort] };
        let (depths, lanes): (&[Scalar], _) = match format {
            Format::Png => (&small, lanes),
            Format::Tga => (&[UChar], lanes),
            Format::Jpeg => (&[UChar], if lanes > 2 { 3 } else { 1 }),
            Format::Gif => (&[UChar], 4),
            Format::Hdr => (&[Float], 3),
            Format::Exr if own == Half => (&[Half, Float], lanes),
            // Identifiers, which a float would round.
            Format::Exr if own == UInt && self.range.is_none() && !is_srgb => (&[UInt, Half], lanes),
            Format::Exr => (&[Float, Half], lanes),
            Format::Tiff if matches!(own, UChar | UShort) || is_srgb => (&[small[0], small[1], Float], lanes),
            Format::Tiff => (&[Float, UChar, UShort], lanes),
            Format::R16 => (&[UShort], 1),
            Format::R32 => (&[Float], 1),
            Format::Dds => return self.texel((own, own_lanes), is_red_green, shape),
            _ => (&[UShort, UChar, Float], 1),
        };
        Ok((self.depth(format.name(), depths)?, lanes))
    }

    fn texel(&self, (own, own_lanes): (Scalar, usize), is_red_green: bool, shape: Shape) -> Result<(Scalar, usize)> {
        use Scalar::{Float, Half, UChar, UShort};
        let (is_srgb, refuse) = (self.srgb != Srgb::No, |message: String| Err(Error::invalid(message)));
        match self.mips {
            Some(mips) if mips.normal && (is_srgb || (own_lanes < 3 && !is_red_green)) => {
                return refuse("normals in mips need 2 to 4 lanes, and no srgb".into());
            }
            Some(mips) if mips.coverage.is_some() && (own_lanes % 2 == 1 || is_red_green) => {
                return refuse("coverage in mips is that of alpha, and these pixels have none".into());
            }
            _ => {}
        }
        let Some(compression) = self.compress else {
            let wide = if own.is_float() && self.range.is_none() { Half } else { UShort };
            let lanes = if own_lanes == 1 || is_red_green { own_lanes } else { 4 };
            return Ok(match own {
                // Only four bytes a pixel can be marked as sRGB.
                _ if is_srgb => (self.depth("dds files in sRGB", &[UChar])?, 4),
                UShort | Half => (self.depth("dds", &[wide, UChar, Float])?, lanes),
                _ => (self.depth("dds", &[UChar, wide, Float])?, lanes),
            });
        };
        let (name, [width, height, _]) = (compression.name(), shape.padded());
        if width % 4 != 0 || height % 4 != 0 {
            let [across, down] = [width, height].map(|side| side.next_multiple_of(4));
            return refuse(format!(
                "{name} stores blocks of 4 x 4, which {width} x {height} is not made of; the next size is {across} x {down}"
            ));
        }
        let lanes = match compression {
            Compression::Bc4 | Compression::Bc5 if is_srgb => {
                return refuse(format!("{name} has no sRGB form; use bc1 or bc7 for colours"));
            }
            Compression::Bc4 if own_lanes > 1 => return refuse(format!("bc4 holds one lane, not {own_lanes}")),
            Compression::Bc5 if own_lanes < 3 && !is_red_green => {
                return refuse("bc5 holds red and green; use bc4 for one lane, and bc7 for grey and alpha".into());
            }
            Compression::Bc4 => 1,
            _ => 4,
        };
        Ok((self.depth(name, &[UChar])?, lanes))
    }

    /// The scalar for the depth that was asked for, or the first of those that a format has.
    fn depth(&self, kind: &str, has: &[Scalar]) -> Result<Scalar> {
        let Some(bits) = self.bits else { return Ok(has[0]) };
        has.iter().copied().find(|scalar| 8 * scalar.size() == bits).ok_or_else(|| {
            let mut depths: Vec<_> = has.iter().map(|scalar| 8 * scalar.size()).collect();
            depths.sort_unstable();
            let depths: Vec<_> = depths.iter().map(usize::to_string).collect();
            let files = if kind.contains(' ') { "" } else { " files" };
            Error::invalid(format!("{kind}{files} have {} bits, not {bits}", depths.join(" or ")))
        })
    }
}

fn is_usual_picture(ty: &Type, shape: Shape) -> bool {
    shape.extents().len() == 2 && shape.count() > 0 && ty.lanes() <= 4
}

/// Gives the scalar of an array that can be a picture in this format.
fn check_picture(format: Format, ty: &Type, shape: Shape) -> Result<Scalar> {
    let [width, height, depth] = shape.padded();
    let has_sides = shape.extents().len() > 1 && shape.count() > 0 && (depth == 1 || format == Format::Dds);
    let scalar = ty.scalar().filter(|_| has_sides && ty.lanes() <= 4).ok_or_else(|| {
        let advice = match depth {
            2.. => "sheet = {columns, rows} makes a picture of a volume's slices, and .dds holds a volume",
            _ => "buffer:as(type, shape) gives another shape, and .npy holds anything",
        };
        Error::invalid(format!("a picture is 2D, not empty, with 1 to 4 lanes; this is {shape} of {ty}"))
            .with_note(advice)
    })?;
    let longest = match format {
        Format::Jpeg | Format::Tga | Format::Gif => u16::MAX.into(),
        _ => i32::MAX as usize,
    };
    if width.max(height) > longest {
        return Err(Error::invalid(format!("{} files have up to {longest} pixels a side, not {shape}", format.name())));
    }
    Ok(scalar)
}
