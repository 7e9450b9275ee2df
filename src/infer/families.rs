//! Templates that state a family, such as `onehot0(bVar0, bVar1, bVar2)`.

use itertools::Itertools;

use crate::candidate::{Batch, Verdict};
use crate::engine::Engine;
use crate::error::Result;
use crate::progress::Progress;
use crate::search::{Finding, Space};
use crate::template::Lowered;

/// A family was tested where all its signals are known. Each member must hold where its own are.
pub fn retain_whole_families(
    space: Space<'_>,
    engine: &mut dyn Engine,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let mut is_broken = vec![false; findings.len()];
    for (dictionary, index) in
        space.catalog.dictionaries.iter().zip(0..).filter(|(dictionary, _)| !dictionary.members.is_empty())
    {
        let places = findings.iter().positions(|finding| finding.dictionary == index).collect_vec();
        let batch = |member: &Lowered| {
            let mut batch = Batch::new(member.program.clone());
            places.iter().for_each(|&place| {
                batch.push(space.view.bind(member, &findings[place].signals, &[]).candidate())
            });
            batch
        };
        let scan = engine.scan(
            &space.view.table,
            &dictionary.members.iter().map(batch).collect_vec(),
            &Progress::default(),
        )?;
        for (&place, verdict) in scan.verdicts.iter().flat_map(|verdicts| places.iter().zip(verdicts)) {
            is_broken[place] |= *verdict != Verdict::Holds;
        }
    }
    let mut is_broken = is_broken.into_iter();
    findings.retain(|_| is_broken.next() == Some(false));
    Ok(())
}
