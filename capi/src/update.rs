//! Several changes as one.

use std::{
    collections::BTreeMap,
    ffi::{c_char, c_void},
};

use host::{Input, Setting, Update};

use crate::{
    error::{Result, blame_caller, clhost_error, guard, misuse},
    given,
    input::Loan,
    running::clhost_host,
    value::{self, clhost_array, clhost_value},
};

/// A change's kind: set a param to `value`.
pub const CLHOST_CHANGE_PARAM: u32 = 1;
/// Set a param to what a person has typed, in `text`.
pub const CLHOST_CHANGE_PARAM_TEXT: u32 = 2;
/// Let a param follow the script's default again.
pub const CLHOST_CHANGE_UNSET_PARAM: u32 = 3;
/// Supply `array` as an input, as clhost_set_input does.
pub const CLHOST_CHANGE_INPUT: u32 = 4;
/// Supply the file whose path is in `text` as an input.
pub const CLHOST_CHANGE_INPUT_FILE: u32 = 5;
/// Give a file in memory the `bytes` at `data`, or with NULL leave it to the disk again.
pub const CLHOST_CHANGE_FILE: u32 = 6;
/// Supply `array`, or else the plain `value`, as the member that `text` names of an input that is a record.
/// The members that one update gives for a name are all that the record has.
pub const CLHOST_CHANGE_INPUT_MEMBER: u32 = 7;
/// Take an input back, so that the script has its own default again.
pub const CLHOST_CHANGE_UNSET_INPUT: u32 = 8;

/// One change of an update. Its kind says which members matter.
#[repr(C)]
pub struct clhost_change {
    /// sizeof(clhost_change).
    pub size: usize,
    /// A CLHOST_CHANGE_ constant.
    pub kind: u32,
    /// Of the param, input or file.
    pub name: *const c_char,
    /// A param's value, or a member's.
    pub value: *const clhost_value,
    /// A param as it was typed, an input's path, or a member's.
    pub text: *const c_char,
    /// An input's elements.
    pub array: *const clhost_array,
    /// A file's contents,
    pub data: *const c_void,
    /// and their size.
    pub bytes: usize,
}

/// The members so far of each input that is a record.
type Records = BTreeMap<String, BTreeMap<String, Input>>;

/// # Safety
/// The crate's contract, for the change and all that it leads to.
unsafe fn add(update: Update, records: &mut Records, change: *const clhost_change) -> Result<Update> {
    // SAFETY: the caller's promise.
    unsafe {
        let clhost_change { kind, name, value, text, array, data, bytes, .. } = given::grown(change, "a change")?;
        let (name, text) = (|| given::text(name, "a change's name"), || given::text(text, "a change's text"));
        Ok(match kind {
            CLHOST_CHANGE_PARAM => update.param(name()?, Setting::Value(value::take(value)?)),
            CLHOST_CHANGE_PARAM_TEXT => update.param(name()?, Setting::Typed(text()?.into())),
            CLHOST_CHANGE_UNSET_PARAM => update.unset_param(name()?),
            CLHOST_CHANGE_INPUT => {
                // The array is taken first, so that it is released even if the name is refused.
                let input = Loan::new(array)?.into_input()?;
                update.input(name()?, input)
            }
            CLHOST_CHANGE_INPUT_MEMBER => {
                let member =
                    if array.is_null() { Input::Value(value::take(value)?) } else { Loan::new(array)?.into_input()? };
                records.entry(name()?.into()).or_default().insert(text()?.into(), member);
                update
            }
            CLHOST_CHANGE_UNSET_INPUT => update.unset_input(name()?),
            CLHOST_CHANGE_INPUT_FILE => update.input(name()?, Input::File(text()?.into())),
            CLHOST_CHANGE_FILE => match given::slice(data.cast::<u8>(), bytes, "data")? {
                _ if data.is_null() => update.unset_file(name()?),
                contents => update.file(name()?, contents),
            },
            _ => return Err(misuse(format!("{kind} is not the kind of any change"))),
        })
    }
}

/// Makes changes that the script sees all together; or if one is refused, makes none, and releases all their arrays.
/// Params are checked as by clhost_set_param, unless files come with them. A `release` that is called from within this
/// function may use only the functions marked "any time".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_update(
    host: *mut clhost_host,
    changes: *const *const clhost_change,
    count: usize,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let (mut update, mut records) = (Ok(Update::new()), Records::new());
        for &change in given::slice(changes, count, "changes")? {
            match update {
                Ok(so_far) => update = add(so_far, &mut records, change),
                // The changes after a refused one are still read, so that their arrays are released.
                Err(_) => _ = add(Update::new(), &mut records, change),
            }
        }
        let update =
            records.into_iter().fold(update?, |update, (name, members)| update.input(name, Input::Record(members)));
        given::object(host, "the host")?.with(|host| host.update(update))?.map_err(blame_caller)
    })
}
