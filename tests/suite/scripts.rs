//! The shipped pipelines.
