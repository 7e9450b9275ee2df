//! Whole runs on random traces, against brute force.

use std::collections::BTreeSet;
use std::path::PathBuf;

use fastrand::Rng;
use itertools::Itertools;

use super::*;
use crate::explain::{Explanation, Standing, explain};
use crate::job::{Processor, Resources};
use crate::list::ListFile;
use crate::progress::Progress;
use crate::schema::{Formula, Schema, SignalId, Source, Speller};
use crate::template::DEFAULT_TOLERANCE;
use crate::testing;
use crate::value::{Kind, Value};

type Row = Vec<Option<Value>>;
/// A template's name, signals, formula, support and evidence.
type Line = (String, Vec<SignalId>, String, Option<u64>, Option<f64>);

const PACKS: [&str; 3] = ["paper", "hardware", "software"];

struct Case {
    folder: tempfile::TempDir,
    paths: Vec<PathBuf>,
    templates: Vec<String>,
    sampling: Sampling,
}

/// What a run found, and what it was run on.
struct Outcome {
    schema: Arc<Schema>,
    /// For each trace.
    rows: Vec<Vec<Row>>,
    templates: Vec<Template>,
    invariants: Vec<Invariant>,
}

impl Case {
    /// One table of `len` random rows, cut into up to three traces.
    fn new(rng: &mut Rng, len: usize, templates: Vec<String>) -> Self {
        let kinds = [[Kind::Boolean; 5].as_slice(), &[Kind::Integer; 5], &[Kind::Real; 2][..rng.usize(..=2)]]
            .concat();
        let columns = testing::columns(rng, &kinds, len);
        let cell = |(kind, column): &(Kind, crate::trace::Column), at| {
            column.value(at, *kind).map_or("x".into(), |value| value.to_string())
        };
        let rows = (0..len).map(|at| columns.iter().map(|column| cell(column, at)).join(",")).collect_vec();
        let header = (0..kinds.len()).map(|index| format!("s{index}")).join(",");
        let traces = rows
            .chunks(len.div_ceil(rng.usize(1..=3)))
            .map(|rows| format!("{header}\n{}\n", rows.join("\n")));
        Self::of_texts(traces, templates)
    }

    /// Runs of a small machine with random wiring, which has many rules with evidence.
    fn of_machine(rng: &mut Rng, traces: usize, len: usize) -> Self {
        let wiring = [(); 12].map(|()| rng.usize(..6));
        let mut run = |_| {
            let mut flags = [false; 6];
            let mut numbers = [0u8; 3];
            let mut text = "f0,f1,f2,f3,f4,f5,n0,n1,n2\n".to_owned();
            for _ in 0..len {
                let before = flags;
                let wire = |flags: &[bool; 6], index: usize, below: usize| flags[wiring[index] % below];
                flags[0] = rng.bool();
                flags[1] = rng.u8(..3) == 0;
                flags[2] = if wire(&before, 0, 6) && !wire(&before, 1, 6) { before[2] } else { rng.bool() };
                flags[3] = wire(&flags, 2, 3) && wire(&flags, 3, 3) != (wiring[4] < 3);
                flags[4] = wire(&flags, 5, 4) || wire(&before, 6, 6);
                flags[5] = wire(&flags, 7, 5) && rng.bool();
                numbers[0] = if wire(&before, 8, 6) { numbers[0] } else { rng.u8(..16) };
                numbers[1] = if wire(&flags, 9, 6) { 3 } else { rng.u8(..16) };
                numbers[2] = if wire(&flags, 10, 6) { numbers[0] + numbers[1] } else { numbers[0] };
                let cells = flags.iter().map(|&flag| u8::from(flag)).chain(numbers);
                let hidden =
                    if wiring[11] < 2 && flags[0] && flags[1] { wiring[11] * 6 + 1 } else { usize::MAX };
                text += &cells
                    .enumerate()
                    .map(|(at, cell)| if at == hidden { "x".into() } else { cell.to_string() })
                    .join(",");
                text.push('\n');
            }
            text
        };
        Self::of_texts((0..traces).map(&mut run), ["paper", "hardware"].map(String::from).into())
    }

    fn of_texts(texts: impl Iterator<Item = String>, templates: Vec<String>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let write = |(index, text)| {
            let path = folder.path().join(format!("{index}.csv"));
            std::fs::write(&path, text).unwrap();
            path
        };
        let paths = texts.enumerate().map(write).collect();
        Self { folder, paths, templates, sampling: Sampling::default() }
    }

