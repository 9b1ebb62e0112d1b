//! Lists the standard library's files, so that they are built into the crate.

use std::{env, fs, io, path::Path};

fn list(root: &Path, folder: &str, entries: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(root.join(folder))? {
        let (path, name) = entry.map(|entry| (entry.path(), format!("{folder}/{}", entry.file_name().display())))?;
        if path.is_dir() {
            list(root, &name, entries)?;
        } else {
            // Not by its full path, which would outlive a checkout that has moved.
            entries.push(format!(
                r#"({name:?}, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/stdlib/", {name:?})))"#
            ));
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=stdlib");
    let (root, mut entries) = (Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("stdlib"), Vec::new());
    for folder in ["cl", "clhost"].into_iter().filter(|folder| root.join(folder).is_dir()) {
        list(&root, folder, &mut entries)?;
    }
    entries.sort();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("stdlib.rs"), format!("&[{}]", entries.join(",\n")))?)
}
