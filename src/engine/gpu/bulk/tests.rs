//! These kernels against the CPU's code, and that against the plain meaning of each answer.

use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;

use super::planted::{PlantedSifting, PlantedSteps};
use super::*;
use crate::binding::OwnedBinding;
use crate::engine::bulk::{
    Question, Set, SetId, Shortlist, Step, Variation, Weights, WorksheetBuilder, keys,
};
use crate::gpu::{Limits, Options, Sabotage};
use crate::trace::{Column, ColumnId};
use crate::value::{Kind, Value};
use crate::wgsl::{Bounds, Lanes, SieveInputs};
use crate::{bits, testing};

fn gpu(options: Options) -> Gpu {
    Gpu::open_with(None, Options { small_work: true, ..options }).unwrap()
}

fn both_ways() -> [Gpu; 2] {
    let lesser = Options { no_subgroups: true, limits: Some(Limits::default()), ..Options::default() };
    [Options::default(), lesser].map(gpu)
}

struct Case {
    len: usize,
    kinds: Vec<Kind>,
    columns: Vec<Arc<Column>>,
    starts_anew: Vec<bool>,
    worksheet: Worksheet,
}

impl Case {
    fn new(seed: u64, len: usize, formulas: usize) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let table = testing::table(rng, len);
        let whole = 0..len as u64;
        let all = (0..table.kinds.len() as ColumnId).collect_vec();
        let column =
            |&column: &ColumnId| Arc::new(table.stretches(column, std::slice::from_ref(&whole)).unwrap());

        let mut builder = WorksheetBuilder::default();
        let mut sets = Vec::new();
        for &column in &all {
            sets.extend([Set::Known(column), Set::Changes(column)].map(|set| builder.set(set)));
            if table.kinds[column as usize] == Kind::Boolean {
                let level = builder.set(Set::Level(column, rng.bool()));
                sets.extend([level, builder.set(Set::Flips(level, column))]);
            }
        }
        for batch in testing::batches(rng, &table, formulas) {
            for binding in batch.iter().take(8) {
                let owned =
                    OwnedBinding { columns: binding.columns.into(), parameters: binding.parameters.into() };
                let failures = builder.failures(batch.program(), owned);
                builder.fresh(&[failures], &[]);
                sets.extend([failures, builder.set(Set::Flips(failures, binding.columns[0]))]);
            }
        }
        for _ in 0..40 {
            let [among, news, marks] = [(); 3].map(|()| {
                let count = rng.usize(..4);
                rng.choose_multiple(sets.iter().copied(), count)
            });
            builder.fresh(&among, &news);
            builder.occasions(&among, &news, &marks);
            builder.variation(&among, *rng.choice(&all).unwrap(), rng.u32(1..6));
            builder.meetings(&among, &news);
            builder.variations(&marks, &all[..3], 3);
        }
        Self {
            len,
            columns: all.iter().map(column).collect(),
            starts_anew: all.iter().map(|_| rng.bool()).collect(),
            kinds: table.kinds.clone(),
            worksheet: builder.finish(),
        }
    }

    fn answers(&self, bulk: &dyn Bulk) -> Vec<u32> {
        bulk.count(self.stretch(), std::slice::from_ref(&self.worksheet)).unwrap().remove(0)
    }

    fn stretch(&self) -> Stretch<'_> {
        Stretch { len: self.len, kinds: &self.kinds, columns: &self.columns, starts_anew: &self.starts_anew }
    }

    fn value(&self, column: ColumnId, at: usize) -> Option<Value> {
        self.columns[column as usize].value(at, self.kinds[column as usize])
    }

    fn has(&self, id: SetId, at: usize) -> bool {
        let stored = |column, at| self.value(column, at).unwrap_or(Value::Bool(false));
        match self.worksheet.sets[id] {
            Set::Known(column) => self.value(column, at).is_some(),
            Set::Level(column, level) => self.value(column, at) == Some(Value::Bool(level)),
            Set::Changes(column) | Set::Flips(_, column) if at == 0 => self.starts_anew[column as usize],
            Set::Changes(column) => stored(column, at).compare(&stored(column, at - 1)).is_ne(),
            Set::Flips(of, _) => self.has(of, at) != self.has(of, at - 1),
            Set::Failures => {
                let (batch, sets) =
                    self.worksheet.formulas.iter().find(|(_, sets)| sets.contains(&id)).unwrap();
                let binding = batch.get(sets.iter().position(|&set| set == id).unwrap());
                let row: Option<Vec<_>> =
                    binding.columns.iter().map(|&column| self.value(column, at)).collect();
                row.is_some_and(|row| !batch.program().holds(&row, binding.parameters))
            }
        }
    }

    /// One instant at a time. Of a variation it gives only the runs.
    fn meaning(&self, question: Question, [among, news, marks]: [&[SetId]; 3]) -> Vec<u32> {
        let instants = (0..self.len).filter(|&at| among.iter().all(|&set| self.has(set, at))).collect_vec();
        if let (Question::Variation { most_runs }, Some(&changes)) = (question, news.first()) {
            let Set::Changes(column) = self.worksheet.sets[changes] else { panic!() };
            let runs = instants.iter().filter_map(|&at| self.value(column, at)).dedup().count();
            return vec![most_runs.min(runs as u32)];
        }
        let is_hit = |&(place, &at): &(usize, &usize)| {
            let since = if question == Question::Fresh {
                at
            } else {
                instants[..place].last().map_or(0, |at| at + 1)
            };
            (since..=at).any(|at| news.iter().any(|&set| self.has(set, at)))
        };
        let hits = instants.iter().enumerate().filter(is_hit).map(|(_, &at)| at).collect_vec();
        let marked = marks.iter().map(|&mark| hits.iter().filter(|&&at| self.has(mark, at)).count());
        [instants.len(), hits.len()].into_iter().chain(marked).map(|count| count as u32).collect()
    }
}