    fn options(&self, no_inference: bool) -> MineOptions {
        // A sample this small misses counterexamples, so that the scan and the prover must be right.
        MineOptions {
            templates: self.templates.clone(),
            no_inference,
            sample: Some(6),
            ..MineOptions::default()
        }
    }

    fn run(&self, keep: Keep, no_inference: bool, resources: &Resources) -> Outcome {
        let options = self.options(no_inference);
        let outcome = Job::run(resources, Progress::default(), |job| {
            let mut miner = Miner::new(job, &options)?;
            let traces = miner.read(&self.paths, &self.sampling, [])?;
            let recording = traces.recordings().next().unwrap();
            let templates = miner.templates(&traces, recording)?;
            let rows = recording.views().map(|view| rows_of(view.unwrap().recorded())).collect();
            let mut invariants = Vec::new();
            miner.mine(&traces, keep)?.0.sections[0].invariants.each(|invariant| {
                invariants.push(invariant.clone());
                Ok::<_, crate::Error>(())
            })?;
            Ok(Outcome { schema: recording.schema.clone(), rows, templates, invariants })
        });
        outcome.unwrap()
    }

    fn lines(&self, keep: Keep, no_inference: bool, resources: &Resources) -> Vec<Line> {
        self.run(keep, no_inference, resources).lines()
    }

    fn explain(&self, formula: &str) -> Explanation {
        let options = self.options(false);
        let explanation = Job::run(&on(Processor::Cpu), Progress::default(), |job| {
            let mut miner = Miner::new(job, &options)?;
            let formula = Definition::parse_one("formula", formula, &mut miner.functions)?;
            let traces = miner.read(&self.paths, &self.sampling, [])?;
            explain(&mut miner, &traces, &formula)
        });
        explanation.unwrap()
    }
}

impl Outcome {
    fn lines(&self) -> Vec<Line> {
        let speller = Speller::full(&self.schema);
        let line = |Invariant { wording, signals, support, evidence, .. }: &Invariant| {
            (
                wording.template.clone(),
                signals.to_vec(),
                speller.formula(&wording.pattern, signals),
                *support,
                *evidence,
            )
        };
        self.invariants.iter().map(line).collect()
    }

    fn members(&self, invariant: &Invariant) -> Vec<Formula> {
        Formula::members(&invariant.template(&self.schema, DEFAULT_TOLERANCE), &self.schema).unwrap()
    }

    fn parse(&self, text: &str) -> Vec<Formula> {
        let definition = Definition::parse_one("test", text, &mut Functions::default()).unwrap();
        Formula::members(&definition.resolve(&self.schema.names(), DEFAULT_TOLERANCE).unwrap(), &self.schema)
            .unwrap()
    }

    /// The instants of `traces` at which a formula is tested, or `None` if it fails at one.
    fn support(&self, traces: &[Vec<Row>], formula: &Formula) -> Option<u64> {
        let inputs = |rows: &[Row], at: usize| -> Option<Vec<Value>> {
            let value = |Source { stream, delay }: &Source| {
                rows[at.checked_sub(*delay)?][stream.signals()[0].index()].clone()
            };
            formula.sources.iter().map(value).collect()
        };
        let mut tested = traces.iter().flat_map(|rows| (0..rows.len()).filter_map(|at| inputs(rows, at)));
        tested.try_fold(0, |count, inputs| {
            formula.program.holds(&inputs, &formula.parameters).then_some(count + 1)
        })
    }

    /// A few rows of a trace, with no unknown and with some values changed.
    fn disturbed(&self, rng: &mut Rng, len: usize) -> Vec<Vec<Row>> {
        let rows = self.rows.concat();
        let start = rng.usize(..=rows.len() - len);
        let mut window = rows[start..start + len].to_vec();
        let any = |rng: &mut Rng, signal: usize| {
            let kind = self.schema.signals[signal].kind;
            let seen = rng.choice(&rows).unwrap()[signal].clone().filter(|_| rng.u8(..4) > 0);
            seen.unwrap_or_else(|| testing::pool(rng, kind).remove(0))
        };
        for (signal, cell) in window.iter_mut().flat_map(|row| row.iter_mut().enumerate()) {
            *cell = cell.take().or_else(|| Some(any(rng, signal)));
        }
        for _ in 0..rng.u8(1..4) {
            let signal = rng.usize(..self.schema.signals.len());
            window[rng.usize(..len)][signal] = Some(any(rng, signal));
        }
        vec![window]
    }

