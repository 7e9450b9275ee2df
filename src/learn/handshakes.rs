//! Finds handshakes by what they do: an offer stays up, and its payload stays put, until it is taken.
//!
//! Many pairs of flags do the first by the way. Names, or else a payload, tell the real ones.

use itertools::Itertools;
use rayon::prelude::*;

use super::search::{count_occasions, surprise};
use super::signals::{Flag, Net, Scope};
use crate::bits;
use crate::naming::likeness;
use crate::policy::learn::{OCCASIONS, SURPRISE};
use crate::propose::{Proposal, Topic};
use crate::schema::SignalId;
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Function, Infix};

const OFFERS: &[&str] = &["valid", "vld", "req", "request", "stb", "strobe", "cyc", "sel", "we", "en"];
const ANSWERS: &[&str] = &["ready", "rdy", "ack", "gnt", "grant", "accept", "done"];
const REFUSALS: &[&str] = &["stall", "wait", "waitrequest", "busy", "full"];

pub struct Handshake<'a> {
    pub offer: &'a Flag,
    pub answer: &'a Flag,
    /// The level of the answer that takes the offer.
    pub takes: bool,
    /// The names to state its rules on.
    names: [SignalId; 2],
    is_named: bool,
    /// The instants that follow one at which it was refused.
    stalled: Vec<u64>,
    payload: Vec<(&'a Net, SignalId)>,
}

pub fn handshakes<'a>(scope: &'a Scope<'a>) -> Vec<Handshake<'a>> {
    let of_offer = |offer: &'a Flag| {
        let answers =
            scope.causes().filter(|answer| answer.net.id != offer.net.id).cartesian_product([true, false]);
        let (named, unnamed): (Vec<_>, Vec<_>) = answers
            .filter_map(|(answer, takes)| Handshake::new(scope, offer, answer, takes))
            .partition(|it| it.is_named);
        // The real answer is the one that refuses most.
        let best = |handshakes: Vec<Handshake<'a>>| {
            let ranked = handshakes.into_iter().sorted_by_cached_key(|it| {
                let alike = likeness(&it.names.map(|name| scope.words(name)).each_ref().map(Vec::as_slice));
                std::cmp::Reverse(((it.is_named && alike > 0.0), bits::count(&it.stalled)))
            });
            ranked.take(1).map(|handshake| handshake.with_payload(scope)).next()
        };
        best(named).or_else(|| best(unnamed).filter(|it| it.carries_data(scope)))
    };
    scope.flags.par_iter().filter(|flag| !flag.net.is_next_state).filter_map(of_offer).collect()
}

/// The words that both names have, less those that say which is the offer: `s_axi_aw` of `s_axi_awvalid`.
fn stem(scope: &Scope<'_>, name: SignalId, hints: &[&str]) -> Option<String> {
    let mut words = scope.words(name);
    let (place, rest) = words.iter().enumerate().rev().find_map(|(place, word)| {
        Some((place, hints.iter().find_map(|hint| word.strip_suffix(hint))?.to_owned()))
    })?;
    words[place] = rest;
    // A port's direction is no part of its interface's name.
    Some(words.into_iter().filter(|word| !matches!(&**word, "i" | "o" | "n")).join(""))
}

impl<'a> Handshake<'a> {
    fn new(scope: &Scope<'_>, offer: &'a Flag, answer: &'a Flag, takes: bool) -> Option<Self> {
        let (taken, refused) = if takes {
            (&answer.before.yes, &answer.before.no)
        } else {
            (&answer.before.no, &answer.before.yes)
        };
        let drops = offer.before.yes.iter().zip(refused).zip(&offer.now.no).any(|((a, b), c)| a & b & c != 0);
        (!drops).then_some(())?;
        let stalled = bits::both(&offer.before.yes, refused);
        let episodes =
            bits::flips(stalled.iter().copied()).map(|flips| u64::from(flips.count_ones())).sum::<u64>() / 2;
        (episodes >= OCCASIONS / 2 && bits::count_both(&offer.before.yes, taken) >= OCCASIONS / 2)
            .then_some(())?;

        let hints = if takes { ANSWERS } else { REFUSALS };
        let mut pairs = offer.net.names.iter().copied().cartesian_product(answer.net.names.iter().copied());
        let named = pairs
            .find(|&(a, b)| stem(scope, a, OFFERS).is_some_and(|own| Some(own) == stem(scope, b, hints)));
        let (first, second) = named.unwrap_or((offer.net.names[0], answer.net.names[0]));
        Some(Self {
            offer,
            answer,
            takes,
            names: [first, second],
            is_named: named.is_some(),
            stalled,
            payload: Vec::new(),
        })
    }

