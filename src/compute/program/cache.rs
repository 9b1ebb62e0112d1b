//! The build cache on disk. Whatever goes wrong with it, the worst outcome is a rebuild.
//!
//! An entry is one file named by its key: a version line, a checksum of key and payload, and the payload.
//! It is written whole and renamed into place, so processes can share the folder.

use std::{io::Write, path::PathBuf};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    data::{Digest, digest},
    driver::DeviceInfo,
};

const HEADER: &[u8] = b"clhost cache 1\n";
/// Past this size, the entries that were written longest ago go.
const LARGEST: u64 = 512 << 20;

/// A key for something that the compiler of a device made of `parts`.
pub(super) fn cache_key(info: &DeviceInfo, parts: &[&[u8]]) -> Digest {
    // Drivers take further flags from these.
    let flags = ["POCL_EXTRA_BUILD_FLAGS", "OCLGRIND_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS_APPEND"]
        .map(|name| std::env::var(name).unwrap_or_default())
        .join("\n");
    let host = env!("CARGO_PKG_VERSION");
    let compiler = [host, &info.platform_version, &info.name, &info.version, &info.driver, &flags].map(str::as_bytes);
    digest(&[&compiler[..], parts].concat())
}

pub(super) struct Cache(pub Option<PathBuf>);

impl Cache {
    fn path(&self, key: &Digest) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join(blake3::Hash::from(*key).to_hex().as_str()))
    }

    /// An entry's description and its bytes.
    pub fn get<T: DeserializeOwned>(&self, key: &Digest) -> Option<(T, Vec<u8>)> {
        let file = std::fs::read(self.path(key)?).ok()?;
        let (checksum, payload) = file.strip_prefix(HEADER)?.split_first_chunk::<32>()?;
        (*checksum == digest(&[key, payload])).then_some(())?;
        let (description, bytes) = payload.split_at(payload.iter().position(|&byte| byte == b'\n')?);
        Some((serde_json::from_slice(description).ok()?, bytes[1..].to_vec()))
    }

    pub fn put(&self, key: &Digest, description: &impl Serialize, bytes: &[u8]) -> Option<()> {
        let payload = [&serde_json::to_vec(description).ok()?[..], b"\n", bytes].concat();
        let folder = self.0.as_ref()?;
        std::fs::create_dir_all(folder).ok()?;
        let mut file = tempfile::Builder::new().prefix(".clhost-").tempfile_in(folder).ok()?;
        file.write_all(&[HEADER, &digest(&[key, &payload]), &payload].concat()).ok()?;
        // Not by `persist`, which on Windows fails for a long path.
        std::fs::rename(file.path(), self.path(key)?).ok()
    }

    pub fn prune(&self) -> Option<()> {
        let describe = |entry: std::fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            // The folder may have been pointed at something of the user's.
            (blake3::Hash::from_hex(&name).is_ok() || name.starts_with(".clhost-")).then_some(())?;
            let metadata = entry.metadata().ok()?;
            Some((std::cmp::Reverse(metadata.modified().ok()?), metadata.len(), entry.path()))
        };
        let mut entries: Vec<_> = std::fs::read_dir(self.0.as_ref()?).ok()?.flatten().filter_map(describe).collect();
        entries.sort();
        let mut total = 0;
        for (_, size, path) in entries {
            total += size;
            if total > LARGEST {
                let _ = std::fs::remove_file(path);
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_driver_has_other_keys() {
        let (_, info) = crate::driver::list_devices().unwrap().remove(0);
        let newer = DeviceInfo { driver: format!("{}.1", info.driver), ..info.clone() };
        assert_eq!(cache_key(&info, &[b"source"]), cache_key(&info, &[b"source"]));
        assert_ne!(cache_key(&info, &[b"source"]), cache_key(&newer, &[b"source"]));
    }

    #[test]
    fn only_an_undamaged_entry_under_its_own_key_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache(Some(folder.path().into()));
        cache.put(&[1; 32], &"what", b"binary\n").unwrap();
        assert_eq!(cache.get(&[1; 32]), Some(("what".to_owned(), b"binary\n".to_vec())));

        let path = cache.path(&[1; 32]).unwrap();
        let whole = std::fs::read(&path).unwrap();
        std::fs::write(cache.path(&[2; 32]).unwrap(), &whole).unwrap();
        assert_eq!(cache.get::<String>(&[2; 32]), None);
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&whole[..at], &flipped] {
                std::fs::write(&path, damaged).unwrap();
                assert_eq!(cache.get::<String>(&[1; 32]), None);
            }
        }
    }
}
