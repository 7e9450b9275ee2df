//! What the readers' targets share.

use std::io::Cursor;
use std::path::Path;
use std::sync::Once;

use mangrove::unstable::progress::Progress;
use mangrove::unstable::read::{FORCED_LENGTH, ReadOptions, Reader, Source, Unknown};
use mangrove::unstable::trace::{Store, Trace};
use mangrove::unstable::value::{Kind, Value};

/// Reads `start` and then `data`, whole and in tiny pieces, and checks that both give the same
/// sound result. The length of `data` picks the options, so that a seed is a plain trace.
pub fn read_both_ways(start: &str, data: &[u8]) {
    static POOL: Once = Once::new();
    POOL.call_once(|| {
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap()
    });
    let pick = data.len();
    let options = ReadOptions {
        clock: (pick % 2 == 1).then(|| "clk".into()),
        unknown: [None, None, Some(Unknown::Zero), None, Some(Unknown::Fail)][pick % 5],
        time: pick.is_multiple_of(7).then(|| "t".into()),
        signed: pick.is_multiple_of(11).then(|| "*".into()).into_iter().collect(),
        split_wide: pick.is_multiple_of(3),
        ..ReadOptions::default()
    };
    let bytes = [start.as_bytes(), data].concat();
    let read = |length| {
        FORCED_LENGTH.set(length);
        let (store, progress) = (&Store::new(1 << 30), &Progress::default());
        let reader =
            Reader { options: &options, named: &[], only_named: false, reset: None, store, progress };
        let reading =
            reader.read_source(Source::stream("input", Cursor::new(bytes.clone())), Path::new("-"), None);
        reading.map(|reading| (reading.traces.iter().map(content).collect::<Vec<_>>(), reading.warnings))
    };
    assert_eq!(read(None), read(Some(1 + pick % 61)));
}

type Content = (Vec<(String, Kind, Vec<Option<Value>>)>, Vec<u64>, Option<String>);

/// The signals' values, the gaps and the last label, once what a trace promises has been checked.
fn content(trace: &Trace) -> Content {
    let instants = trace.table.instants();
    assert!(
        instants > 0 && trace.gaps.is_sorted() && trace.gaps.iter().all(|&gap| 0 < gap && gap < instants)
    );
    let names: std::collections::HashSet<_> = trace.signals.iter().map(|signal| &signal.name).collect();
    assert_eq!(names.len(), trace.signals.len());
    let signals = trace.signals.iter().enumerate().map(|(number, signal)| {
        assert_eq!(trace.table.kinds[number], signal.kind);
        let mut values = Vec::new();
        for chunk in trace.table.chunks(number as u32) {
            let column = chunk.load().unwrap();
            values.extend((0..column.len()).map(|index| column.value(index, signal.kind)));
        }
        assert!(
            values.len() as u64 == instants
                && values.iter().flatten().all(|value| value.kind() == signal.kind)
        );
        (signal.name.clone(), signal.kind, values)
    });
    (signals.collect(), trace.gaps.clone(), trace.timeline.label(instants - 1).unwrap())
}
