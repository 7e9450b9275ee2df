//! Numbered tasks on every thread, where each thread has costly state of its own.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::error::Result;

/// Starts tasks `0..count` in order, and gives their results in order. The first error ends the rest.
pub fn in_order<S, T: Send>(
    count: usize,
    state: impl Fn() -> S + Sync,
    task: impl Fn(&mut S, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let work = || -> Result<Vec<(usize, T)>> {
        let (mut own, mut done) = (None, Vec::new());
        loop {
            let index = next.fetch_add(1, Relaxed);
            if index >= count {
                return Ok(done);
            }
            let result =
                task(own.get_or_insert_with(&state), index).inspect_err(|_| next.store(count, Relaxed))?;
            done.push((index, result));
        }
    };
    let shares = if count > 1 { rayon::broadcast(|_| work()) } else { vec![work()] };
    let mut results: Vec<(usize, T)> =
        shares.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    results.sort_unstable_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// [`Vec::retain`], with every thread asking `is_kept`.
pub fn retain_in_parallel<T: Sync>(items: &mut Vec<T>, is_kept: impl Fn(&T) -> bool + Send + Sync) {
    let verdicts: Vec<bool> = items.par_iter().with_min_len(1024).map(is_kept).collect();
    let mut verdicts = verdicts.into_iter();
    items.retain(|_| verdicts.next() == Some(true));
    items.shrink_to_fit();
}
