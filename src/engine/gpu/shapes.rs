//! The kernel shapes of an adapter, and the file that keeps those which `tune` found.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::gpu::Adapter;
use crate::wgsl::{self, Lanes, Shape};

const FORMAT: &str = "mangrove-tuning";
const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shapes {
    pub boolean: Shape,
    pub numeric: Shape,
}

#[derive(Default, Serialize, Deserialize)]
struct File {
    format: String,
    version: u32,
    adapters: BTreeMap<String, Shapes>,
}

impl Shapes {
    pub fn all(shape: Shape) -> Self {
        Self { boolean: shape, numeric: shape }
    }

    pub fn of(self, lanes: Lanes) -> Shape {
        if lanes == Lanes::Packed { self.boolean } else { self.numeric }
    }

    pub fn untuned(adapter: &Adapter) -> Self {
        let shape = if adapter.is_hardware() { Shape::HARDWARE } else { Shape::SOFTWARE };
        Self::all(Shape { subgroups: shape.subgroups && adapter.subgroups.is_some(), ..shape })
    }

    /// Those that `tune` stored, or else the defaults.
    pub fn current(adapter: &Adapter) -> Self {
        let stored = tuning_file().and_then(|path| Self::stored(adapter, &path));
        let shapes @ Self { boolean, numeric } = stored.unwrap_or_else(|| Self::untuned(adapter));
        let origin = if stored.is_some() { "tuned" } else { "default" };
        tracing::info!("{origin} kernel shapes: {boolean} for booleans; {numeric} for numbers");
        shapes
    }

    /// Those stored for the adapter, unless the file is missing or damaged, or they do not suit it.
    fn stored(adapter: &Adapter, path: &Path) -> Option<Self> {
        let shapes = *read(path)?.adapters.get(&key(adapter))?;
        [shapes.boolean, shapes.numeric].into_iter().all(|shape| suits(shape, adapter)).then_some(shapes)
    }

    pub fn store(self, adapter: &Adapter, path: &Path) -> Result<()> {
        let mut file = File { format: FORMAT.into(), version: VERSION, ..read(path).unwrap_or_default() };
        file.adapters.insert(key(adapter), self);
        let write = || {
            let folder = path.parent().unwrap_or(Path::new("."));
            std::fs::create_dir_all(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(&serde_json::to_vec_pretty(&file)?)?;
            draft.persist(path).map(drop).map_err(|refused| refused.error)
        };
        write().map_err(|cause| Error::io("write", path, &cause))
    }
}

pub fn suits(shape: Shape, adapter: &Adapter) -> bool {
    shape.is_valid()
        && shape.threads <= adapter.limits.threads
        && (adapter.subgroups.is_some() || !shape.subgroups)
}

/// `None` if the user has no cache directory.
pub fn tuning_file() -> Option<PathBuf> {
    let chosen = std::env::var_os("MANGROVE_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(chosen.or_else(|| Some(dirs::cache_dir()?.join("mangrove")))?.join("tuning.json"))
}

fn read(path: &Path) -> Option<File> {
    let bytes = std::fs::read(path).ok()?;
    let file = serde_json::from_slice::<File>(&bytes);
    let file = file.inspect_err(|cause| tracing::info!("ignoring {}: {cause}", path.display())).ok()?;
    (file.format == FORMAT && file.version == VERSION).then_some(file)
}

/// A new driver or a changed kernel makes old timings void.
fn key(adapter: &Adapter) -> String {
    let kernel = wgsl::fingerprint();
    format!("{} / {} / {} / kernel {kernel:016x}", adapter.name, adapter.backend, adapter.driver)
}
