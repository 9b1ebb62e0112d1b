//! The parsers, as the targets under `fuzz/` call them.