#[test]
fn the_cpu_counts_what_each_query_means() {
    for (seed, len) in [1, 63, 64, 129, 600].into_iter().enumerate() {
        let case = Case::new(seed as u64, len, 3);
        let answers = case.answers(&Cpu);
        let mut rest = &answers[..];
        for query in &case.worksheet.queries {
            let [among, news, marks] =
                [&query.among, &query.news, &query.marks].map(|it| case.worksheet.operands(it));
            let cells = match query.is_table {
                true => among.chunks(1).cartesian_product(news.chunks(1)).collect(),
                false => vec![(among, news)],
            };
            for (among, news) in cells {
                let expected = case.meaning(query.question, [among, news, marks]);
                assert_eq!(rest[..expected.len()], expected, "{query:?} on {len} instants");
                rest = &rest[query.words_of_a_cell()..];
            }
        }
        assert!(rest.is_empty());
    }
}

#[test]
fn variations_join_as_their_values_would() {
    let of = |values: &[u32]| {
        let mut variation = Variation::default();
        values.iter().for_each(|&value| variation.extend(Variation { runs: 1, first: value, latest: value }));
        variation
    };
    let values = [3, 3, 0, 0, 3, 1, 1];
    for cut in 0..=values.len() {
        let mut joined = of(&values[..cut]);
        joined.extend(of(&values[cut..]));
        assert_eq!((joined, joined.changes()), (of(&values), 3));
    }
}

#[test]
fn kernels_count_as_the_cpu_does() {
    let gpu = gpu(Options::default());
    let bulk = GpuBulk::new(gpu.clone());
    for (seed, len) in [1, 127, 4096].into_iter().enumerate() {
        let case = Case::new(seed as u64, len, 5);
        gpu.take_counts();
        assert_eq!(case.answers(&bulk), case.answers(&Cpu), "{len} instants");
        assert!(gpu.take_counts().submissions > 0);
    }
}

#[test]
fn work_that_the_device_has_no_room_for_gets_the_same_answers() {
    let bulk =
        GpuBulk::new(gpu(Options { sabotage: Some(Sabotage::OutOfMemory(1 << 12)), ..Options::default() }));
    let case = Case::new(1, 4096, 0);
    assert_eq!(case.answers(&bulk), case.answers(&Cpu));
}

/// Conditions that are rare, common and in between, in rows of the greatest length.
fn conditions(rng: &mut Rng) -> Rows {
    const WORDS: usize = 128;
    let word = |at: usize| match at % 3 {
        0 => rng.u64(..) & rng.u64(..) & rng.u64(..) & rng.u64(..),
        1 => rng.u64(..),
        _ => rng.u64(..) | rng.u64(..) | rng.u64(..) | rng.u64(..),
    };
    let bits = (0..301).flat_map(|_| 0..WORDS).map(word).collect_vec();
    Rows { words: WORDS, always_known: bits[..WORDS].to_vec(), bits: bits[WORDS..].to_vec() }
}

fn random_step<'a>(rng: &mut Rng, allowed: &'a [u64]) -> Step<'a> {
    let sampled = [(); 2].map(|()| [1, 3, 20, 127][rng.usize(..4)]);
    let [wanted, fails] = sampled.map(|count| rng.choose_multiple(0..300, count));
    let totals = sampled.map(|count| if count == 127 { rng.u64(127..=65_536) } else { count as u64 });
    Step { wanted, fails, allowed, weights: (rng.u8(..4) > 0).then(|| Weights::new(sampled, totals)) }
}

