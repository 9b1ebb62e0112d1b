//! Taking values out of a Lua state: as copies that another state can have, or as a fingerprint.

mod bytecode;
mod detach;
mod fingerprint;
pub mod graph;

pub use detach::DetachedFunction;
pub use fingerprint::{Digester, Fingerprint, Purpose, fingerprint, type_metatables};
