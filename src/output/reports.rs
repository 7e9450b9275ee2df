//! Writes the result of `check`.

use std::path::Path;

use crate::check::{Checked, Lists};
use crate::error::Result;
use crate::report::{page, violations};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    #[value(alias = "xml")]
    Junit,
    #[value(alias = "htm")]
    Html,
}

/// As text it has no more than `shown` violations.
pub fn write_report(
    path: Option<&Path>,
    format: ReportFormat,
    checked: &Checked<'_>,
    lists: Lists<'_>,
    shown: usize,
) -> Result<()> {
    super::write(path, |out| match format {
        ReportFormat::Text => violations::text(out, checked, shown),
        ReportFormat::Json => violations::json(out, checked),
        ReportFormat::Junit => violations::junit(out, checked),
        ReportFormat::Html => page::violations(out, checked, lists.tested, lists.waived),
    })
}
