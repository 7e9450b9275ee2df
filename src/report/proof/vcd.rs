//! Counterexamples as waveforms, with the names of the user's dump. Values change just as the clock's edge comes.

use std::fmt::Write;

use itertools::Itertools;

use super::HALF_CYCLE;
use crate::inert;
use crate::prove::{Model, Run, digit, replay};
use crate::schema::{Schema, SignalId};
use crate::trace::{Edge, LeftOut, Signal};
use crate::value::Kind;

/// The identifier of the clock. A signal's is `s` and its number.
const CLOCK: &str = "c";

/// One for each of up to 64 runs. A signal that the model lacks is unknown throughout.
pub fn waveforms(schema: &Schema, model: &Model, runs: &[&Run]) -> Vec<String> {
    let modelled = schema.signals.indices().filter(|&signal| model.signals[signal].is_ok()).collect_vec();
    let mut texts = vec![header(schema, model); runs.len()];
    let mut shown = vec![vec![String::new(); modelled.len()]; runs.len()];
    // With no clock each time is an instant, so there must be no more of them than cycles.
    let levels =
        schema.clock.as_ref().map(|(_, edge)| if *edge == Edge::Rising { ['0', '1'] } else { ['1', '0'] });
    let mut digits = String::new();
    replay(model, runs, &modelled, |run, cycle, values| {
        let text = &mut texts[run];
        let start = if levels.is_some() { (2 * cycle).saturating_sub(1) } else { 2 * cycle };
        if cycle == 0 || levels.is_none() {
            _ = writeln!(text, "#{}", start * HALF_CYCLE);
        }
        if let Some([idle, _]) = levels.filter(|_| cycle == 0) {
            _ = writeln!(text, "{idle}{CLOCK}");
        }
        for (&signal, shown) in modelled.iter().zip(&mut shown[run]) {
            digits.clear();
            digits.extend(
                model.signals[signal].iter().flatten().rev().map(|&trit| digit(values.digit(trit, run))),
            );
            if *shown != digits {
                shown.clone_from(&digits);
                let [before, after] = if digits.len() == 1 { ["", ""] } else { ["b", " "] };
                _ = writeln!(text, "{before}{digits}{after}s{}", signal.index());
            }
        }
        if let Some([idle, active]) = levels {
            if cycle > 0 {
                _ = writeln!(text, "#{}\n{idle}{CLOCK}", 2 * cycle * HALF_CYCLE);
            }
            _ = writeln!(text, "#{}\n{active}{CLOCK}", (2 * cycle + 1) * HALF_CYCLE);
        }
    });
    texts
}

/// A variable, and the scopes that it lies in: each with whether it is an instance.
type Declaration = (Vec<(String, bool)>, String);

fn header(schema: &Schema, model: &Model) -> String {
    let of_signal = |(id, signal): (SignalId, &Signal)| {
        let width = model.signals[id].as_ref().map_or(schema.widths[id] as usize, Vec::len);
        (scopes(signal), variable(signal, width, &format!("s{}", id.index())))
    };
    let clock = schema.clock.iter().map(|(clock, _)| (scopes(clock), variable(clock, 1, CLOCK)));
    let copies = schema.left_out.iter().filter(|(_, reason)| *reason == LeftOut::Clock).map(|(name, _)| name);
    let copies = copies
        .filter(|&name| schema.clock.as_ref().is_some_and(|(clock, _)| clock.name != *name))
        .map(|name| {
            let mut path = name.split('.').map(|part| (part.to_owned(), true)).collect_vec();
            let leaf = path.pop().map(|(leaf, _)| leaf).unwrap_or_default();
            (path, format!("$var wire 1 {CLOCK} {} $end", word(&leaf)))
        });
    let all = clock.chain(copies).chain(schema.signals.iter_enumerated().map(of_signal));
    let all: Vec<Declaration> =
        all.sorted_by(|a, b| a.0.iter().map(|own| &own.0).cmp(b.0.iter().map(|own| &own.0))).collect();

    let mut text = String::from("$version mangrove prove $end\n$timescale 1ns $end\n");
    let mut open: &[(String, bool)] = &[];
    for (path, variable) in &all {
        let shared = open.iter().zip(path).take_while(|(a, b)| a.0 == b.0).count();
        text += &"$upscope $end\n".repeat(open.len() - shared);
        for (name, is_instance) in &path[shared..] {
            _ = writeln!(
                text,
                "$scope {} {} $end",
                if *is_instance { "module" } else { "begin" },
                word(name)
            );
        }
        _ = writeln!(text, "{variable}");
        open = path;
    }
    text + &"$upscope $end\n".repeat(open.len()) + "$enddefinitions $end\n"
}

fn scopes(signal: &Signal) -> Vec<(String, bool)> {
    signal
        .scope
        .iter()
        .enumerate()
        .map(|(depth, name)| (name.clone(), depth < signal.instance_depth))
        .collect()
}

fn variable(signal: &Signal, width: usize, identifier: &str) -> String {
    let kind = match signal.kind {
        _ if signal.is_text() => "string",
        Kind::Real => "real",
        _ if signal.signed => "integer",
        _ => "wire",
    };
    let range = signal.indices.map(|(left, right)| format!("[{left}:{right}]")).unwrap_or_default();
    // The slices of a wide bus come together again under its name.
    let name = signal.leaf().strip_suffix(&range).unwrap_or(signal.leaf());
    let declared = [&*word(name), &range].into_iter().filter(|part| !part.is_empty()).join(" ");
    format!("$var {kind} {width} {identifier} {declared} $end")
}

/// A name as one token.
fn word(name: &str) -> String {
    let name = inert::line(name).replace(char::is_whitespace, "_");
    if name.starts_with('$') { format!("\\{name}") } else { name }
}
