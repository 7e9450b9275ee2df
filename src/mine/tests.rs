//! Whole runs on random traces, against brute force.

use std::collections::BTreeSet;

use fastrand::Rng;
use itertools::Itertools;

use super::*;
use crate::invariant::Invariant;
use crate::job::{Processor, Resources};
use crate::progress::Progress;
use crate::spelling::Speller;
use crate::template::{Lowered, Parameter};
use crate::testing;
use crate::value::{Kind, Value};

type Row = Vec<Option<Value>>;
/// A template's name, signals, formula and support.
type Line = (String, Vec<u32>, String, u64);

struct Case {
    file: tempfile::NamedTempFile,
    templates: Vec<String>,
    sampling: Sampling,
    is_crowded: bool,
}

impl Case {
    fn new(rng: &mut Rng, len: usize, templates: Vec<String>) -> Self {
        let kinds = [[Kind::Boolean; 5].as_slice(), &[Kind::Integer; 5], &[Kind::Real; 2][..rng.usize(..=2)]]
            .concat();
        let columns = testing::columns(rng, &kinds, len);
        let cell = |(kind, column): &(Kind, crate::trace::Column), at| {
            column.value(at, *kind).map_or("x".into(), |value| value.to_string())
        };
        let rows = (0..len).map(|at| columns.iter().map(|column| cell(column, at)).join(",")).join("\n");
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            format!("{}\n{rows}\n", (0..kinds.len()).map(|index| format!("s{index}")).join(",")),
        )
        .unwrap();
        Self { file, templates, sampling: Sampling::default(), is_crowded: false }
    }

    fn run<T: Send>(
        &self,
        keep: Keep,
        no_inference: bool,
        resources: &Resources,
        inspect: impl FnOnce(&Section<'_>, Vec<Template>) -> T + Send,
    ) -> T {
        // A sample this small misses counterexamples, so that the scan and the prover must be right.
        let search = Search {
            templates: self.templates.clone(),
            no_inference,
            sample: Some(6),
            is_crowded: self.is_crowded,
            ..Search::default()
        };
        let run = Job::run(resources, Progress::default(), |job| {
            let mut miner = Miner::new(job, &search)?;
            let input = miner.read(&[self.file.path().into()], &self.sampling, [])?;
            let templates = miner.templates(&input, &input.recordings[0])?;
            Ok(inspect(&miner.mine(&input, keep)?.sections[0], templates))
        });
        run.unwrap()
    }

    fn lines(&self, keep: Keep, no_inference: bool, resources: &Resources) -> Vec<Line> {
        self.run(keep, no_inference, resources, |section, _| {
            let speller = Speller::full(section.recording);
            let line = |Invariant { statement, signals, support, .. }| {
                (
                    statement.template.clone(),
                    signals.to_vec(),
                    speller.formula(&statement.pattern, &signals),
                    support,
                )
            };
            listed(section).into_iter().map(line).collect()
        })
    }
}

fn listed(section: &Section<'_>) -> Vec<Invariant> {
    let mut all = Vec::new();
    let Ok(()) = section.invariants.each(|invariant| {
        all.push(invariant.clone());
        Ok::<_, std::convert::Infallible>(())
    });
    all
}

fn rows(recording: &Recording) -> Vec<Row> {
    let whole = 0..recording.table.instants();
    let columns = (0..recording.signals.len() as u32)
        .map(|signal| recording.table.stretches(signal, std::slice::from_ref(&whole)).unwrap())
        .collect_vec();
    (0..whole.end as usize)
        .map(|at| {
            columns.iter().zip(&recording.table.kinds).map(|(column, &kind)| column.value(at, kind)).collect()
        })
        .collect()
}

