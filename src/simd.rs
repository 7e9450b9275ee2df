//! The SIMD level that hot loops dispatch on.

use std::sync::LazyLock;

use fearless_simd::Level;

use crate::error::{Error, Result};

/// Names a level to use instead of the best one, so that tests reach every code path.
const OVERRIDE: &str = "MANGROVE_SIMD";

/// The levels that this processor has, best first.
pub fn available() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    let levels = [
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("avx512", best.as_avx512().map(Level::Avx512)),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("avx2", best.as_avx2().map(Level::Avx2)),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
        #[cfg(target_arch = "aarch64")]
        ("neon", best.as_neon().map(Level::Neon)),
        ("portable", Some(Level::fallback())),
    ];
    levels.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

/// The level in use and its name, or why the override cannot be met.
pub fn chosen() -> Result<(&'static str, Level)> {
    let levels = available();
    let wanted = std::env::var(OVERRIDE).ok().filter(|name| !name.is_empty());
    let found = levels.iter().find(|(name, _)| wanted.as_ref().is_none_or(|wanted| wanted == name));
    found.copied().ok_or_else(|| {
        let names: Vec<&str> = levels.iter().map(|(name, _)| *name).collect();
        Error::new(format!("{OVERRIDE} must be one of: {}", names.join(", ")))
    })
}

/// The level to pass to `fearless_simd::dispatch!`.
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> =
        LazyLock::new(|| chosen().map_or_else(|_| Level::new(), |(_, level)| level));
    *LEVEL
}
