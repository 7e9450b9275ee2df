//! Takes passages through the kernels: count, prefix sum, convert and narrow, in one submission.

use itertools::Itertools;

use super::census::Census;
use super::kernels::{self, Job, NARROWED_TOGETHER, RANKS_BYTES, Status, finding};
use super::passage::{Passage, Text};
use super::queue::{Queue, Scratch, Stage, Submission};
use super::session::Session;
use super::stop::Stop;
use super::tokens::{Planes, Tokens, Words};
use crate::gpu::Buffer;
use crate::read::table::Layout;

/// Gives `absorb` the tokens of each passage in turn. While it works, the next ones are in flight.
pub fn each_passage(
    session: &mut Session,
    text: &Text,
    mut absorb: impl FnMut(&mut Session, &Tokens) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let Session { queue, job, reader, body, .. } = *session;
    let layout = body.layout;
    reader.progress.begin("reading", Some(text.range.end - text.range.start));
    let mut absorbed = text.range.start;
    session.shrinking(|session| {
        let powers = queue.upload(bytemuck::cast_slice(kernels::powers_of_ten()))?;
        let flight = session.flight;
        let ranges = text.passages(layout, absorbed, flight.passage_bytes);
        let work = |range: Result<_, Stop>| {
            let passage =
                queue.timed(Stage::Read, || Passage::read(text, layout, range?, queue.spare_bytes()))?;
            tokenize(queue, job, layout, &powers, passage)
        };
        flight.run(ranges, work, |tokens| {
            absorb(session, &tokens)?;
            reader.progress.advance(tokens.passage.end - absorbed);
            absorbed = tokens.passage.end;
            queue.recycle(tokens.passage.into_bytes());
            Ok(())
        })
    })
}

fn tokenize(
    queue: &Queue,
    job: Job,
    layout: Layout,
    powers: &Buffer,
    passage: Passage,
) -> Result<Tokens, Stop> {
    let census = queue.timed(Stage::Read, || Census::of(passage.text(), layout));
    let uploaded = Uploaded::new(queue, job, layout, &passage, census)?;
    let short = census.integer_bits.map_or(Ok(None), |bits| uploaded.convert_short(bits))?;
    let Converted { line_ends, words, high } = match short {
        Some(converted) => converted,
        None => uploaded.convert(powers)?,
    };
    if !line_ends.is_sorted() || line_ends.last().is_some_and(|&last| last as usize > census.tokens) {
        return Err(queue.distrust("miscounted").into());
    }
    let planes = Planes { low: uploaded.low, high };
    Ok(Tokens { passage, count: census.tokens, line_ends, job: uploaded.job, words, planes })
}

/// A passage on the device, with the buffers that either conversion needs.
struct Uploaded<'a> {
    queue: &'a Queue,
    census: Census,
    job: Job,
    text: Scratch,
    status: Scratch,
    ranks: Scratch,
    line_ends: Scratch,
    low: Scratch,
}

struct ReadBack<const N: usize> {
    findings: u32,
    line_ends: Vec<u32>,
    planes: [Vec<u32>; N],
}

struct Converted {
    line_ends: Vec<u32>,
    words: Words,
    /// The plane of high words, if there is one.
    high: Option<Scratch>,
}

impl<'a> Uploaded<'a> {
    fn new(
        queue: &'a Queue,
        job: Job,
        layout: Layout,
        passage: &Passage,
        census: Census,
    ) -> Result<Self, Stop> {
        let Census { tokens, lines, .. } = census;
        let columns = match layout {
            Layout::Csv { .. } if lines > 0 && tokens.is_multiple_of(lines) => (tokens / lines).max(1),
            _ => 1,
        };
        let tiles = passage.tiles();
        let mut job = job.transposing(tokens, columns);
        job.tiles = tiles as u32;
        Ok(Self {
            queue,
            census,
            job,
            status: queue.scratch(size_of::<Status>() + 8 * tiles)?,
            ranks: queue.scratch(tiles * RANKS_BYTES)?,
            line_ends: queue.scratch(4 * lines)?,
            low: queue.scratch(4 * job.places().next_multiple_of(NARROWED_TOGETHER))?,
            text: queue.upload_text(passage.padded())?,
        })
    }

