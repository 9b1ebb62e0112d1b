//! What the functions and userdata of `cl` are made with.

mod class;
mod collector;
mod env;
mod event_pacer;
mod object;

pub use class::{Class, register};
pub use env::{Env, Progress, Services};
pub use object::{Held, Object, Of, This, labelled, unwrap, wrap, wrap_labelled};
