//! Compiled kernels, kept on disk between runs. Of wgpu's back ends only Vulkan has such a cache.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::adapter::Adapter;

/// A driver never drops a kernel from its cache, so one that has grown past this starts anew.
const MOST_BYTES: usize = 64 << 20;

/// Where Mangrove keeps what it has learned of adapters.
pub fn cache_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("MANGROVE_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("mangrove")))
}

#[derive(Debug)]
pub(super) struct PipelineCache {
    pub handle: wgpu::PipelineCache,
    path: PathBuf,
    /// Of the data that the file held, if it was sound.
    checksum: Option<u64>,
}

impl PipelineCache {
    /// `None` if the back end has no cache. A file that is missing or damaged gives an empty one.
    pub fn open(device: &wgpu::Device, adapter: &Adapter, folder: &Path) -> Option<Self> {
        if !device.features().contains(wgpu::Features::PIPELINE_CACHE) {
            return None;
        }
        let key = format!("{} / {} / {}", adapter.name, adapter.backend, adapter.driver);
        let path = folder.join(format!("pipelines-{:016x}.bin", xxh3_64(key.as_bytes())));
        let file = std::fs::read(&path).ok();
        let data = file.as_deref().and_then(verified);
        match (&file, data) {
            (_, Some(data)) => tracing::info!("{} bytes of kernels in {}", data.len(), path.display()),
            (Some(_), None) => tracing::info!("ignoring {}: it is damaged", path.display()),
            (None, None) => {}
        }

        let descriptor = wgpu::PipelineCacheDescriptor { label: None, data, fallback: true };
        // SAFETY: the checksum shows that `data` is what `get_data` gave. wgpu itself refuses the
        // data of another adapter or driver.
        let handle = unsafe { device.create_pipeline_cache(&descriptor) };
        Some(Self { handle, path, checksum: data.map(xxh3_64) })
    }

    /// Writes the file if there is anything new. A failure only costs the next run some time.
    pub fn save(&self) {
        let Some(data) = self.handle.get_data() else { return };
        if self.checksum != Some(xxh3_64(&data))
            && let Err(cause) = self.write(&data)
        {
            tracing::info!("cannot write {}: {cause}", self.path.display());
        }
    }

    fn write(&self, data: &[u8]) -> io::Result<()> {
        // Renaming would replace even a file that is read-only.
        if self.path.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        if data.len() > MOST_BYTES {
            return std::fs::remove_file(&self.path);
        }
        let folder = self.path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&xxh3_64(data).to_le_bytes())?;
        draft.write_all(data)?;
        draft.persist(&self.path).map(drop).map_err(|refused| refused.error)
    }
}

/// The data after a file's checksum, if they agree. wgpu checks only its own header, and a driver
/// may crash on damaged data.
fn verified(file: &[u8]) -> Option<&[u8]> {
    let (checksum, data) = file.split_first_chunk()?;
    (u64::from_le_bytes(*checksum) == xxh3_64(data)).then_some(data)
}
