//! The preview's server, and what a new user meets first. The page itself is tested in `tests/browser`.

mod annotations;
pub mod client;
mod docs;
mod guards;
mod parts;
mod project;
mod steering;
