//! The template language, from text to typed programs.
#![no_main]

// With a newline the text cannot be taken for the name of a file.
libfuzzer_sys::fuzz_target!(|text: &str| drop(mangrove::unstable::template::programs(&[format!(
    "{text}\n"
)])));
