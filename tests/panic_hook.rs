//! The panic hook belongs to the program that calls the library. It is one for the whole process, so
//! this test has a process to itself.

use std::panic::{self, PanicHookInfo};

type Hook = Box<dyn Fn(&PanicHookInfo<'_>) + Send + Sync>;

#[test]
fn the_library_leaves_the_hosts_hook_in_place() {
    // What it captures gives the hook an address of its own.
    let usual = panic::take_hook();
    let hook: Hook = Box::new(move |info| usual(info));
    let address = (&raw const *hook).addr();
    panic::set_hook(hook);

    let trace = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/paused.fst");
    let options = mangrove::Options::default().templates("n > 0").keep(mangrove::Keep::All);
    assert_eq!(mangrove::mine(&[trace], &options.engine(mangrove::Processor::Gpu)).unwrap().len(), 1);

    let hook = panic::take_hook();
    assert_eq!((&raw const *hook).addr(), address);
}