/// The instants at which it is tested, or `None` if it fails at one.
fn support(recording: &Recording, rows: &[Row], formula: &Lowered, signals: &[u32]) -> Option<u64> {
    let width = |parameter: &Parameter| match *parameter {
        Parameter::Width { variable } => Value::int(recording.width(signals[variable] as usize)),
        Parameter::Mined(_) => unreachable!(),
    };
    let parameters = formula.parameters.iter().map(width).collect_vec();
    let operands = |at: usize| -> Option<Vec<Value>> {
        formula
            .operands
            .iter()
            .map(|operand| rows[at.checked_sub(operand.delay)?][signals[operand.variable] as usize].clone())
            .collect()
    };
    (0..rows.len())
        .filter_map(operands)
        .try_fold(0, |count, inputs| formula.program.holds(&inputs, &parameters).then_some(count + 1))
}

fn lower(recording: &Recording, invariant: &Invariant) -> Lowered {
    let pins =
        invariant.signals.iter().map(|&signal| (signal as usize, recording.signals[signal as usize].kind));
    Template::pinned(invariant.statement.expr.clone(), pins, template::DEFAULT_TOLERANCE).concrete().unwrap()
}

fn on(engine: Processor) -> Resources {
    Resources { engine, ..Resources::default() }
}

fn random_templates(rng: &mut Rng, count: usize, with_time: bool) -> Vec<String> {
    (0..count).map(|index| format!("t{index}: {}", testing::template(rng, with_time).name)).collect()
}

#[test]
fn all_is_exactly_what_brute_force_finds() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let (templates, len) = (random_templates(&mut rng, 8, true), rng.usize(1..140));
        Case::new(&mut rng, len, templates).run(
            Keep::All,
            false,
            &on(Processor::Cpu),
            |section, templates| {
                let (recording, rows) = (section.recording, rows(section.recording));
                let catalog = Catalog::new(templates, &recording.signals);
                let mut expected = BTreeSet::new();
                for dictionary in &catalog.dictionaries {
                    let of_kind = |kind: &Kind| {
                        recording
                            .table
                            .kinds
                            .iter()
                            .positions(|each| each == kind)
                            .map(|at| at as u32)
                            .collect_vec()
                    };
                    for signals in dictionary
                        .typed
                        .kinds
                        .iter()
                        .map(of_kind)
                        .multi_cartesian_product()
                        .filter(|signals| signals.iter().all_unique())
                    {
                        let support = support(recording, &rows, &dictionary.typed.formula, &signals)
                            .filter(|&support| support > 0);
                        if let Some(support) = support
                            .filter(|_| dictionary.comes_first(&signals, &(0..signals.len()).collect_vec()))
                        {
                            expected.insert((
                                catalog.templates[dictionary.template].name.clone(),
                                signals,
                                support,
                            ));
                        }
                    }
                }
                let found = listed(section)
                    .into_iter()
                    .map(|found| (found.statement.template.clone(), found.signals.to_vec(), found.support));
                assert_eq!(found.collect_vec(), expected.into_iter().collect_vec(), "seed {seed}");
            },
        );
    }
}

#[test]
fn whatever_the_packs_report_is_true() {
    for seed in 0..25 {
        let mut rng = Rng::with_seed(seed);
        let len = rng.usize(1..100);
        Case::new(&mut rng, len, ["paper", "hardware", "software"].map(String::from).into()).run(
            Keep::All,
            false,
            &on(Processor::Cpu),
            |section, _| {
                let rows = rows(section.recording);
                for invariant in listed(section) {
                    let found = support(
                        section.recording,
                        &rows,
                        &lower(section.recording, &invariant),
                        &invariant.signals,
                    );
                    assert_eq!(
                        found,
                        Some(invariant.support),
                        "seed {seed}: {} on {:?}",
                        invariant.statement.template,
                        invariant.signals
                    );
                }
            },
        );
    }
}

