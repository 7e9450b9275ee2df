//! The file that keeps what `tune` found of each adapter.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::shapes::{Shapes, suits};
use crate::error::{Error, Result};
use crate::gpu::{Adapter, cache_folder};
use crate::wgsl;

const FORMAT: &str = "mangrove-tuning";
const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Tuning {
    format: String,
    version: u32,
    adapters: BTreeMap<String, Shapes>,
    #[serde(default)]
    crossovers: BTreeMap<String, Crossover>,
}

/// The sizes of job from which an adapter beats all the cores beside it. `None` if it never does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crossover {
    /// The values to scan.
    pub engine: Option<u64>,
    /// The bytes of a table's text.
    pub parser: Option<u64>,
}

impl Tuning {
    /// Empty if the file is missing or damaged.
    pub fn read() -> Self {
        let read = |path: PathBuf| {
            let file = serde_json::from_slice::<Self>(&std::fs::read(&path).ok()?);
            file.inspect_err(|cause| tracing::info!("ignoring {}: {cause}", path.display())).ok()
        };
        path()
            .and_then(read)
            .filter(|file| file.format == FORMAT && file.version == VERSION)
            .unwrap_or_default()
    }

    /// Those that are stored for the adapter if they suit it, or else the defaults.
    pub fn shapes(&self, adapter: &Adapter) -> Shapes {
        let stored = self.adapters.get(&key(adapter)).copied();
        let stored = stored.filter(|shapes| suits(shapes.boolean, adapter) && suits(shapes.numeric, adapter));
        let shapes @ Shapes { boolean, numeric } = stored.unwrap_or_else(|| Shapes::untuned(adapter));
        let origin = if stored.is_some() { "tuned" } else { "default" };
        tracing::info!("{origin} kernel shapes: {boolean} for booleans; {numeric} for numbers");
        shapes
    }

    pub fn crossover(&self, adapter: &Adapter) -> Option<Crossover> {
        self.crossovers.get(&key(adapter)).copied()
    }

    /// Of all adapters. Finding out which one is there takes longer than most jobs.
    pub fn crossovers(&self) -> impl Iterator<Item = Crossover> {
        self.crossovers.values().copied()
    }

    /// Adds to the file, and tells where that is.
    pub fn store(adapter: &Adapter, shapes: Shapes, crossover: Option<Crossover>) -> Result<PathBuf> {
        let path = path().ok_or_else(|| Error::new("there is no cache directory; set MANGROVE_CACHE"))?;
        let mut file = Self { format: FORMAT.into(), version: VERSION, ..Self::read() };
        file.adapters.insert(key(adapter), shapes);
        file.crossovers.extend(crossover.map(|crossover| (key(adapter), crossover)));
        let write = || {
            let folder = path.parent().unwrap_or(Path::new("."));
            std::fs::create_dir_all(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(&serde_json::to_vec_pretty(&file)?)?;
            draft.persist(&path).map(drop).map_err(|refused| refused.error)
        };
        write().map_err(|cause| Error::io("write", &path, &cause))?;
        Ok(path)
    }
}

fn path() -> Option<PathBuf> {
    Some(cache_folder()?.join("tuning.json"))
}

/// A new driver or a changed kernel makes old timings void.
fn key(adapter: &Adapter) -> String {
    let kernel = wgsl::fingerprint();
    format!("{} / {} / {} / kernel {kernel:016x}", adapter.name, adapter.backend, adapter.driver)
}
