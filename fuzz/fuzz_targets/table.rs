//! CSV and `.mangrove` text.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| mangrove_fuzz::read_both_ways("", data));