    /// Begins a submission that finds the tokens and then runs the kernel `entry`, which also takes `more` buffers.
    fn converting(&self, entry: &str, more: &[(&str, &Buffer)]) -> Result<Submission<'a>, Stop> {
        let tiles = self.job.tiles as usize;
        let own = [
            ("text", &*self.text),
            ("ranks", &self.ranks),
            ("line_ends", &self.line_ends),
            ("low", &self.low),
        ];
        let mut submission = self.queue.begin(self.job, self.status.clone())?;
        submission.dispatch(Stage::Count, "count", tiles, &own)?;
        submission.dispatch(Stage::PrefixSum, "scan", 1, &own)?;
        submission.dispatch(Stage::Convert, entry, tiles, &[&own, more].concat())?;
        Ok(submission)
    }

    /// Runs the submission. So many `words` of each of the `planes` come back.
    fn read_back<const N: usize>(
        &self,
        submission: Submission,
        planes: [&Buffer; N],
        words: usize,
    ) -> Result<ReadBack<N>, Stop> {
        let Census { tokens, lines, .. } = self.census;
        let reads = planes.into_iter().map(|plane| (plane, words)).chain([(&*self.line_ends, lines)]);
        let started = submission.start(Stage::ReadBack, &reads.collect_vec())?;
        let (status, reads) = self.queue.finish(started)?;
        if status.tokens as usize != tokens || status.lines as usize != lines {
            return Err(self.queue.distrust("miscounted").into());
        }
        let mut reads = reads.into_iter();
        let planes = std::array::from_fn(|_| reads.next().unwrap_or_default());
        Ok(ReadBack { findings: status.findings, line_ends: reads.next().unwrap_or_default(), planes })
    }

    /// Brings the values back in so many `bits` each, unless some token is no plain integer of 32 bits.
    fn convert_short(&self, bits: u32) -> Result<Option<Converted>, Stop> {
        let mut submission = self.converting("convert_short", &[])?;
        let groups = self.job.places().div_ceil(NARROWED_TOGETHER);
        let group_words = NARROWED_TOGETHER * bits as usize / 32;
        let words = groups * group_words;
        let ReadBack { findings, line_ends, planes: [values] } = if bits < 32 {
            let targets = (0..groups).map(|group| [(group * group_words) as u32, bits]).collect_vec();
            let targets = self.queue.upload(bytemuck::cast_slice(&targets))?;
            let narrowed = self.queue.scratch(4 * words)?;
            let buffers = [("targets", &*targets), ("values", &self.low), ("low", &narrowed)];
            submission.dispatch(Stage::ReadBack, "narrow", groups, &buffers)?;
            self.read_back(submission, [&narrowed], words)?
        } else {
            self.read_back(submission, [&self.low], words)?
        };
        let words = match (findings, bits) {
            (0, 8) => Words::Bytes(values),
            (0 | finding::NEGATIVE, 16) => Words::Halves(values),
            (0 | finding::PAST_I32, 32) => Words::Unsigned(values),
            (finding::NEGATIVE, 32) => Words::Signed(values),
            _ => return Ok(None),
        };
        Ok(Some(Converted { line_ends, words, high: None }))
    }

    fn convert(&self, powers: &Buffer) -> Result<Converted, Stop> {
        let places = self.job.places();
        let high_plane = self.queue.scratch(4 * places)?;
        let tag_plane = self.queue.scratch(4 * places)?;
        let submission =
            self.converting("convert", &[("high", &high_plane), ("tags", &tag_plane), ("powers", powers)])?;
        let ReadBack { line_ends, planes: [low, high, tags], .. } =
            self.read_back(submission, [&self.low, &high_plane, &tag_plane], places)?;
        Ok(Converted { line_ends, words: Words::Tagged { low, high, tags }, high: Some(high_plane) })
    }
}
