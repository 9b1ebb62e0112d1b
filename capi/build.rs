//! Names the shared library by the version of its ABI.

fn main() {
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        // Never unloaded: a driver may call back into it after the last host has gone.
        Ok("linux") => println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libclhost.so.1,-z,nodelete"),
        Ok("macos") => println!("cargo::rustc-cdylib-link-arg=-Wl,-install_name,@rpath/libclhost.1.dylib"),
        _ => {}
    }
}
