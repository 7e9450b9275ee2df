//! The sizes past which a trace is refused.

pub const SCOPES: usize = 1024;
pub const NAME: usize = 64 << 10;
/// This bounds a comment in a VCD, and a line of a CSV or Daikon file, too.
pub const TOKEN: usize = 16 << 20;

pub const TOO_DEEP: &str = "scopes nest deeper than the limit of 1,024";
pub const LONG_NAME: &str = "a name is longer than the limit of 64 KiB";
pub const LONG_TOKEN: &str = "a token is longer than the limit of 16 MiB";
pub const LONG_LINE: &str = "a line is longer than the limit of 16 MiB";
