//! Files as people save them.

mod limits;
pub mod peers;
mod saving;
mod settings;
mod sources;
mod tables;

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
}
