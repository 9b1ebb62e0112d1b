//! Putting inputs and files on the device, and remembering them for the next version of the script.

use std::{collections::BTreeMap, path::Path};

use super::{Input, Payload, Pipeline, meaning::convert, side_files::SideFilesRead};
use crate::{
    compute::{Memory, Savepoint},
    data::{Array, Digest, Number, Part, Type, digest},
    driver::ImageFormat,
    error::{Error, Result, code},
    formats::{self, Contents, Doubts, Hints, Incoming, LoadOptions, SideFiles},
    watch::Files,
};

/// Data that has been put on a device, kept so that the next version of the script finds it there.
pub struct Loaded {
    key: Digest,
    side_files: SideFilesRead,
    /// Each a savepoint of one view.
    saved: Payload<Savepoint>,
    bytes: usize,
    pub version: u64,
}

impl Pipeline {
    /// The input that the client has supplied under `name`, on the current device.
    pub fn input(
        &self,
        files: &Files,
        name: &str,
        options: &LoadOptions,
        doubts: &mut Doubts,
    ) -> Result<Option<Payload<Memory>>> {
        let Some(supplied) = self.inputs.borrow().get(name).cloned() else { return Ok(None) };
        let input = supplied.input();
        let given = self.put_on_device(files, name, (&input, supplied.contents(&input)), options, doubts);
        for doubt in doubts {
            *doubt = format!("input '{name}': {doubt}");
        }
        given.map(Some).map_err(|error| error.within(format_args!("input '{name}'")))
    }

    fn put_on_device(
        &self,
        files: &Files,
        name: &str,
        (input, contents): (&Input, Digest),
        options: &LoadOptions,
        doubts: &mut Doubts,
    ) -> Result<Payload<Memory>> {
        let converted = |read: &dyn Fn() -> Result<Array>| {
            let read = |_: SideFiles<'_>| Ok(Contents::Array(convert(read()?, options)?.into()));
            self.memoized(Path::new(name), Some(contents), files, options, read)
        };
        match input {
            Input::File(path) => self.load_from_disk(files, path, options, doubts),
            Input::FileWith { path, options: typed } => {
                let options = with_clients_options(options, typed.iter())?;
                self.load_from_disk(files, path, &options, doubts)
            }
            Input::WithMeaning(input, meaning) => {
                let options = LoadOptions { meaning: options.meaning.or(Some(*meaning)), ..options.clone() };
                self.put_on_device(files, name, (input, contents), &options, doubts)
            }
            Input::Record(members) if options.wants_a_mesh() => {
                let read = |_: SideFiles<'_>| formats::mesh_of(self.in_host_memory(members)?, &self.bounded(options)?);
                self.memoized(Path::new(name), Some(contents), files, options, read)
            }
            _ if options.wants_a_mesh() => {
                Err(Error::invalid("the script asks for a mesh, which is a file, or a record with positions"))
            }
            Input::Array(array) => converted(&|| Ok(array.clone())),
            Input::Borrowed(array) => converted(&|| array.gather()),
            Input::Npy(contents) => converted(&|| formats::supplied_npy(contents.parts().3, options)?.into_array()),
            Input::Device(array) => {
                let memory = self.compute.work().adopt(array)?;
                let is_as_wanted = options.ty.as_ref().is_none_or(|ty| ty == array.ty()) && !options.srgb;
                if is_as_wanted && array.is_image() == options.as_image {
                    memory.set_identity(contents);
                    return Ok(Payload::Memory(memory));
                }
                converted(&|| self.compute.work().read(&memory, Part::Whole))
            }
            Input::Value(value) if options.wants_an_array() => converted(&|| formats::array_of(value, options)),
            Input::Value(value) => Ok(Payload::Value(value.clone())),
            Input::Record(members) => {
                let options = &LoadOptions { is_member: true, ..options.clone() };
                let mut put = |path: &str, member: &Input| {
                    let (name, contents) = (format!("{name}/{path}"), digest(&[&contents, path.as_bytes()]));
                    let put = self.put_on_device(files, &name, (member, contents), options, doubts);
                    put.map_err(|error| error.within(format_args!("member '{path}'")))
                };
                if let Some(path) = &options.hints.member {
                    return put(
                        path,
                        members.get(path).ok_or_else(|| Error::unknown("it", "member", path, members.keys()))?,
                    );
                }
                if options.wants_an_array() {
                    return Err(Error::invalid("it is a record, and the script asks for one array"));
                }
                let mut all = BTreeMap::new();
                for (path, member) in members {
                    match put(path, member)? {
                        Payload::Record(inner) => {
                            all.extend(inner.into_iter().map(|(rest, it)| (format!("{path}/{rest}"), it)))
                        }
                        leaf => drop(all.insert(path.clone(), leaf)),
                    }
                }
                Ok(Payload::Record(all))
            }
        }
    }

