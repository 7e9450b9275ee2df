//! Makes a window close later.

use itertools::Itertools;

use super::Broken;
use crate::error::Result;
use crate::policy::update::{WINDOW_GROWTH, WINDOW_MARGIN};
use crate::propose::{Awaited, waits};
use crate::schema::{Formula, Schema};
use crate::template::syntax::{Head, Infix, build};
use crate::template::{Template, windows};
use crate::traces::Recording;

/// That of `trigger |-> ##[first:last] response`.
struct Window {
    last: usize,
    /// 1 after `|=>`, whose window opens an instant later.
    lag: usize,
    awaited: Awaited,
}

pub fn widened(recording: Recording<'_>, lines: &[&Broken<'_>]) -> Result<Vec<Option<Template>>> {
    let windows = lines.iter().map(|line| Window::of(&line.formula, recording.schema)).collect_vec();
    let awaited = windows.iter().flatten().map(|window| window.awaited.clone()).collect_vec();
    let mut found = waits(recording, &awaited)?.into_iter();
    let widen = |(line, window): (&&Broken<'_>, &Option<Window>)| {
        let window = window.as_ref()?;
        let longest = found.next()?.longest.first()?.saturating_sub(window.lag);
        let last = (longest as f64 * WINDOW_MARGIN).ceil() as usize;
        if longest > WINDOW_GROWTH * window.last || last > windows::MAX_WINDOW {
            return None;
        }
        let formula = &line.formula.expr;
        let mut ends = formula.args[1].args.clone();
        ends[1] = build::int(last);
        let trigger = formula.args[0].clone();
        Some(line.formula.with(build::node(formula.head.clone(), [trigger, build::node(Head::Window, ends)])))
    };
    Ok(lines.iter().zip(&windows).map(widen).collect())
}

impl Window {
    fn of(formula: &Template, schema: &Schema) -> Option<Self> {
        let [trigger, window] = &formula.expr.args[..] else { return None };
        let (Head::Window, [first, last, response]) = (&window.head, &window.args[..]) else { return None };
        let lag = usize::from(formula.expr.head == Head::Infix(Infix::ImpliesNext));
        let awaited = Awaited {
            trigger: Formula::of(&formula.with(windows::sequence(trigger).ok()?), schema).ok()?,
            response: Formula::of(&formula.with(response.clone()), schema).ok()?,
            first: windows::count(first).ok()? + lag,
            wants_latencies: false,
        };
        Some(Self { last: windows::count(last).ok()?, lag, awaited })
    }
}
