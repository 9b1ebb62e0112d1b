//! Recorded outputs, and comparing new ones with them: what `clhost test` is made of.
//!
//! With `insta`, snapshot the text of [`outline`] and leave the numbers to a [`Case`] or to [`compare`],
//! which allow for the rounding in which devices differ:
//!
//! ```
//! use clhost::{Array, OutputData, snapshot};
//! let data = |last: f32| Array::new(&[1.0, last], &[2]).map(OutputData::Array);
//! assert!(snapshot::compare(&data(0.12349999)?, &data(0.12350001)?, None).is_ok());
//! let difference = snapshot::compare(&data(0.5)?, &data(0.75)?, None).unwrap_err();
//! insta::assert_snapshot!(difference, @"1 of 2 elements differs by more than 1e-5 + 1e-5 x expected; the worst is at 1: expected 0.5, got 0.75");
//! # Ok::<(), clhost::Error>(())
//! ```

mod case;
mod compare;
mod picture;
mod plain;
mod recipe;
mod recorded;

use std::{path::Path, sync::Arc};

pub use case::{Case, Failure};
pub use compare::{Difference, compare};
pub use recipe::Recipe;
pub(crate) use recipe::absolute;
/// For the binary's reports, and no part of the API.
#[doc(hidden)]
pub use recipe::relative;

use crate::{Output, OutputData, Result, formats};

/// For the binary's reports, and no part of the API. It makes the folder, and replaces the file whole or not at all.
#[doc(hidden)]
pub fn write_report(path: &Path, text: &str) -> Result<()> {
    formats::save_bytes(path, text.as_bytes())
        .map_err(|error| error.within(format_args!("cannot write {}", path.display())))
}

/// Each output's name, type and shape, a line each and for each member of a record. It is the same on every device.
pub fn outline(outputs: &[Arc<Output>]) -> String {
    let line = |output: &Arc<Output>| match output.layout() {
        Some((ty, shape)) => format!("{}: {shape} of {ty}\n", output.name),
        None if let OutputData::Record(members) = &output.data => {
            outline(&members.keys().filter_map(|path| output.member(path)).map(Arc::new).collect::<Vec<_>>())
        }
        None => format!("{}: plain data\n", output.name),
    };
    outputs.iter().map(line).collect()
}