    /// The members of a mesh that the client has supplied, by their paths, to be checked and converted together.
    fn in_host_memory<'a>(&self, members: &'a BTreeMap<String, Input>) -> Result<BTreeMap<String, Contents<'a>>> {
        let mut all = BTreeMap::new();
        for (path, member) in members {
            let work = self.compute.work();
            let contents = match member.without_meaning().0 {
                Input::Array(array) => Contents::Array(array.clone().into()),
                Input::Borrowed(array) => Contents::Array(array.gather()?.into()),
                Input::Npy(contents) => {
                    let options = LoadOptions { is_member: true, ..LoadOptions::default() };
                    let array = formats::supplied_npy(contents.parts().3, &options);
                    Contents::Array(array.map_err(|error| error.within(format_args!("member '{path}'")))?)
                }
                Input::Device(array) => Contents::Array(work.read(&work.adopt(array)?, Part::Whole)?.into()),
                Input::Value(value) => Contents::Value(value.clone()),
                Input::Record(inner) => {
                    all.extend(
                        self.in_host_memory(inner)?.into_iter().map(|(rest, it)| (format!("{path}/{rest}"), it)),
                    );
                    continue;
                }
                _ => return Err(Error::invalid(format!("member '{path}' is a file, and a mesh's members are data"))),
            };
            all.insert(path.clone(), contents);
        }
        Ok(all)
    }

    /// What a required mesh is while a script is run only to learn what it declares.
    pub fn stand_in_mesh(&self, options: &LoadOptions) -> Result<Payload<Memory>> {
        self.upload(formats::stand_in_mesh(options)?, false)
    }

    /// A file that the script names, on the current device.
    pub fn load(
        &self,
        files: &Files,
        path: &Path,
        options: &LoadOptions,
        doubts: &mut Doubts,
    ) -> Result<Payload<Memory>> {
        let stored = files.store.read(path).map_err(|cause| Error::copy_of(&cause));
        let Some(bytes) = about(files, path, stored, doubts)? else {
            files.store.admit(path)?;
            return self.load_from_disk(files, path, options, doubts);
        };
        let read =
            |side_files: SideFiles<'_>| formats::load_bytes(path, &bytes, &self.bounded(options)?, side_files, doubts);
        let loaded = self.memoized(path, Some(digest(&[&bytes])), files, options, read);
        about(files, path, loaded, doubts)
    }

    fn load_from_disk(
        &self,
        files: &Files,
        path: &Path,
        options: &LoadOptions,
        doubts: &mut Doubts,
    ) -> Result<Payload<Memory>> {
        let read = |side_files: SideFiles<'_>| formats::load(path, &self.bounded(options)?, side_files, doubts);
        let loaded = self.memoized(path, self.stamp_on_disk(files, path), files, options, read);
        about(files, path, loaded, doubts)
    }

    /// Something that changes when a file does, if there will be another run to spare the load.
    pub(super) fn stamp_on_disk(&self, files: &Files, path: &Path) -> Option<Digest> {
        files.track(path).or_else(|| self.repeats_runs.get().then(|| hash_file(path)).flatten())
    }

    /// So that a file which the device could not hold is refused before it is read.
    fn bounded(&self, options: &LoadOptions) -> Result<LoadOptions> {
        Ok(LoadOptions { largest: Some(self.compute.scheduler().device()?.info().max_allocation), ..options.clone() })
    }

    fn memoized<'a>(
        &self,
        name: &Path,
        contents: Option<Digest>,
        files: &Files,
        options: &LoadOptions,
        read: impl FnOnce(SideFiles<'_>) -> Result<Contents<'a>>,
    ) -> Result<Payload<Memory>> {
        let (version, side_files) = (files.version(), SideFilesRead::default());
        let read = || read(&|side_file| side_files.read(self, files, name, side_file));
        let Some(contents) = contents.filter(|_| self.is_live.get() || self.repeats_runs.get()) else {
            return self.upload(read()?, options.as_image);
        };
        let device = self.compute.scheduler().device()?;
        let key = digest(&[&contents, format!("{options:?} {}", device.index()).as_bytes()]);
        let is_same = |known: &&mut Loaded| known.key == key && known.side_files.are_unchanged(self, files);
        if let Some(loaded) = self.loads.borrow_mut().get_mut(name).into_iter().flatten().find(is_same) {
            loaded.version = loaded.version.max(version);
            return loaded.saved.try_map(&mut |saved| Ok(saved.copies().remove(0)));
        }
        let payload = self.upload(read()?, options.as_image)?;
        let Some(others) = side_files.digest() else { return Ok(payload) };
        for (index, memory) in payload.memories().into_iter().enumerate() {
            memory.set_identity(digest(&[&key, &others, &index.to_le_bytes()]));
        }
        let (mut loads, bytes) = (self.loads.borrow_mut(), payload.memories().into_iter().map(Memory::bytes).sum());
        // Frames that load a file each, or an input that changes with every stroke, must not pile up.
        let kept_bytes: usize = loads.values().flatten().map(|loaded| loaded.bytes).sum();
        let known = loads.entry(name.into()).or_default();
        known.drain(..known.len().saturating_sub(1));
        if (kept_bytes + bytes) as u64 <= (device.info().memory / 8).min(1 << 30) {
            let saved = payload.try_map(&mut |memory| self.compute.work().save([memory]))?;
            known.push(Loaded { key, side_files, saved, bytes, version });
        }
        Ok(payload)
    }

    fn upload(&self, contents: Contents<'_>, as_image: bool) -> Result<Payload<Memory>> {
        Ok(match contents {
            Contents::Array(array) if as_image => {
                let (pixels, format) = as_pixels(array.into_array()?)?;
                Payload::Memory(self.compute.work().upload(pixels, Some(format))?)
            }
            Contents::Array(array) => Payload::Memory(self.upload_in_pieces(array)?),
            Contents::Value(value) => Payload::Value(value),
            Contents::Record(members) => {
                let members = members.into_iter().map(|(path, member)| Ok((path, self.upload(member, as_image)?)));
                Payload::Record(members.collect::<Result<_>>()?)
            }
        })
    }

    /// The device takes each piece while the next is decoded.
    fn upload_in_pieces(&self, array: Incoming<'_>) -> Result<Memory> {
        let (work, scheduler) = (self.compute.work(), self.compute.scheduler());
        let (memory, mut last) = (work.unfilled(array.ty().clone(), array.shape())?, None);
        array.each_piece(|offset, piece| {
            // Pieces that the device has yet to take would pile up. Behind a user event, they have to.
            if let Some(last) = last.take().filter(|_| !scheduler.is_at_risk()) {
                scheduler.pace(&last)?;
            }
            last = Some(work.write(&memory, piece.into_bytes().into(), Part::Span { offset, count: None })?);
            Ok(())
        })?;
        Ok(memory)
    }
}

