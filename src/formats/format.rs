//! The formats, and which one a file is in.

use std::path::Path;

use image::ImageFormat;

use super::{LoadOptions, exr, npy};
use crate::{
    data::Scalar,
    error::{Error, Result},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Npy,
    Npz,
    Png,
    Jpeg,
    Exr,
    Hdr,
    Tga,
    Tiff,
    Dds,
    Gif,
    Bmp,
    WebP,
    Csv,
    Tsv,
    Json,
    Raw,
    R16,
    R32,
    Bin,
    Glb,
    Gltf,
    Obj,
    Ply,
    Stl,
}

/// Each format's usual extension comes before its others.
const EXTENSIONS: [(&str, Format); 26] = [
    ("npy", Format::Npy),
    ("npz", Format::Npz),
    ("png", Format::Png),
    ("jpg", Format::Jpeg),
    ("exr", Format::Exr),
    ("hdr", Format::Hdr),
    ("tga", Format::Tga),
    ("tif", Format::Tiff),
    ("dds", Format::Dds),
    ("gif", Format::Gif),
    ("bmp", Format::Bmp),
    ("webp", Format::WebP),
    ("csv", Format::Csv),
    ("tsv", Format::Tsv),
    ("json", Format::Json),
    ("raw", Format::Raw),
    ("r16", Format::R16),
    ("r32", Format::R32),
    ("bin", Format::Bin),
    ("glb", Format::Glb),
    ("gltf", Format::Gltf),
    ("obj", Format::Obj),
    ("ply", Format::Ply),
    ("stl", Format::Stl),
    ("jpeg", Format::Jpeg),
    ("tiff", Format::Tiff),
];

/// Formats of meshes that are not read: the name of each, its extensions, and how its files begin.
const OTHER_MESHES: [(&str, &[&str], &[&str]); 8] = [
    ("an FBX", &["fbx"], &["Kaydara FBX", "; FBX "]),
    ("a USD", &["usd", "usda", "usdc", "usdz"], &["PXR-USDC", "#usda "]),
    ("a Draco", &["drc"], &[]),
    ("a Blender", &["blend"], &[]),
    ("an Alembic", &["abc"], &[]),
    ("a Collada", &["dae"], &[]),
    ("a 3D Studio", &["3ds", "max"], &[]),
    ("a 3MF", &["3mf"], &[]),
];

