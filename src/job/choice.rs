//! What `auto` picks, and why.

use super::options::Processor;

/// The values that each CPU thread must have to scan for a GPU to win. Starting one takes half a second,
/// and a thread gets through about this many in that time.
pub const VALUES_PER_THREAD: u64 = 1 << 32;

/// Whether to use the GPU, and the reason. `has_hardware` is asked last, as it takes time.
pub fn choose(asked: Processor, is_large: bool, has_hardware: impl FnOnce() -> bool) -> (bool, &'static str) {
    match asked {
        Processor::Gpu => (true, "it was asked for"),
        Processor::Cpu => (false, "it was asked for"),
        Processor::Auto if !is_large => (false, "the job is too small to repay starting a GPU"),
        Processor::Auto if has_hardware() => (true, "the job is large and there is a hardware adapter"),
        Processor::Auto => {
            (false, "there is no hardware adapter, and a software one is slower than native code")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auto_takes_only_hardware_and_only_for_large_jobs() {
        let picks = |asked, is_large, has_hardware| choose(asked, is_large, || has_hardware).0;
        assert!(picks(Processor::Auto, true, true) && picks(Processor::Gpu, false, false));
        assert!(
            !picks(Processor::Auto, true, false)
                && !picks(Processor::Auto, false, true)
                && !picks(Processor::Cpu, true, true)
        );
    }
}
