//! Lists the standard library's files, so that they are built into the crate, and lets the command load C modules.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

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

/// A Lua C module takes Lua's functions from the program that loads it, so the command has to export them.
/// On Windows a module names the DLL that it takes them from, and there is nothing to export.
fn export_lua(out: &Path) -> Result<(), Box<dyn std::error::Error>> {
    if env::var("CARGO_CFG_TARGET_VENDOR")? == "apple" {
        println!("cargo::rustc-link-arg-bins=-Wl,-export_dynamic");
    } else if env::var_os("CARGO_CFG_UNIX").is_some() {
        let list = out.join("lua-symbols.txt");
        fs::write(&list, "{ lua_*; luaL_*; luaopen_*; };\n")?;
        // Not with `-Wl,`, which would split the path at a comma.
        println!("cargo::rustc-link-arg-bins=-Xlinker");
        println!("cargo::rustc-link-arg-bins=--dynamic-list={}", list.display());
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
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("stdlib.rs"), format!("&[{}]", entries.join(",\n")))?;
    export_lua(&out)
}