#[test]
fn inference_threads_and_memory_change_nothing() {
    let small = Resources { threads: Some(1), memory: Some(2048), ..on(Processor::Cpu) };
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let mut templates = random_templates(&mut rng, 4, true);
        templates.extend(
            ["paper", "hardware", "software"].map(String::from).into_iter().filter(|_| rng.u8(..3) > 0),
        );
        let len = testing::length(&mut rng);
        let mut case = Case::new(&mut rng, len.max(64), templates);
        case.is_crowded = seed % 3 > 0;
        case.sampling.when = (seed % 4 == 1).then(|| "s0 == 0 || s1 == 1 || past(s2) == s2".into());
        for keep in [Keep::All, Keep::Minimal, Keep::Likely] {
            let expected = case.lines(keep, true, &on(Processor::Cpu));
            assert_eq!(case.lines(keep, false, &on(Processor::Cpu)), expected, "seed {seed}, {keep:?}");
            assert_eq!(case.lines(keep, false, &small), expected, "seed {seed}, {keep:?}, spilled");
        }
    }
}

#[test]
fn the_gpu_reports_the_same() {
    for seed in 0..4 {
        let mut rng = Rng::with_seed(seed);
        let mut templates = random_templates(&mut rng, 3, true);
        templates.push(["paper", "software"][seed as usize % 2].into());
        let len = testing::length(&mut rng);
        let case = Case::new(&mut rng, len, templates);
        let expected = case.lines(Keep::All, false, &on(Processor::Cpu));
        assert_eq!(case.lines(Keep::All, seed < 2, &on(Processor::Gpu)), expected, "seed {seed}");
    }
}

/// Rows near the trace's own: where one breaks any invariant, it must break a minimal one.
#[test]
fn minimal_loses_nothing() {
    let mut broken = 0;
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let mut templates = random_templates(&mut rng, 3, false);
        templates.extend(
            [
                "paper",
                "software",
                "bVar0 -> bVar1",
                "bVar0 -> nVar0 == const0",
                "bVar0 -> nVar0 == nVar1 + nVar2",
            ]
            .map(String::from)
            .into_iter()
            .filter(|_| rng.u8(..3) > 0),
        );
        let len = rng.usize(2..30);
        let case = Case::new(&mut rng, len, templates);
        let all = case.run(Keep::All, false, &on(Processor::Cpu), |section, _| listed(section));
        let lines = case.lines(Keep::All, false, &on(Processor::Cpu));
        assert!(
            case.lines(Keep::Minimal, false, &on(Processor::Cpu)).iter().all(|line| lines.contains(line)),
            "seed {seed}"
        );
        case.run(Keep::Minimal, false, &on(Processor::Cpu), |section, _| {
            let (recording, rows) = (section.recording, rows(section.recording));
            let [all, minimal] = [all, listed(section)]
                .map(|list| list.into_iter().map(|each| (lower(recording, &each), each)).collect_vec());
            for _ in 0..40 {
                let any = |rng: &mut Rng, signal: usize| {
                    rng.choice(&rows).unwrap()[signal]
                        .clone()
                        .unwrap_or_else(|| Value::Bool(true).widen(recording.table.kinds[signal]))
                };
                let mut row = rng.choice(&rows).unwrap().clone();
                (0..row.len()).for_each(|signal| {
                    row[signal] = row[signal].take().or_else(|| Some(any(&mut rng, signal)))
                });
                for signal in (0..rng.u8(1..3)).map(|_| rng.usize(..row.len())).collect_vec() {
                    row[signal] = Some(if rng.bool() {
                        any(&mut rng, signal)
                    } else {
                        testing::pool(&mut rng, recording.table.kinds[signal]).remove(0)
                    });
                }
                let row = [row];
                let first_broken = |list: &[(Lowered, Invariant)]| {
                    list.iter().position(|(formula, each)| {
                        support(recording, &row, formula, &each.signals).is_none()
                    })
                };
                if let Some(lost) = first_broken(&all) {
                    assert!(first_broken(&minimal).is_some(), "seed {seed}: {:?} on {row:?}", all[lost].1);
                    broken += 1;
                }
            }
        });
    }
    assert!(broken > 500, "{broken}");
}
