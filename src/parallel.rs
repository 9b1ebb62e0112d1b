//! Work on large arrays, shared among the processor's cores. Each thread ends with the call that made it, so none is
//! left in a tool that embeds the host.

use std::{
    mem::MaybeUninit,
    sync::{LazyLock, mpsc},
    thread,
};

use parking_lot::Mutex;

use crate::error::Result;

/// About how many bytes are worth handing to a thread.
pub const SHARE: usize = 1 << 20;
/// More threads than this copy no faster.
const MOST_COPIERS: usize = 8;
const PAGE: usize = 4096;

pub fn cores() -> usize {
    // Asking reads several of the system's files.
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Calls `work` for each item, on up to `threads` threads, of which the caller's is one.
pub fn each<I: Send>(threads: usize, items: impl ExactSizeIterator<Item = I> + Send, work: impl Fn(I) + Sync) {
    let (threads, waiting) = (threads.min(items.len()), Mutex::new(items));
    let next = || waiting.lock().next();
    let drain = || {
        while let Some(item) = next() {
            work(item);
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // If the system has no thread to give, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
}

/// Gives `take` what `make` makes of each item, in their order. No more than two results for each core exist at once.
pub fn in_order<I: Send, T: Send>(
    items: impl ExactSizeIterator<Item = I>,
    make: impl Fn(I) -> T + Sync,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let count = items.len();
    let threads = if count > 1 { cores().min(count) } else { 1 };
    if threads == 1 {
        return items.map(make).try_for_each(take);
    }
    let mut shares: Vec<Vec<I>> = (0..threads).map(|_| Vec::new()).collect();
    for (index, item) in items.enumerate() {
        shares[index % threads].push(item);
    }
    thread::scope(|scope| {
        let start = |share: Vec<I>| {
            let ((sender, results), make) = (mpsc::sync_channel(1), &make);
            scope.spawn(move || share.into_iter().try_for_each(|item| sender.send(make(item)).ok()));
            results
        };
        let results: Vec<_> = shares.into_iter().map(start).collect();
        // A thread stops early only by a panic, which the scope passes on.
        results.iter().cycle().take(count).map_while(|results| results.recv().ok()).try_for_each(&mut take)
    })
}

/// One thread cannot keep up with the bus to a GPU.
pub fn copy(from: &[u8], to: &mut [u8]) {
    let threads = cores().min(MOST_COPIERS);
    let share = from.len().div_ceil(threads).max(SHARE);
    each(threads, from.chunks(share).zip(to.chunks_mut(share)), |(from, to)| to.copy_from_slice(from));
}

/// Has the system supply new memory's pages now, on several cores. On one, that takes longer than filling them.
pub fn claim_pages(memory: &mut [MaybeUninit<u8>]) {
    each(cores().min(MOST_COPIERS), memory.chunks_mut(4 * SHARE), |share| {
        for byte in share.iter_mut().step_by(PAGE) {
            byte.write(0);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn results_come_in_order_and_an_error_stops_the_work() {
        let (made, mut taken) = (Mutex::new(0), Vec::new());
        let make = |item: usize| {
            *made.lock() += 1;
            item * item
        };
        let take = |square| if *taken.push_mut(square) == 49 { Err(Error::new("full")) } else { Ok(()) };
        assert_eq!(in_order(0..100_000, make, take).unwrap_err().message(), "full");
        assert_eq!(taken, [0, 1, 4, 9, 16, 25, 36, 49]);
        assert!(*made.lock() <= 8 + 2 * cores());
    }
}
