//! Daikon's declarations and samples.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| mangrove_fuzz::read_both_ways("decl-version 2.0\n", data));
