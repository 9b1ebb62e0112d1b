//! Every file that a script uses is read through [`Files`], so that a [`Watcher`] knows what to watch.

mod files;
mod paths;
mod stamps;
pub mod stdlib;
mod store;
mod watcher;

pub use files::{Files, Sources};
pub use paths::{as_on_disk, normalize};
pub use stamps::FileStamps;
pub use store::Store;
pub use watcher::Watcher;
