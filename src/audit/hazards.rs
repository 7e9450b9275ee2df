//! The observer that finds races and accesses out of bounds.

use foldhash::{HashMap, HashSet};
use naga::{Barrier, Span};

use super::fault::{Fault, FaultKind, Place};
use super::observer::{Access, Action, Observer, Overrun, Space};
use super::source::start;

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

/// Enough of one action's past on a word to find any race with it: the last visit, and the last by
/// another thread, subgroup and workgroup than that.
type History = [Option<Visit>; 4];

#[derive(Default)]
pub struct Hazards {
    subgroup: u32,
    workgroups: u32,
    workgroup_phase: u32,
    storage_phase: u32,
    subphases: Vec<u32>,
    /// By region, word and action.
    histories: HashMap<(u32, u32, Action), History>,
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

    /// Notes a visit, and gives a conflicting earlier one that no barrier puts before it.
    fn visit(&mut self, access: &Access, word: usize, now: Visit) -> Option<(Visit, Action)> {
        let subgroup = |visit: &Visit| (visit.workgroup, visit.thread / self.subgroup);
        let is_unordered = |then: &Visit| {
            if then.workgroup != now.workgroup {
                return access.space == Space::Storage;
            }
            let ordered = subgroup(then) == subgroup(&now) && then.subphase != now.subphase;
            then.thread != now.thread && then.phase == now.phase && !ordered
        };
        let conflicting: &[Action] = match (access.action, access.atomic) {
            (Action::Load, false) => &[Action::Store],
            (_, false) => &[Action::Store, Action::Load],
            (Action::Load, true) => &[Action::Store, Action::Update],
            (Action::Store, true) => &[Action::Load, Action::Update],
            (Action::Update, true) => &[Action::Load, Action::Store],
        };
        let key = |action| (access.region as u32, word as u32, action);
        let earlier = conflicting.iter().find_map(|&action| {
            Some((self.histories.get(&key(action))?.iter().flatten().copied().find(is_unordered)?, action))
        });
        let history = self.histories.entry(key(access.action)).or_default();
        if let Some(last) = history[0].replace(now) {
            let differs = [
                last.thread != now.thread,
                subgroup(&last) != subgroup(&now),
                last.workgroup != now.workgroup,
            ];
            for (slot, _) in history[1..].iter_mut().zip(differs).filter(|(_, differs)| *differs) {
                *slot = Some(last);
            }
        }
        earlier
    }

    fn report(&mut self, access: &Access, word: usize, now: Visit, (then, did): (Visit, Action)) {
        let (kind, what) = match access.atomic {
            true => (FaultKind::UnorderedAtomic, "chance decides the order of atomics"),
            false => (FaultKind::Race, "race"),
        };
        let (here, there) = (start(now.span), start(then.span));
        if !self.reported.insert((kind, here.min(there), here.max(there))) {
            return;
        }
        let apart = then.workgroup != now.workgroup;
        let place = |visit: Visit, action: Action| {
            let of = if apart { format!(" of workgroup {}", visit.workgroup - 1) } else { String::new() };
            Place {
                span: visit.span,
                label: format!("thread {}{of} {} byte {}", visit.thread, action.verb(), word * 4),
            }
        };
        let why = match access.space {
            _ if apart => "nothing orders two workgroups",
            Space::Storage => "no storageBarrier() lies between the accesses",
            _ => "no workgroupBarrier() lies between the accesses",
        };
        let message = format!("{what} on `{}`: {why}", access.variable);
        self.faults.push(Fault {
            kind,
            message,
            place: place(now, access.action),
            cause: Some(place(then, did)),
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
            // An atomic that is loaded in a loop is being polled, and any moment's value will do.
            Space::Workgroup if access.atomic && access.in_loop && access.action == Action::Load => return,
            Space::Workgroup => self.workgroup_phase,
            Space::Storage if access.writable && !access.atomic => self.storage_phase,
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
