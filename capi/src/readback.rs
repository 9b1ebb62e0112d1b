//! Fetching parts of outputs, from a host that delivers them on request.

use std::ffi::c_char;

use host::{Excerpt, Readback, Selection, Statistics, Summary};

use crate::{
    error::{Result, attempt, clhost_error, guard},
    given,
    lent::{self, Arena},
    results::{clhost_output, lend_output},
    running::clhost_host,
};

/// What to fetch of one output. Only `size` and `name` are needed. Of plain data, all is fetched.
#[repr(C)]
pub struct clhost_selection {
    /// sizeof(clhost_selection).
    pub size: usize,
    /// The output's name.
    pub name: *const c_char,
    /// Where a block of it begins.
    pub origin: [usize; 3],
    /// The block's width, height and depth, less what lies outside the output. 0 is all the rest.
    pub extents: [usize; 3],
    /// Every nth element is taken along all axes, with the least n that leaves no side longer than this. 0 is no limit.
    /// Values are not averaged, so each stays exact.
    pub fit: [usize; 3],
    /// The readback waits until the output has this version or a later one. With 0 it takes the latest, and it is an
    /// error if there is none and no trial or action is left to publish it.
    pub least_version: u64,
    /// If not 0, statistics are fetched in place of the elements, which are divided in their order into up to this many
    /// runs of one length: 1 for a picture's range, or one for each column of a plot.
    pub statistics_runs: usize,
}

/// The values of one channel in one run of elements. 64-bit integers are rounded to doubles.
#[repr(C)]
pub struct clhost_summary {
    /// The least finite value, or infinity if there is none.
    pub low: f64,
    /// The greatest finite value, or minus infinity if there is none.
    pub high: f64,
    /// How many are NaN.
    pub nans: u64,
    /// How many are infinite.
    pub infinities: u64,
}

/// What some elements hold.
#[repr(C)]
pub struct clhost_statistics {
    /// How many elements each run has. The last may have fewer.
    pub run_length: usize,
    /// How many runs there are.
    pub run_count: usize,
    /// How many scalars an element has, in all its lanes and fields; or 0 if there are no runs.
    pub channel_count: usize,
    /// That of a channel in a run is at run * channel_count + channel.
    pub summaries: *const *const clhost_summary,
    /// The flat indices in the whole output, ascending, of the elements that hold a NaN or an infinity.
    pub non_finite: *const usize,
    /// How many are listed. Of more than 100, those are the first and any 99 others.
    pub non_finite_count: usize,
}

/// What a selection has fetched.
#[repr(C)]
pub struct clhost_excerpt {
    /// The output, whose array is the selected elements. With statistics, it is the whole and has no `data`.
    pub output: *const clhost_output,
    /// The width, height and depth of the whole output, or zeros for plain data.
    pub whole: [usize; 3],
    /// Where the first element is in the whole.
    pub origin: [usize; 3],
    /// How far apart the elements are in the whole, along every axis.
    pub step: usize,
    /// NULL unless the selection asked for them.
    pub statistics: *const clhost_statistics,
}

/// What a readback has fetched, all from one run, frame or action.
#[repr(C)]
pub struct clhost_excerpts {
    /// One for each selection, in their order. They are freed with the set.
    pub excerpts: *const *const clhost_excerpt,
    /// How many there are.
    pub excerpt_count: usize,
}

/// Parts of outputs that are being fetched.
pub struct clhost_readback(Readback);

/// # Safety
/// The crate's contract.
unsafe fn read_selection(selection: *const clhost_selection) -> Result<Selection> {
    // SAFETY: the caller's promise.
    let (given, name) = unsafe {
        let given = given::grown(selection, "a selection")?;
        let name = given::text(given.name, "a selection's name")?;
        (given, name)
    };
    let unlimited = |sides: [usize; 3]| sides.map(|side| if side == 0 { usize::MAX } else { side });
    let mut selection = Selection::new(name).part(given.origin, unlimited(given.extents)).fit(unlimited(given.fit));
    if given.least_version > 0 {
        selection = selection.after(given.least_version - 1);
    }
    Ok(if given.statistics_runs > 0 { selection.statistics(given.statistics_runs) } else { selection })
}

fn lend_statistics(
    arena: &mut Arena,
    Statistics { run_length, runs, non_finite, .. }: &Statistics,
) -> clhost_statistics {
    clhost_statistics {
        run_length: *run_length,
        run_count: runs.len(),
        channel_count: runs.first().map_or(0, Vec::len),
        summaries: arena.list(runs.iter().flatten(), |arena, &Summary { low, high, nans, infinities, .. }| {
            arena.keep(clhost_summary { low, high, nans, infinities })
        }),
        non_finite: arena.slice(non_finite.clone()),
        non_finite_count: non_finite.len(),
    }
}

fn lend_excerpt(arena: &mut Arena, excerpt: &Excerpt) -> *const clhost_excerpt {
    let output = lend_output(arena, excerpt.output.clone());
    let statistics = excerpt.statistics.as_ref().map(|statistics| lend_statistics(arena, statistics));
    let side = |axis: usize| excerpt.whole.map_or(0, |whole| whole.extents().get(axis).copied().unwrap_or(1));
    let lent = clhost_excerpt {
        output: arena.keep(output),
        whole: std::array::from_fn(side),
        origin: excerpt.origin,
        step: excerpt.step,
        statistics: statistics.map_or(std::ptr::null(), |statistics| arena.keep(statistics)),
    };
    arena.keep(lent)
}

/// Begins to fetch parts of outputs, from a host that has `outputs_on_request`. Neither you nor the script waits for
/// that. All come from the last run, frame or action that had finished when the script's thread took the request,
/// which may be ahead of commands that were sent before it. Any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_read_back(
    host: *mut clhost_host,
    selections: *const *const clhost_selection,
    count: usize,
    readback: *mut *mut clhost_readback,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let (slot, host) = (given::slot(readback, "the place for the readback")?, given::object(host, "the host")?);
        let selections = given::slice(selections, count, "selections")?.iter().map(|&one| read_selection(one));
        let begun = host.remote.read_back(selections.collect::<Result<Vec<_>>>()?);
        *slot = Box::into_raw(Box::new(clhost_readback(begun)));
        Ok(())
    })
}

/// Gives the excerpts, or NULL if they have not arrived within `seconds`. With 0 it never blocks. If the readback has
/// failed, that is this function's error. No array is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_readback_wait(
    readback: *const clhost_readback,
    seconds: f64,
    excerpts: *mut *mut clhost_excerpts,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let (slot, timeout) =
            (given::slot(excerpts, "the place for the excerpts")?, given::seconds(seconds, "a wait")?);
        if let Some(all) = given::object(readback, "the readback")?.0.wait(timeout).transpose()? {
            *slot = lent::give(|arena| clhost_excerpts {
                excerpts: arena.list(&all, lend_excerpt),
                excerpt_count: all.len(),
            });
        }
        Ok(())
    })
}

/// Frees a readback, and withdraws it if it has not been answered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_readback_free(readback: *mut clhost_readback) {
    // SAFETY: the crate's contract.
    let _ = attempt(|| Ok((!readback.is_null()).then(|| drop(unsafe { Box::from_raw(readback) }))));
}

/// Frees a set of excerpts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_excerpts_free(excerpts: *mut clhost_excerpts) {
    let _ = attempt(|| {
        // SAFETY: the crate's contract.
        unsafe { lent::free(excerpts) };
        Ok(())
    });
}