/// Names the file in an error, and in the doubts.
fn about<T>(files: &Files, path: &Path, result: Result<T>, doubts: &mut Doubts) -> Result<T> {
    for doubt in doubts {
        *doubt = format!("{}: {doubt}", files.name(path));
    }
    result.map_err(|error| error.within(format_args!("cannot load {}", files.name(path))))
}

/// Whoever supplies a file knows it better than the script does, but the script may depend on its own `shape`.
fn with_clients_options<'a>(
    options: &LoadOptions,
    typed: impl Iterator<Item = (&'a String, &'a String)>,
) -> Result<LoadOptions> {
    let mut options = options.clone();
    for (name, text) in typed {
        let set = match name.as_str() {
            "shape" => {
                let extents: Option<Vec<usize>> = text.split([',', 'x']).map(|side| side.trim().parse().ok()).collect();
                let extents = extents.ok_or_else(|| Error::invalid(format!("expected WIDTHxHEIGHT, got \"{text}\"")));
                extents
                    .and_then(|extents| crate::data::Shape::new(&extents))
                    .map(|shape| _ = options.shape.get_or_insert(shape))
            }
            _ => options.hints.set(name, &Hints::typed(name, text)),
        };
        set.map_err(|error| error.within(format_args!("option '{name}'")))?;
    }
    Ok(options)
}

/// Several times as quick as decoding it, and unlike its date it cannot miss a change.
fn hash_file(path: &Path) -> Option<Digest> {
    let file = path.is_file().then(|| std::fs::File::open(path).ok())??;
    Some(blake3::Hasher::new().update_reader(file).ok()?.finalize().into())
}

/// Images have no three-lane formats, so RGB gets an opaque alpha.
fn as_pixels(array: Array) -> Result<(Array, ImageFormat)> {
    let (mut ty, shape) = (array.ty().clone(), array.shape());
    let mut bytes = array.into_bytes();
    if let (Some(scalar), 3) = (ty.scalar(), ty.lanes()) {
        ty = Type::vector(scalar, 4);
        let opaque = if scalar.is_float() { 1 } else { scalar.limits().1 as i64 };
        for pixel in bytes.chunks_exact_mut(ty.size()) {
            scalar.put(Number::Int(opaque), &mut pixel[3 * scalar.size()..]);
        }
    }
    let format = ImageFormat::holding(&ty)
        .ok_or_else(|| Error::coded(code::IMAGE_FORMAT_NOT_SUPPORTED, format!("no image format holds {ty}")))?;
    Ok((Array::from_bytes(ty, shape, bytes)?, format))
}
