//! Prints a crate's public API, an item a line, given rustdoc's JSON for it. `tools/check-api` runs it.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: list-public-api RUSTDOC.json")?;
    // Blanket impls, such as `impl<T> From<T> for T`, follow from the rest.
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    for line in api.items().map(ToString::to_string) {
        // That a type lacks an auto trait is no promise, and stable Rust cannot name the other two.
        if ![" !", "::Freeze for ", "::UnsafeUnpin for "]
            .iter()
            .any(|part| line.starts_with("impl") && line.contains(part))
        {
            // Where the private trait that seals a public one lives is no part of the API.
            let words = line.split(' ').map(|word| if word.ends_with("::Sealed") { "Sealed" } else { word });
            println!("{}", words.collect::<Vec<_>>().join(" "));
        }
    }
    Ok(())
}