    /// Tries to break `goals` while keeping `premises`, and gives how often the goals did break.
    fn assert_follows(&self, rng: &mut Rng, premises: &[Formula], goals: &[Formula], context: &str) -> usize {
        let mut broken = 0;
        for _ in 0..300 {
            let traces = self.disturbed(rng, 2);
            let all_hold = |formulas: &[Formula]| {
                formulas.iter().all(|formula| self.support(&traces, formula).is_some())
            };
            assert!(all_hold(goals) || !all_hold(premises), "{context} on {traces:?}");
            broken += usize::from(!all_hold(goals));
        }
        broken
    }
}

fn rows_of(table: &Table) -> Vec<Row> {
    let whole = 0..table.instants();
    let column = |column: usize| table.stretches(column as u32, std::slice::from_ref(&whole)).unwrap();
    let columns = (0..table.kinds.len()).map(column).collect_vec();
    let row =
        |at: usize| columns.iter().zip(&table.kinds).map(|(column, &kind)| column.value(at, kind)).collect();
    (0..whole.end as usize).map(row).collect()
}

fn on(engine: Processor) -> Resources {
    Resources { engine, ..Resources::default() }
}

fn random_templates(rng: &mut Rng, count: usize, with_time: bool) -> Vec<String> {
    (0..count).map(|index| format!("t{index}: {}", testing::template(rng, with_time).name)).collect()
}

fn some_of(rng: &mut Rng, templates: &[&str]) -> Vec<String> {
    templates.iter().filter(|_| rng.u8(..3) > 0).map(|template| template.to_string()).collect()
}

#[test]
fn all_is_exactly_what_brute_force_finds() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let templates = random_templates(&mut rng, 8, true);
        let len = rng.usize(1..140);
        let outcome = Case::new(&mut rng, len, templates).run(Keep::All, false, &on(Processor::Cpu));
        let schema = &outcome.schema;
        let catalog = Catalog::new(outcome.templates.clone(), schema);
        let mut expected = BTreeSet::new();
        for dictionary in &catalog.dictionaries {
            let of_kind = |&kind: &Kind| {
                schema.signals.indices().filter(|&signal| schema.signals[signal].kind == kind).collect_vec()
            };
            let order = (0..dictionary.typed.kinds.len()).collect_vec();
            for signals in dictionary.typed.kinds.iter().map(of_kind).multi_cartesian_product() {
                let formula = Formula::bind(&dictionary.typed.formula, &signals, &[], schema);
                if signals.iter().all_unique() && dictionary.comes_first(&signals, &order) {
                    let support = outcome.support(&outcome.rows, &formula).filter(|&support| support > 0);
                    expected.extend(support.map(|support| {
                        (catalog.templates[dictionary.template].name.clone(), signals, Some(support))
                    }));
                }
            }
        }
        let found = outcome
            .lines()
            .into_iter()
            .map(|(template, signals, _, support, _)| (template, signals, support));
        assert_eq!(found.collect_vec(), expected.into_iter().collect_vec(), "seed {seed}");
    }
}

#[test]
fn whatever_the_packs_report_is_true_and_is_reported_once() {
    for seed in 0..25 {
        let mut rng = Rng::with_seed(seed);
        let len = rng.usize(1..100);
        let case = Case::new(&mut rng, len, PACKS.map(String::from).into());
        for keep in [Keep::All, Keep::Likely] {
            let outcome = case.run(keep, false, &on(Processor::Cpu));
            for (invariant, line) in outcome.invariants.iter().zip(outcome.lines()) {
                let supports = outcome
                    .members(invariant)
                    .into_iter()
                    .map(|member| outcome.support(&outcome.rows, &member));
                assert_eq!(supports.min().flatten(), invariant.support, "seed {seed}: {line:?}");
            }
            let repeated = outcome.lines().into_iter().map(|line| line.2).duplicates().collect_vec();
            assert_eq!(repeated, [""; 0], "seed {seed}");
        }
    }
}