impl Format {
    /// In any letter case.
    pub fn of_extension(extension: &str) -> Option<Self> {
        EXTENSIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(extension)).map(|(_, format)| *format)
    }

    pub fn of_path(path: &Path) -> Option<Self> {
        Self::of_extension(path.extension()?.to_str()?)
    }

    /// The format that an extension names, if files of it can be written.
    pub fn to_write(extension: &str) -> Result<Self> {
        let format = Self::of_extension(extension).filter(|format| format.is_written());
        format.ok_or_else(|| {
            Error::invalid(format!("the extension '{extension}' names no known format to write"))
                .with_note(format!("clhost writes {}", list(Self::is_written)))
        })
    }

    pub fn name(self) -> &'static str {
        EXTENSIONS.iter().find(|(_, format)| *format == self).map_or("", |(name, _)| name)
    }

    fn is_written(self) -> bool {
        !matches!(self, Self::Bmp | Self::WebP | Self::Gltf)
    }

    pub fn is_mesh(self) -> bool {
        matches!(self, Self::Glb | Self::Gltf | Self::Obj | Self::Ply | Self::Stl)
    }

    /// Whether it stores pixels, and not the values as they are. A `.raw` file can be either.
    pub fn is_picture(self) -> bool {
        !matches!(self, Self::Npy | Self::Npz | Self::Csv | Self::Tsv | Self::Json | Self::Bin) && !self.is_mesh()
    }

    /// Refuses a format whose codec has been left out of this build.
    pub fn available(self) -> Result<Self> {
        let optional = [
            (Self::Bmp, cfg!(feature = "bmp")),
            (Self::Dds, cfg!(feature = "dds")),
            (Self::Gif, cfg!(feature = "gif")),
            (Self::Glb, cfg!(feature = "gltf")),
            (Self::Gltf, cfg!(feature = "gltf")),
            (Self::Npz, cfg!(feature = "npz")),
            (Self::Tiff, cfg!(feature = "tiff")),
            (Self::WebP, cfg!(feature = "webp")),
        ];
        if optional.contains(&(self, false)) { Err(self.left_out()) } else { Ok(self) }
    }

    pub fn left_out(self) -> Error {
        let feature = match self {
            Self::Tiff => "tiff",
            Self::Glb => "gltf",
            _ => self.name(),
        };
        Error::invalid(format!("this program was built without {} files", self.name()))
            .with_note(format!("they need the clhost crate's feature \"{feature}\""))
    }

    /// A file's first bytes decide what it is. Its extension matters only where they do not.
    pub fn identify(start: &[u8], path: &Path, options: &LoadOptions) -> Result<Self> {
        let refuse = |why: &str| Err(Error::new(why).with_note(format!("clhost reads {}", list(|_| true))));
        let is_text = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("txt"));
        let (named, picture) = (Self::of_path(path), image::guess_format(start).ok());
        match named {
            _ if start.starts_with(b"version https://git-lfs") => {
                return Err(Error::new("it is a Git LFS pointer").with_note("`git lfs pull` fetches the file itself"));
            }
            // Plain bytes can begin with anything.
            Some(Self::Bin) => Self::Bin,
            Some(Self::Raw) if options.ty == Some(Scalar::UChar.into()) => Self::Raw,
            _ if start.starts_with(npy::MAGIC) => Self::Npy,
            _ if picture == Some(ImageFormat::Png) => Self::Png,
            // The other formats' signatures are short enough to be heights.
            Some(heights @ (Self::Raw | Self::R16 | Self::R32)) => heights,
            _ if let Some(refusal) = refuse_other_mesh(start, path) => return Err(refusal),
            _ if start.starts_with(b"glTF") && named.is_none_or(Self::is_mesh) => Self::Glb,
            // A binary STL file can begin with anything, and an OBJ file has no signature.
            Some(mesh) if mesh.is_mesh() && !start.is_empty() => mesh,
            _ if start.starts_with(exr::MAGIC) => Self::Exr,
            _ if picture == Some(ImageFormat::Jpeg) => Self::Jpeg,
            _ if start.starts_with(b"#?RADIANCE") || start.starts_with(b"#?RGBE") => Self::Hdr,
            _ if start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06") => Self::Npz,
            _ if start.is_empty() => return Err(Error::new("the file is empty")),
            // These three are text, which can begin with "BM".
            Some(Self::Csv | Self::Tsv) => Self::Csv,
            Some(Self::Json) => Self::Json,
            _ if is_text => Self::Csv,
            _ if start.starts_with(b"ply\n") || start.starts_with(b"ply\r") => Self::Ply,
            _ if start.starts_with(b"II+\0") || start.starts_with(b"MM\0+") => Self::Tiff,
            _ => match picture {
                Some(ImageFormat::Tiff) => Self::Tiff,
                Some(ImageFormat::Dds) => Self::Dds,
                Some(ImageFormat::Gif) => Self::Gif,
                Some(ImageFormat::Bmp) => Self::Bmp,
                Some(ImageFormat::WebP) => Self::WebP,
                None | Some(ImageFormat::Ico) if named == Some(Self::Tga) => Self::Tga,
                Some(other) => {
                    return refuse(&format!("it is a picture in {} format", format!("{other:?}").to_uppercase()));
                }
                None => return refuse("its contents are in no known format"),
            },
        }
        .available()
    }
}

fn refuse_other_mesh(start: &[u8], path: &Path) -> Option<Error> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let (kind, ..) = OTHER_MESHES.iter().find(|(_, extensions, starts)| {
        extensions.contains(&&*extension) || starts.iter().any(|known| start.starts_with(known.as_bytes()))
    })?;
    let error = Error::new(format!("it is {kind} file, which clhost does not read"));
    Some(error.with_note("export it as glTF (.glb) or OBJ, from the tool that made it or by way of Blender"))
}

/// The usual extensions of some formats.
fn list(is_wanted: impl Fn(Format) -> bool) -> String {
    let usual = EXTENSIONS.iter().filter(|(name, format)| format.name() == *name && is_wanted(*format));
    usual.map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}
