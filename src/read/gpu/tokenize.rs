//! Takes passages through the kernels: count, prefix sum, convert.

use super::Stop;
use super::kernels::{self, Job, RANKS_BYTES, Status, finding};
use super::passage::{Passage, Text};
use super::session::{Dispatch, Scratch, Session, Stage, Started};
use super::tokens::{Planes, Tokens, Words};
use crate::gpu::Recording;
use crate::read::table::Layout;

/// After `convert_short` fails on a passage, this many go straight to `convert`.
const PATIENCE: u32 = 15;

/// A passage on the device, with what `count` and `scan` make of it.
struct Uploaded {
    passage: Passage,
    text: Scratch,
    status: Scratch,
    ranks: Scratch,
}

struct Converting {
    uploaded: Uploaded,
    totals: Status,
    job: Job,
    planes: Planes,
    started: Started,
}

/// Gives `absorb` the tokens of each passage in turn. While it works, the device converts the next.
pub fn each_passage(
    session: &mut Session,
    text: &Text,
    mut absorb: impl FnMut(&mut Session, &Tokens) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let progress = session.reader.progress;
    progress.begin("reading", Some(text.range.end - text.range.start));
    let mut absorbed = text.range.start;
    session.shrinking(|session| {
        let (mut start, mut spare, mut converting) = (absorbed, Passage::default(), None);
        let mut converter =
            Converter { powers: session.upload(bytemuck::cast_slice(kernels::powers_of_ten()))?, wait: 0 };
        while absorbed < text.range.end {
            let mut next = None;
            if start < text.range.end {
                let mut passage = std::mem::take(&mut spare);
                session.timed(Stage::Read, |session| {
                    passage.fill(text, session.body.layout, start, session.passage_bytes)
                })?;
                start = passage.end;
                let (uploaded, totals) = count(session, passage)?;
                next = Some(converter.start(session, uploaded, totals)?);
            }
            if let Some(previous) = std::mem::replace(&mut converting, next) {
                let tokens = converter.finish(session, previous)?;
                absorb(session, &tokens)?;
                progress.advance(tokens.passage.end - absorbed);
                (absorbed, spare) = (tokens.passage.end, tokens.passage);
            }
        }
        Ok(())
    })
}

fn count(session: &mut Session, passage: Passage) -> Result<(Uploaded, Status), Stop> {
    let tiles = passage.tiles();
    let text = session.upload_text(passage.padded())?;
    let status = session.scratch(size_of::<Status>() + 8 * tiles)?;
    let ranks = session.scratch(tiles * RANKS_BYTES)?;
    let mut job = session.job;
    job.tiles = tiles as u32;
    let buffers = &[("text", &*text), ("ranks", &ranks)];
    let mut start = |stage, entry, workgroups| {
        session.start(
            Recording::default(),
            Dispatch { stage, entry, workgroups, job, status: &status, buffers, reads: &[] },
        )
    };
    let (count, scan) = (start(Stage::Count, "count", tiles)?, start(Stage::PrefixSum, "scan", 1)?);
    session.finish(count)?;
    Ok((Uploaded { passage, text, status, ranks }, session.finish(scan)?.0))
}

struct Converter {
    powers: Scratch,
    /// The passages to go before `convert_short` gets another try.
    wait: u32,
}

impl Converter {
    fn start(
        &mut self,
        session: &mut Session,
        uploaded: Uploaded,
        totals: Status,
    ) -> Result<Converting, Stop> {
        let (tokens, lines) = (totals.tokens as usize, totals.lines as usize);
        if tokens.max(lines) > uploaded.passage.text().len() {
            return Err(session.distrust("miscounted").into());
        }
        let columns = match session.body.layout {
            Layout::Csv { .. } if lines > 0 && tokens.is_multiple_of(lines) => (tokens / lines).max(1),
            _ => 1,
        };
        let job = session.job.transposing(tokens, columns);
        let is_short = self.wait == 0;
        self.wait = self.wait.saturating_sub(1);
        let (line_ends, mut plane) = (session.scratch(4 * lines)?, || session.scratch(4 * job.places()));
        let low = plane()?;
        let (high, tags) = if is_short { None } else { Some((plane()?, plane()?)) }.unzip();

        let Uploaded { passage, text, status, ranks } = &uploaded;
        let mut buffers = vec![("text", &**text), ("ranks", ranks), ("powers", &self.powers)];
        let mut reads = Vec::new();
        for (name, buffer, words) in [
            ("line_ends", Some(&line_ends), lines),
            ("low", Some(&low), job.places()),
            ("high", high.as_ref(), job.places()),
            ("tags", tags.as_ref(), job.places()),
        ] {
            buffers.extend(buffer.map(|buffer| (name, &**buffer)));
            reads.extend(buffer.map(|buffer| (&**buffer, words)));
        }
        let (entry, workgroups) = (if is_short { "convert_short" } else { "convert" }, passage.tiles());
        let dispatch = Dispatch {
            stage: Stage::Convert,
            entry,
            workgroups,
            job,
            status,
            buffers: &buffers,
            reads: &reads,
        };
        let started = session.start(Recording::default(), dispatch)?;
        Ok(Converting { uploaded, totals, job, planes: Planes { low, high }, started })
    }

    fn finish(&mut self, session: &mut Session, converting: Converting) -> Result<Tokens, Stop> {
        let Converting { uploaded, totals, job, planes, started } = converting;
        let (status, reads) = session.finish(started)?;
        let mut reads = reads.into_iter();
        let mut read = || reads.next().unwrap_or_default();
        let (line_ends, low) = (read(), read());
        let words = match status.findings {
            _ if planes.high.is_some() => Words::Tagged { low, high: read(), tags: read() },
            0 | finding::PAST_I32 => Words::Unsigned(low),
            finding::NEGATIVE => Words::Signed(low),
            _ => {
                tracing::debug!("the text before byte {} is not all short integers", uploaded.passage.end);
                self.wait = PATIENCE + 1;
                let again = self.start(session, uploaded, totals)?;
                return self.finish(session, again);
            }
        };
        if !line_ends.is_sorted() || line_ends.last() > Some(&totals.tokens) {
            return Err(session.distrust("miscounted").into());
        }
        Ok(Tokens { passage: uploaded.passage, count: totals.tokens as usize, line_ends, job, words, planes })
    }
}