#[test]
fn inference_threads_memory_and_the_order_of_traces_change_nothing() {
    // So little memory that columns spill, and every file but the first is read again for each round.
    let small = Resources { threads: Some(1), memory: Some(2048), ..on(Processor::Cpu) };
    for seed in 0..30 {
        let mut rng = Rng::with_seed(seed);
        let templates = [random_templates(&mut rng, 4, true), some_of(&mut rng, &PACKS)].concat();
        let len = testing::length(&mut rng).max(64);
        let mut case = Case::new(&mut rng, len, templates);
        case.sampling.when = (seed % 4 == 1).then(|| "s0 == 0 || s1 == 1 || past(s2) == s2".into());
        if seed >= 24 {
            // The longest have several segments, and more instants than a sample of witnesses takes.
            case = Case::of_machine(&mut rng, 4, if seed % 2 == 0 { 150 } else { 5000 });
        }
        for keep in [Keep::All, Keep::Minimal, Keep::Likely] {
            let expected = case.lines(keep, true, &on(Processor::Cpu));
            assert_eq!(case.lines(keep, false, &on(Processor::Cpu)), expected, "seed {seed}, {keep:?}");
            rng.shuffle(&mut case.paths);
            assert_eq!(
                case.lines(keep, false, &small),
                expected,
                "seed {seed}, {keep:?}, spilled and reordered"
            );
        }
    }
}

/// The traces' own order, in which they are visited, must not show either.
#[test]
fn the_names_of_the_files_change_nothing() {
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        let case = Case::of_machine(&mut rng, 6, 60);
        let mut texts = case.paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect_vec();
        texts.reverse();
        let renamed = Case::of_texts(texts.into_iter(), case.templates.clone());
        let [first, second] =
            [case, renamed].map(|case| case.lines(Keep::Likely, false, &on(Processor::Cpu)));
        assert!(first.len() > 10);
        assert_eq!(first, second, "seed {seed}");
    }
}

#[test]
fn the_gpu_reports_the_same() {
    for seed in 0..5 {
        let mut rng = Rng::with_seed(seed);
        let mut templates = random_templates(&mut rng, 3, true);
        templates.push(["paper", "software"][seed as usize % 2].into());
        let len = testing::length(&mut rng);
        let (case, keep) = if seed < 4 {
            (Case::new(&mut rng, len, templates), Keep::All)
        } else {
            (Case::of_machine(&mut rng, 2, 200), Keep::Likely)
        };
        let expected = case.lines(keep, false, &on(Processor::Cpu));
        assert_eq!(case.lines(keep, seed < 2, &on(Processor::Gpu)), expected, "seed {seed}");
    }
}

/// Rows near the trace's own: where one breaks any invariant, it must break a minimal one.
#[test]
fn minimal_loses_nothing() {
    const EXTRAS: [&str; 7] = [
        "paper",
        "software",
        "bVar0 -> bVar1",
        "bVar0 -> nVar0 == const0",
        "bVar0 -> nVar0 == nVar1 + nVar2",
        // Their constants pass 64 bits.
        "(nVar0 << 64) - nVar1 >= const0",
        "(nVar0 << 70) + nVar1 <= const0",
    ];
    let mut broken = 0;
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let templates = [random_templates(&mut rng, 3, false), some_of(&mut rng, &EXTRAS)].concat();
        let len = rng.usize(2..30);
        let case = Case::new(&mut rng, len, templates);
        let [all, minimal] =
            [Keep::All, Keep::Minimal].map(|keep| case.run(keep, false, &on(Processor::Cpu)));
        let formulas = all.lines().into_iter().map(|line| (line.2, line.3)).collect_vec();
        assert!(minimal.lines().into_iter().all(|line| formulas.contains(&(line.2, line.3))), "seed {seed}");

        let [everything, kept] = [&all, &minimal]
            .map(|outcome| outcome.invariants.iter().flat_map(|each| outcome.members(each)).collect_vec());
        for _ in 0..40 {
            let row = all.disturbed(&mut rng, 1);
            let first_broken = |formulas: &[Formula]| {
                formulas.iter().position(|formula| all.support(&row, formula).is_none())
            };
            if let Some(lost) = first_broken(&everything) {
                assert!(first_broken(&kept).is_some(), "seed {seed}: {:?} on {row:?}", formulas.get(lost));
                broken += 1;
            }
        }
    }
    assert!(broken > 500, "{broken}");
}

