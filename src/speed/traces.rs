//! Seeded traces to time, so that a user needs nothing but the program.

use std::io::{self, Write};

use fastrand::Rng;
use itertools::Itertools;

/// Signals come in groups of eight, as the parts of a design do.
const GROUPS: usize = 8;
pub const COLUMNS: usize = 8 * GROUPS;
/// The rows that a table repeats. It is a prime, so that no two blocks of a column are equal and share their work.
pub const PERIOD: usize = 4099;
/// The queues of the design.
const QUEUES: usize = 8;

/// Random flags, and gates over them.
pub fn gates(rng: &mut Rng) -> [u32; 8] {
    let [a, b, c] = [(); 3].map(|()| rng.bool());
    [a, b, c, a & b, a | b, a ^ b, !(a & c), !a | c].map(u32::from)
}

/// Random operands, and results of them.
pub fn datapath(rng: &mut Rng) -> [u32; 8] {
    let [a, b, c] = [(); 3].map(|()| rng.u32(2..1000));
    [a, b, c, a.min(b), a.max(b), a + b, a * b, a + c]
}

/// CSV of so many periods.
pub fn table(out: &mut dyn Write, group: fn(&mut Rng) -> [u32; 8], periods: usize) -> io::Result<()> {
    let mut rng = Rng::with_seed(1);
    writeln!(out, "{}", (0..COLUMNS).map(|column| format!("s{column}")).format(","))?;
    let row = |_| (0..GROUPS).flat_map(|_| group(&mut rng)).join(",") + "\n";
    let period: String = (0..PERIOD).map(row).collect();
    (0..periods).try_for_each(|_| out.write_all(period.as_bytes()))
}

/// A queue of eight bytes under random traffic.
#[derive(Default)]
struct Queue {
    slots: [u8; 8],
    head: usize,
    count: usize,
    offer: Option<u8>,
}

impl Queue {
    const SIGNALS: [(&str, u32); 11] = [
        ("in_valid", 1),
        ("in_ready", 1),
        ("in_data", 8),
        ("out_valid", 1),
        ("out_ready", 1),
        ("out_data", 8),
        ("push", 1),
        ("pop", 1),
        ("head", 3),
        ("tail", 3),
        ("count", 4),
    ];

    /// Gives the signals of one cycle, and takes the clock's edge.
    fn step(&mut self, rng: &mut Rng) -> [usize; 11] {
        self.offer = self.offer.or_else(|| rng.bool().then(|| rng.u8(..)));
        let Self { slots, head, count, offer } = *self;
        let tail = (head + count) % 8;
        let out_ready = rng.bool();
        let push = offer.is_some() && count < 8;
        let pop = out_ready && count > 0;
        if push {
            self.slots[tail] = self.offer.take().unwrap_or(0);
        }
        self.head = (head + usize::from(pop)) % 8;
        self.count = count + usize::from(push) - usize::from(pop);

        let [in_valid, in_ready, out_valid, out_ready, push, pop] =
            [offer.is_some(), count < 8, count > 0, out_ready, push, pop].map(usize::from);
        let [in_data, out_data] = [offer.unwrap_or(0), slots[head]].map(usize::from);
        [in_valid, in_ready, in_data, out_valid, out_ready, out_data, push, pop, head, tail, count]
    }
}

/// A VCD of some queues in one module, on the clock `clk`.
pub fn design(out: &mut dyn Write, cycles: usize) -> io::Result<()> {
    writeln!(out, "$timescale 1ns $end\n$scope module top $end\n$var wire 1 ! clk $end")?;
    for (code, (queue, (name, width))) in (0..QUEUES).cartesian_product(Queue::SIGNALS).enumerate() {
        writeln!(out, "$var wire {width} s{code} q{queue}_{name} $end")?;
    }
    writeln!(out, "$upscope $end\n$enddefinitions $end")?;

    let mut rng = Rng::with_seed(1);
    let mut queues: [Queue; QUEUES] = Default::default();
    let mut before = [usize::MAX; QUEUES * Queue::SIGNALS.len()];
    for cycle in 0..cycles {
        writeln!(out, "#{}\n0!", 2 * cycle)?;
        for (code, value) in queues.iter_mut().flat_map(|queue| queue.step(&mut rng)).enumerate() {
            if std::mem::replace(&mut before[code], value) != value {
                writeln!(out, "b{value:b} s{code}")?;
            }
        }
        writeln!(out, "#{}\n1!", 2 * cycle + 1)?;
    }
    Ok(())
}
