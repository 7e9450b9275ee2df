//! `--no-inference`: every candidate goes to the engine, a batch at a time.

use itertools::Itertools;

use super::{Limits, Tally, fit};
use crate::engine::Engine;
use crate::error::Result;
use crate::progress::Progress;
use crate::search::{Dictionary, Finding, Space};

const BATCH: usize = 1 << 19;

pub fn exhaustive(
    space: Space<'_>,
    engine: &mut dyn Engine,
    limits: &Limits,
    progress: &Progress,
) -> Result<(Vec<Finding>, Tally)> {
    let Space { catalog, view, .. } = space;
    let size = |dictionary: &Dictionary| {
        space.domains(dictionary).iter().map(|domain| domain.len() as f64).product::<f64>()
            / (dictionary.symmetries.len() + 1) as f64
    };
    limits.check(catalog, catalog.dictionaries.iter().map(size))?;
    progress.begin("scanning", Some(catalog.candidates(&view.recording.signals)));

    let candidates = catalog.dictionaries.iter().zip(0..).flat_map(|(dictionary, index)| {
        let order = (0..dictionary.typed.kinds.len()).collect_vec();
        let bindings = space.domains(dictionary).into_iter().multi_cartesian_product();
        let distinct =
            bindings.filter(move |signals| space.admits(signals) && dictionary.comes_first(signals, &order));
        distinct.map(move |signals| Finding {
            dictionary: index,
            signals: signals[..].into(),
            constants: Box::default(),
        })
    });
    let (mut held, mut tally) = (Vec::new(), Tally::default());
    for batch in &candidates.chunks(BATCH) {
        let (unfitted, mut batch): (Vec<_>, Vec<_>) =
            batch.partition(|finding| space.dictionary(finding).typed.fit.is_some());
        progress.advance((unfitted.len() + batch.len()) as u64);
        let fitted = fit::fit_all(space, &unfitted)?;
        // Finding that no constant fits takes a pass over the trace too.
        tally.add(unfitted.len() - fitted.len(), 0);
        batch.extend(fitted);
        held.extend(super::scan_all(space, engine, batch, &mut tally, &Progress::default())?);
    }
    Ok((held, tally))
}
