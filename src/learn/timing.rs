//! How long things take: the longest that a signal stays put, fixed latencies, and windows for a response.
//!
//! The study tells which to ask about. Their lengths are then measured on all the traces.

use itertools::Itertools;

use super::counts::nearest;
use super::events::{Balance, Period};
use super::signals::Scope;
use super::study::Study;
use crate::error::Result;
use crate::policy::learn::{EPISODES_IN_EACH_TRACE, OCCASIONS, SPREAD_MARGIN, TAIL_MARGIN};
use crate::propose::{Awaited, LONGEST_MINED, Proposal, Topic, Waits, waits};
use crate::schema::SignalId;
use crate::template::syntax::Function;
use crate::template::syntax::build::{self, Tree};
use crate::traces::Recording;

pub struct Question {
    trigger: Tree,
    response: Tree,
    pairing: Pairing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pairing {
    /// The response is the end of the trigger.
    Stay,
    Response,
    /// Every response comes this many instants after its trigger.
    Latency(usize),
}

/// For each state register, and each flag but the `untimed`, how long it stays as it is.
pub fn stays(scope: &Scope<'_>, registers: &[SignalId], untimed: &[SignalId]) -> Vec<Question> {
    let flags = scope
        .causes()
        .filter(|flag| flag.net.change_count() >= 2 * OCCASIONS && !untimed.contains(&flag.net.id));
    // A flag and its opposite have the same waits.
    let flags = flags.unique_by(|flag| &flag.net.changes);
    let levels = flags.flat_map(|flag| [true, false].map(|level| flag.literal(level)));
    let states =
        registers.iter().map(|register| build::call(Function::Stable, [build::variable(register.index())]));
    let stay =
        |trigger: Tree| Question { response: build::not(trigger.clone()), trigger, pairing: Pairing::Stay };
    levels.chain(states).map(stay).collect()
}

/// For events that keep in step, how long the second takes.
pub fn responses(period: &Period, balances: &[Balance]) -> Vec<Question> {
    let question = |balance: &Balance, pairing: Pairing| {
        let [trigger, response] =
            [balance.leader, balance.follower].map(|event| period.events[event].tree.clone());
        Question { trigger, response, pairing }
    };
    let latency = |balance: &Balance| {
        let [leads, follows] = [balance.leader, balance.follower].map(|event| &period.events[event].instants);
        let mut lags = leads
            .iter()
            .zip(follows)
            .flat_map(|(a, b)| a.iter().zip(b))
            .map(|(earlier, later)| later - earlier);
        let first = lags.next()?;
        lags.all(|lag| lag == first).then_some(first)
    };
    let mut questions = Vec::new();
    for balance in nearest(period, balances).into_iter().filter(|balance| balance.lag > 1.0) {
        questions.push(question(balance, latency(balance).map_or(Pairing::Response, Pairing::Latency)));
    }
    // A chain of fixed latencies is also stated from end to end.
    for of_follower in balances.chunk_by(|a, b| a.follower == b.follower) {
        let fixed = of_follower.iter().filter_map(|balance| Some((latency(balance)?, balance)));
        let longest =
            fixed.filter(|(latency, _)| *latency > 2).min_by_key(|(latency, _)| std::cmp::Reverse(*latency));
        questions.extend(longest.map(|(latency, balance)| question(balance, Pairing::Latency(latency))));
    }
    questions
}

pub fn answers(recording: Recording<'_>, study: &Study<'_>, questions: &[Question]) -> Result<Vec<Proposal>> {
    let awaited = |question: &Question| {
        let first = if let Pairing::Latency(latency) = question.pairing { latency } else { 1 };
        Ok(Awaited {
            trigger: study.formula(&question.trigger)?,
            response: study.formula(&question.response)?,
            first,
            wants_latencies: false,
        })
    };
    let awaited: Vec<Awaited> = questions.iter().map(awaited).collect::<Result<_>>()?;
    let answers = questions.iter().zip(waits(recording, &awaited)?);
    Ok(answers.filter_map(|(question, waits)| answer(question, &waits)).collect())
}

fn answer(question: &Question, waits: &Waits) -> Option<Proposal> {
    let longest = *waits.longest.first()?;
    let (template, first, last) = match question.pairing {
        Pairing::Latency(latency) => ("latency", latency, latency),
        // That a pulse ends at once is a rule of the next cycle.
        Pairing::Stay if longest == 1 => return None,
        Pairing::Stay => ("longest_wait", 1, with_margin(waits)?),
        Pairing::Response => ("response", 1.max(waits.shortest? / 2), with_margin(waits)?),
    };
    let rule = build::window(question.trigger.clone(), first, last, question.response.clone());
    // A length with a margin says as much of the stimulus as of the design.
    let topic = if first == last { Topic::Behaviour } else { Topic::Timing };
    (last <= LONGEST_MINED).then(|| Proposal::over_signals(template, topic, &rule, waits.episodes as f64))
}

/// A length that a later run is unlikely to pass. A limit that the design sets is reached again and again, and
/// gets no margin. One that chance has set gets more, the more thinly its longest waits are spread.
fn with_margin(waits: &Waits) -> Option<usize> {
    let is_usual = waits.traces_without == 0 && waits.fewest_in_a_trace >= EPISODES_IN_EACH_TRACE;
    (is_usual && waits.episodes >= 2 * OCCASIONS).then_some(())?;
    let (&longest, &threshold) = waits.longest.first().zip(waits.longest.last())?;
    let excess =
        waits.longest.iter().map(|wait| wait - threshold).sum::<usize>() as f64 / waits.longest.len() as f64;
    let spread = (longest - waits.longest_in_every_trace) as f64;
    Some(longest + (TAIL_MARGIN * excess).max(SPREAD_MARGIN * spread).ceil() as usize)
}
