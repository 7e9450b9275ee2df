//! Simulates a design with many signals and no hierarchy, and writes it as a table or as a dump.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use fastrand::Rng;
use itertools::Itertools;

use crate::Result;

/// The clock of a dump.
pub const CLOCK: &str = "top.clk";

const SIGNALS_PER_UNIT: usize = 10;

/// A queue with a handshake at its input, and a state machine that drains it.
struct Unit {
    rng: Rng,
    /// The bits of `data` and `sum`.
    width: u32,
    depth: u64,
    /// Of an offer, in an instant without one.
    offer_chance: f32,
    valid: bool,
    data: u64,
    count: u64,
    tail: u64,
    state: State,
    timer: u64,
    /// Of all data taken in.
    sum: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,
    Busy,
    Done,
}

impl Unit {
    /// Units differ in their sizes and their traffic, so that no two have the same signals.
    fn new(number: usize) -> Self {
        let mut rng = Rng::with_seed(number as u64 + 1);
        Self {
            width: rng.u32(4..=32),
            depth: rng.u64(2..=8),
            offer_chance: 0.05 + 0.4 * rng.f32(),
            rng,
            valid: false,
            data: 0,
            count: 0,
            tail: 0,
            state: State::Idle,
            timer: 0,
            sum: 0,
        }
    }

    fn ready(&self) -> bool {
        self.count < self.depth
    }

    fn push(&self) -> bool {
        self.valid && self.ready()
    }

    fn pop(&self) -> bool {
        self.state == State::Done
    }

    /// The name, width and present value of each signal.
    fn signals(&self) -> [(&'static str, u32, u64); SIGNALS_PER_UNIT] {
        [
            ("valid", 1, self.valid.into()),
            ("ready", 1, self.ready().into()),
            ("push", 1, self.push().into()),
            ("pop", 1, self.pop().into()),
            ("data", self.width, self.data),
            ("count", 4, self.count),
            ("tail", 3, self.tail),
            ("state", 2, self.state as u64),
            ("timer", 2, self.timer),
            ("sum", self.width, self.sum),
        ]
    }

    fn step(&mut self) {
        let push = self.push();
        let pop = self.pop();
        let modulus = 1 << self.width;

        (self.state, self.timer) = match self.state {
            State::Idle if self.count > 0 => (State::Busy, self.rng.u64(..4)),
            State::Busy if self.timer > 0 => (State::Busy, self.timer - 1),
            State::Busy => (State::Done, 0),
            State::Idle | State::Done => (State::Idle, 0),
        };
        self.count = self.count + u64::from(push) - u64::from(pop);
        if push {
            self.tail = (self.tail + 1) % 8;
            self.sum = (self.sum + self.data) % modulus;
        }
        // An offer stays as it is until it is taken.
        if push || !self.valid {
            self.valid = self.rng.f32() < self.offer_chance;
            self.data = self.rng.u64(..modulus);
        }
    }
}

/// The first `signals` signals of as many units as that takes. The same size always gives the same bytes.
pub struct Design {
    units: Vec<Unit>,
    signals: usize,
}

impl Design {
    pub fn new(signals: usize) -> Self {
        Self { units: (0..signals.div_ceil(SIGNALS_PER_UNIT)).map(Unit::new).collect(), signals }
    }

    /// Each signal's name and width.
    fn declarations(&self) -> Vec<(String, u32)> {
        let of_unit = |(number, unit): (usize, &Unit)| {
            unit.signals().map(|(name, width, _)| (format!("u{number}_{name}"), width))
        };
        self.units.iter().enumerate().flat_map(of_unit).take(self.signals).collect()
    }

    fn next_row(&mut self) -> Vec<u64> {
        let signals = self.units.iter().flat_map(Unit::signals);
        let row = signals.map(|(.., value)| value).take(self.signals).collect();
        self.units.iter_mut().for_each(Unit::step);
        row
    }

    pub fn write_csv(mut self, instants: u64, path: &Path) -> Result<()> {
        let mut out = BufWriter::new(File::create(path)?);
        writeln!(out, "{}", self.declarations().iter().map(|(name, _)| name).format(","))?;
        for _ in 0..instants {
            writeln!(out, "{}", self.next_row().iter().format(","))?;
        }
        Ok(out.flush()?)
    }

    pub fn write_vcd(mut self, instants: u64, path: &Path) -> Result<()> {
        let mut out = BufWriter::new(File::create(path)?);
        let declarations = self.declarations();
        writeln!(out, "$timescale 1ns $end\n$scope module top $end\n$var wire 1 ! clk $end")?;
        for (signal, (name, width)) in declarations.iter().enumerate() {
            writeln!(out, "$var wire {width} {} {name} $end", code(signal))?;
        }
        writeln!(out, "$upscope $end\n$enddefinitions $end")?;

        let mut before = Vec::new();
        for instant in 0..instants {
            let row = self.next_row();
            writeln!(out, "#{}\n0!", 2 * instant)?;
            for (signal, value) in row.iter().enumerate().filter(|&(at, value)| before.get(at) != Some(value))
            {
                match declarations[signal] {
                    (_, 1) => writeln!(out, "{value}{}", code(signal))?,
                    _ => writeln!(out, "b{value:b} {}", code(signal))?,
                }
            }
            writeln!(out, "#{}\n1!", 2 * instant + 1)?;
            before = row;
        }
        Ok(out.flush()?)
    }
}

/// A signal's name in the body of a dump. Simulators count in printable characters, and `!` is the clock.
fn code(signal: usize) -> String {
    const DIGITS: usize = (b'~' - b'!' + 1) as usize;
    let rests = std::iter::successors(Some(signal + 1), |rest| Some(rest / DIGITS).filter(|&rest| rest > 0));
    rests.map(|rest| char::from(b'!' + (rest % DIGITS) as u8)).collect()
}
