//! `--keep minimal`: what makes each class a class, and the candidates that follow from no others.

use index_vec::IndexVec;
use itertools::Itertools;

use crate::error::Result;
use crate::list::Invariant;
use crate::logic::{Effort, Meaning};
use crate::naming::by_preference;
use crate::round::Tables;
use crate::schema::SignalId;
use crate::space::{Candidate, ClassId, Covers, Meanings, Reducer, Space, Vocabulary};

/// Each class's signals, best name first.
type RankedNames = IndexVec<ClassId, Vec<SignalId>>;

/// The invariants, by template and then by signals. `held` are all the candidates that hold.
pub fn minimal(
    space: &Space,
    tables: &dyn Tables,
    vocabulary: &Vocabulary,
    held: Vec<Candidate>,
) -> Result<Vec<Invariant>> {
    let catalog = &space.catalog;
    let meanings = Meanings::new(space, Some(vocabulary));
    let held = catalog.normalized(held);
    let covers = Covers::of_candidates(space, tables, held.iter())?;
    let mut reducer = Reducer::new(space, &meanings, &covers, Effort::Quick);
    let stated = held.into_iter().map(|candidate| reducer.state(candidate));
    let stated =
        stated.filter(|stated| covers.support(stated.cover) > 0 && !stated.is_tautology()).collect_vec();
    let needed = reducer.needed(&[], &stated);

    let names: RankedNames = space
        .classes
        .iter()
        .map(|(_, class)| by_preference(&space.schema, class.members.iter().copied()))
        .collect();
    let kept = stated.iter().zip(needed).filter(|(_, is_needed)| *is_needed);
    let mut lines = kept
        .map(|(stated, _)| (named(&stated.candidate, &names), covers.support(stated.cover)))
        .collect_vec();
    for (id, class) in space.classes.iter().filter(|(_, class)| class.is_mined && class.summary.known > 0) {
        let definitions = definitions(space, vocabulary, meanings.of(space.layout.column(id, 0)), &names, id);
        lines.extend(definitions.into_iter().map(|definition| (definition, class.summary.known)));
    }

    let lines = lines.into_iter().map(|(candidate, support)| (catalog.canonical(candidate), support));
    let lines = lines.sorted_by(|(a, _), (b, _)| catalog.order(a).cmp(&catalog.order(b))).dedup();
    Ok(lines.map(|(candidate, support)| Invariant::of(catalog, &space.schema, candidate, support)).collect())
}

/// A class that is bound twice gives its two best names.
fn named(candidate: &Candidate, names: &RankedNames) -> Candidate<SignalId> {
    let earlier_uses = |place: usize, class: ClassId| {
        candidate.variables[..place].iter().filter(|&&other| other == class).count()
    };
    candidate.map(|place, class| names[class][earlier_uses(place, class)])
}

/// That a class's signals are constant, or equal to each other and to those that its `meaning` names.
fn definitions(
    space: &Space,
    vocabulary: &Vocabulary,
    meaning: &Meaning,
    names: &RankedNames,
    id: ClassId,
) -> Vec<Candidate<SignalId>> {
    let own = &names[id];
    match *meaning {
        Meaning::Fixed(ref value) => {
            own.iter().filter_map(|&member| vocabulary.constant(member, value)).collect()
        }
        Meaning::Column { column, negated, .. } => {
            // The columns of the present come first, in the order of their classes.
            let root = ClassId::new(column as usize);
            let to_root = (root != id).then(|| ([names[root][0], own[0]], negated));
            let links = to_root.into_iter().chain(own[1..].iter().map(|&member| ([own[0], member], false)));
            links
                .filter_map(|(signals, negated)| {
                    vocabulary.relation(signals, space.classes[id].kind, negated)
                })
                .collect()
        }
    }
}