/// A signal that one trace lacks is unknown there, or 0, or an error, as `--unknown` says.
#[test]
fn a_missing_signal_is_an_unknown_one() {
    use crate::read::Unknown;
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let whole = Case::of_machine(&mut rng, 2, 40);
        let [first, second] = [0, 1].map(|at| std::fs::read_to_string(&whole.paths[at]).unwrap());
        // The last column, so that the order of the signals stays as it is.
        let cut = second.lines().map(|line| line.rsplit_once(',').unwrap().0).collect_vec();
        let blanked = cut
            .iter()
            .enumerate()
            .map(|(row, line)| format!("{line},{}\n", if row == 0 { "n2" } else { "x" }))
            .join("");
        let unknown = [Unknown::Skip, Unknown::Zero][seed as usize % 2];
        let [lacking, blank] = [cut.join("\n"), blanked].map(|second| {
            let mut case = Case::of_texts([first.clone(), second].into_iter(), whole.templates.clone());
            case.sampling.read.unknown = Some(unknown);
            case.lines(Keep::All, false, &on(Processor::Cpu))
        });
        assert_eq!(lacking, blank, "seed {seed}");
    }
}

#[test]
fn explain_gives_true_ranks_and_what_it_calls_implied_follows() {
    let mut implied = 0;
    let mut broken = 0;
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        let case = Case::of_machine(&mut rng, 2, 200);
        let likely = case.run(Keep::Likely, false, &on(Processor::Cpu));
        let listed = likely.lines().into_iter().map(|line| line.2).collect_vec();
        let all = case.lines(Keep::All, false, &on(Processor::Cpu)).into_iter().map(|line| line.2);
        let formulas =
            [rng.choose_multiple(all, 25), rng.choose_multiple(listed.iter().cloned(), 4)].concat();
        for formula in formulas {
            let Explanation::Holds { parts, .. } = case.explain(&formula) else {
                panic!("seed {seed}: {formula}")
            };
            let context = format!("seed {seed}: {formula} is {:?}", parts[0].standing);
            let grounds = match &parts[0].standing {
                Standing::Reported { rank, line, given, .. } => {
                    assert_eq!(listed[rank - 1], line.full, "{context}");
                    given.iter().chain([line]).collect_vec()
                }
                Standing::Implied(by) => by.iter().collect(),
                Standing::Weak(_) | Standing::NotSearched(crate::explain::Obstacle::EqualSignals(..)) => {
                    Vec::new()
                }
                _ => panic!("{context}"),
            };
            let is_reported = matches!(parts[0].standing, Standing::Reported { .. });
            assert!(is_reported || !listed.contains(&formula), "{context}");
            if is_reported || matches!(parts[0].standing, Standing::Implied(_)) {
                assert!(grounds.iter().all(|line| listed.contains(&line.full)), "{context}");
                let premises = grounds.iter().flat_map(|line| likely.parse(&line.full)).collect_vec();
                broken += likely.assert_follows(&mut rng, &premises, &likely.parse(&formula), &context);
                implied += usize::from(!is_reported);
            }
        }
    }
    assert!(implied > 30 && broken > 500, "{implied} {broken}");
}

#[test]
fn what_diff_derives_follows() {
    let mut derived = 0;
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let case = Case::of_machine(&mut rng, 1, 200);
        let all = case.run(Keep::All, false, &on(Processor::Cpu));
        let formulas = all.lines().into_iter().map(|line| line.2).collect_vec();
        let types = all.schema.signals.iter().map(|signal| {
            format!("\"{}\":\"{}\"", signal.name, if signal.kind == Kind::Boolean { "bool" } else { "s" })
        });
        let header =
            format!("# mangrove-invariants 1 {{\"signals\":[{{\"types\":{{{}}}}}]}}", types.format(","));
        let [a, b] = [("a.txt", 60), ("b.txt", 25)].map(|(name, count)| {
            let path = case.folder.path().join(name);
            std::fs::write(
                &path,
                format!("{header}\n{}\n", rng.choose_multiple(&formulas, count).iter().format("\n")),
            )
            .unwrap();
            ListFile::read(&path).unwrap()
        });
        let rest = crate::diff::diff(&a, &b)
            .unwrap()
            .only_in_a
            .iter()
            .map(|entry| entry.definition.text())
            .collect_vec();
        let premises = b.entries.iter().flat_map(|entry| all.parse(entry.definition.text())).collect_vec();
        for goal in a.entries.iter().map(|entry| entry.definition.text()).filter(|goal| !rest.contains(goal))
        {
            all.assert_follows(&mut rng, &premises, &all.parse(goal), &format!("seed {seed}: {goal}"));
            derived += 1;
        }
    }
    assert!(derived > 100, "{derived}");
}
