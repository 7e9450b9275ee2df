//! The observer that finds races and accesses out of bounds.

use foldhash::{HashMap, HashSet};
use naga::{Barrier, Span};

use super::observer::{Access, Action, Observer, Overrun, Space};
use super::source::start;
use super::{Fault, FaultKind, Place};

/// Who touched a word, and when.
#[derive(Clone, Copy)]
struct Visit {
    span: Span,
    workgroup: u32,
    thread: u32,
    /// How many barriers for this memory the workgroup had passed.
    phase: u32,
    /// How many subgroup barriers the thread had passed.
    subphase: u32,
}

/// Enough of a word's past to find any race with it.
#[derive(Default)]
struct History {
    write: Option<Visit>,
    /// The last read, and the last by another thread, subgroup and workgroup than that.
    reads: [Option<Visit>; 4],
}

#[derive(Default)]
pub struct Hazards {
    subgroup: u32,
    workgroups: u32,
    workgroup_phase: u32,
    storage_phase: u32,
    subphases: Vec<u32>,
    /// By region and word.
    histories: HashMap<(u32, u32), History>,
    reported: HashSet<(FaultKind, usize, usize)>,
    faults: Vec<Fault>,
}

impl Hazards {
    pub fn new(subgroup: usize) -> Self {
        Self { subgroup: subgroup as u32, ..Self::default() }
    }

    pub fn finish(self) -> Vec<Fault> {
        self.faults
    }

    /// Notes a visit, and gives an earlier one that no barrier puts before it, and whether that wrote.
    fn visit(&mut self, access: &Access, word: usize, now: Visit) -> Option<(Visit, bool)> {
        let subgroup = |visit: &Visit| (visit.workgroup, visit.thread / self.subgroup);
        let races = |then: &Visit| {
            if then.workgroup != now.workgroup {
                return access.space == Space::Storage;
            }
            let ordered = subgroup(then) == subgroup(&now) && then.subphase != now.subphase;
            then.thread != now.thread && then.phase == now.phase && !ordered
        };
        let history = self.histories.entry((access.region as u32, word as u32)).or_default();
        let written = history.write.filter(races).map(|then| (then, true));
        if access.action == Action::Store {
            history.write = Some(now);
            return written
                .or_else(|| history.reads.into_iter().flatten().find(races).map(|then| (then, false)));
        }
        if let Some(last) = history.reads[0].replace(now) {
            let differs = [
                last.thread != now.thread,
                subgroup(&last) != subgroup(&now),
                last.workgroup != now.workgroup,
            ];
            for (slot, _) in history.reads[1..].iter_mut().zip(differs).filter(|(_, differs)| *differs) {
                *slot = Some(last);
            }
        }
        written
    }

    fn report(&mut self, access: &Access, word: usize, now: Visit, (then, wrote): (Visit, bool)) {
        if self.reported.contains(&(FaultKind::Race, start(then.span), start(now.span)))
            || !self.reported.insert((FaultKind::Race, start(now.span), start(then.span)))
        {
            return;
        }
        let apart = then.workgroup != now.workgroup;
        let place = |visit: Visit, wrote: bool| {
            let of = if apart { format!(" of workgroup {}", visit.workgroup - 1) } else { String::new() };
            let verb = if wrote { "writes" } else { "reads" };
            Place { span: visit.span, label: format!("thread {}{of} {verb} byte {}", visit.thread, word * 4) }
        };
        let why = match access.space {
            _ if apart => "nothing orders two workgroups",
            Space::Storage => "no storageBarrier() lies between the accesses",
            _ => "no workgroupBarrier() lies between the accesses",
        };
        self.faults.push(Fault {
            kind: FaultKind::Race,
            message: format!("race on `{}`: {why}", access.variable),
            place: place(now, access.action == Action::Store),
            cause: Some(place(then, wrote)),
        });
    }
}

impl Observer for Hazards {
    fn workgroup(&mut self, threads: usize) {
        self.workgroups += 1;
        self.subphases = vec![0; threads];
    }

    fn access(&mut self, access: &Access) {
        let phase = match access.space {
            Space::Storage if !access.safe => self.storage_phase,
            Space::Workgroup if !access.safe => self.workgroup_phase,
            _ => return,
        };
        for &(thread, first) in access.starts {
            let (span, subphase) = (access.span, self.subphases[thread]);
            let now = Visit { span, workgroup: self.workgroups, thread: thread as u32, phase, subphase };
            for word in access.words.iter().map(|word| first + word) {
                if let Some(earlier) = self.visit(access, word, now) {
                    self.report(access, word, now, earlier);
                }
            }
        }
    }

    fn overrun(&mut self, &Overrun { span, variable, thread, index, length }: &Overrun) {
        if self.reported.insert((FaultKind::OutOfBounds, start(span), 0)) {
            self.faults.push(Fault {
                kind: FaultKind::OutOfBounds,
                message: format!("out of bounds in `{variable}`"),
                place: Place {
                    span,
                    label: format!("thread {thread} uses index {index}, and the length is {length}"),
                },
                cause: None,
            });
        }
    }

    fn barrier(&mut self, barrier: Barrier, active: &[usize]) {
        self.workgroup_phase += u32::from(barrier.contains(Barrier::WORK_GROUP));
        self.storage_phase += u32::from(barrier.contains(Barrier::STORAGE));
        if barrier.contains(Barrier::SUB_GROUP) {
            active.iter().for_each(|&thread| self.subphases[thread] += 1);
        }
    }
}