#[test]
fn the_cpu_shortlists_the_highest_keys() {
    let rng = &mut Rng::with_seed(1);
    let rows = conditions(rng);
    for number in 0..30 {
        let step = random_step(rng, rows.row(number));
        let mut flawless = Vec::new();
        let mut promising = Vec::new();
        for id in bits::ones(step.allowed.iter().copied()) {
            let [wanted, fails] = [&step.wanted, &step.fails]
                .map(|instants| instants.iter().filter(|&&at| bits::get(rows.row(at), id)).count() as u32);
            if fails == 0 && wanted > 0 {
                flawless.push(keys::flawless(id as u32, wanted, bits::get(&rows.always_known, id)));
            }
            promising.extend(
                step.weights.map(|weights| keys::Gain::new(&step, weights).key(id as u32, wanted, fails)),
            );
        }
        let best = |keys: Vec<u32>, count| {
            keys.into_iter().filter(|&key| key > 0).k_largest(count).map(keys::condition)
        };
        let expected = Shortlist {
            flawless: best(flawless, Shortlist::FLAWLESS).collect(),
            promising: best(promising, Shortlist::PROMISING).collect(),
        };
        assert_eq!(rows.shortlists(&[step]), [expected]);
    }
}

#[test]
fn searches_on_many_threads_get_their_own_shortlists() {
    const SEARCHES: u64 = 200;
    let rows = conditions(&mut Rng::with_seed(2));
    let search = |ranker: &dyn Ranker, seed: u64| {
        let rng = &mut Rng::with_seed(seed);
        ranker.shortlists(&(0..seed % 4).map(|_| random_step(rng, rows.row(seed as u32))).collect_vec())
    };
    let expected = (0..SEARCHES).map(|seed| search(&rows, seed)).collect_vec();
    for gpu in both_ways() {
        let mut found = Vec::new();
        let mut work = |ranker: &dyn Ranker| {
            found = (0..SEARCHES as usize)
                .into_par_iter()
                .with_max_len(1)
                .map(|seed| search(ranker, seed as u64))
                .collect();
        };
        GpuBulk::new(gpu.clone()).with_ranker(&rows, &mut work).unwrap();
        assert!(found == expected);
        assert!(gpu.take_counts().submissions > 1);
    }
}

/// Each holds its conditions while it waits, so their number must be that of the job's threads.
#[test]
fn a_thread_that_waits_for_its_searches_starts_no_others() {
    let planted = PlantedSteps::new();
    let bulk = GpuBulk::new(gpu(Options::default()));
    let under_way = std::sync::Mutex::new(());
    let search = |_| {
        let _held = under_way.try_lock().expect("another search is under way");
        bulk.with_ranker(&planted.rows, &mut |ranker| drop(ranker.shortlists(&planted.steps()))).unwrap();
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    pool.install(|| (0..8).into_par_iter().with_max_len(1).for_each(search));
}

#[test]
fn a_sifting_with_too_many_survivors_is_handed_back() {
    let program = crate::template::Program::parse("nVar0 <= nVar1", &[Kind::Integer; 2]).unwrap();
    let inputs = SieveInputs { variables: vec![Some(0), Some(1)], widths: Vec::new() };
    let planted = PlantedSifting::new(&program, Lanes::Narrow(Bounds { bits: 32, signed: false }), &inputs);
    let survivors = PlantedSifting::survivors(&planted.sifting()).len();
    let bulk = GpuBulk::new(gpu(Options::default()));
    let sift = |most_survivors| bulk.sift(&Sifting { most_survivors, ..planted.sifting() }).unwrap();
    assert_eq!(sift(survivors).map(|choices| choices.len()), Some(2 * survivors));
    assert_eq!(sift(survivors - 1), None);
}

#[test]
fn the_planted_steps_have_full_short_and_empty_lists() {
    let planted = PlantedSteps::new();
    let lengths = planted.rows.shortlists(&planted.steps()).iter().map(|it| it.flawless.len()).collect_vec();
    assert!(
        lengths[0] == Shortlist::FLAWLESS
            && (1..Shortlist::FLAWLESS).contains(&lengths[1])
            && lengths[3] == 0
    );
}

#[test]
fn planted_cases_pass_sound_kernels_and_stop_wrong_ones() {
    let wrong = gpu(Options { sabotage: Some(Sabotage::WrongKernel), ..Options::default() });
    for check in [sieve, counts, steps] {
        both_ways().iter().for_each(|gpu| check(gpu).unwrap());
        let error = check(&wrong).unwrap_err().to_string();
        assert!(error.contains("wrong answer on a planted case"), "{error}");
    }
}