    /// Adds the signals that change, but never while it is refused.
    fn with_payload(mut self, scope: &'a Scope<'a>) -> Self {
        let stem = stem(scope, self.names[0], OFFERS).unwrap_or_default();
        let starts: Vec<u64> = bits::flips(self.stalled.iter().copied()).collect();
        let stalls = count_occasions(&self.stalled, &starts);
        let offers = bits::count(&bits::without(&self.offer.now.yes, &self.stalled));
        let nets =
            scope.numbers.iter().map(|number| &number.net).chain(scope.flags.iter().map(|flag| &flag.net));
        for net in nets
            .filter(|net| !net.is_next_state && net.id != self.offer.net.id && net.id != self.answer.net.id)
        {
            if bits::meet(&net.changes, &self.stalled) {
                continue;
            }
            let is_of_interface = |&&name: &&SignalId| {
                let words = scope.words(name);
                !stem.is_empty()
                    && words.join("").starts_with(&stem)
                    && words.len() <= scope.words(self.names[0]).len()
            };
            let own_name = net.names.iter().find(is_of_interface).filter(|_| self.is_named);
            // It is the payload if it takes a new value for an offer, and not merely at some other time.
            let changes = net.change_count();
            let for_offers = bits::count_both(&net.changes, &self.offer.now.yes);
            let is_carried = 2 * for_offers >= changes.min(offers) && changes >= OCCASIONS;
            let rests = scope.study.len as u64 - changes - bits::count(&self.stalled);
            let is_surprising =
                surprise(bits::count(&self.stalled) as f64, rests as f64, changes as f64) >= 2.0 * SURPRISE;
            match own_name {
                Some(&name) if changes >= OCCASIONS / 2 => self.payload.push((net, name)),
                None if !self.is_named && is_carried && is_surprising && stalls >= OCCASIONS as f64 => {
                    self.payload.push((net, net.names[0]))
                }
                _ => {}
            }
        }
        self
    }

    /// Whether it carries a word, and not only flags and states that wait with it, and most transfers end that
    /// word's offer.
    fn carries_data(&self, scope: &Scope<'_>) -> bool {
        let is_data = |net: &Net| {
            scope
                .numbers
                .iter()
                .any(|number| number.net.id == net.id && !number.has_few_values() && !number.is_counter)
        };
        let transfers = bits::without(&self.offer.before.yes, &self.stalled);
        let ends_offers = |net: &Net| {
            let ended = bits::union(scope.study.len, [&net.changes[..], &self.offer.now.no].into_iter());
            4 * bits::count_both(&transfers, &ended) >= 3 * bits::count(&transfers)
        };
        self.payload.iter().any(|(net, _)| is_data(net) && ends_offers(net))
    }

    /// True where an offer is taken.
    pub fn transfer(&self) -> Tree {
        build::infix(self.offer.net.tree(), Infix::And, self.answer.literal(self.takes))
    }

    /// Whether it is an interface of its instance, by its names or by its ports.
    pub fn is_interface(&self, scope: &Scope<'_>) -> bool {
        self.is_named || self.names.iter().all(|&name| scope.study.schema.signals[name].is_port)
    }

    pub fn rules(&self, scope: &Scope<'_>) -> Vec<Proposal> {
        let is_interface = self.is_interface(scope);
        let named =
            |name: SignalId, net: &Net| if is_interface { build::variable(name.index()) } else { net.tree() };
        let offer = named(self.names[0], &self.offer.net);
        let answer = named(self.names[1], &self.answer.net);
        let [taken, refused] = [self.takes, !self.takes]
            .map(|level| if level { answer.clone() } else { build::not(answer.clone()) });
        let after = |condition: &Tree, body: Tree| {
            build::infix(build::infix(offer.clone(), Infix::And, condition.clone()), Infix::ImpliesNext, body)
        };

        let mut rules = vec![("handshake", after(&refused, offer.clone()))];
        for &(net, name) in &self.payload {
            rules.push(("handshake", after(&refused, build::call(Function::Stable, [named(name, net)]))));
        }
        let topic = if is_interface { Topic::Interface } else { Topic::Behaviour };
        let evidence = bits::count(&self.stalled) as f64;
        let mut proposals = rules
            .iter()
            .map(|(name, rule)| Proposal::over_signals(name, topic, rule, evidence))
            .collect_vec();
        if is_interface {
            // These hold of some protocols only, which the test on the traces will tell.
            let usual = [
                after(&taken, build::not(offer.clone())),
                build::infix(taken.clone(), Infix::Implies, offer.clone()),
            ];
            let transfers = bits::count(&scope.study.truth(&self.transfer()).yes);
            let usual = usual.iter().filter(|_| transfers >= 4 * OCCASIONS);
            proposals
                .extend(usual.map(|rule| Proposal::over_signals("handshake", topic, rule, evidence / 2.0)));
            for &(net, name) in &self.payload {
                let rule = build::infix(
                    offer.clone(),
                    Infix::Implies,
                    build::call(Function::Known, [named(name, net)]),
                );
                let has_unknowns = scope.study.column(net.id, 0).known().is_some();
                proposals.extend(
                    has_unknowns.then(|| Proposal::over_signals("known_when", Topic::Reset, &rule, evidence)),
                );
            }
        }
        proposals
    }
}
