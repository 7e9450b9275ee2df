//! What an audit is asked to run.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::wgsl::Shader;

/// The contents of buffers, by group and binding.
pub type Buffers = BTreeMap<(u32, u32), Vec<u32>>;

/// One dispatch of a kernel.
#[derive(Clone, Debug)]
pub struct Launch {
    pub entry: String,
    pub workgroups: [u32; 3],
    /// A buffer that is not here holds zeros.
    pub buffers: Buffers,
}

impl Launch {
    /// One workgroup, on zeroed buffers.
    pub fn zeroed(entry: &str) -> Self {
        Self { entry: entry.to_owned(), workgroups: [1; 3], buffers: Buffers::new() }
    }
}

/// A kernel that ships, with a small dispatch of it.
pub struct Specimen {
    /// Distinct among those of one list.
    pub name: String,
    pub shader: Shader,
    pub launch: Launch,
}

impl Specimen {
    /// `buffers` go by their names in the WGSL. Those that the entry point does not use are ignored.
    pub fn new(
        name: String,
        shader: Shader,
        entry: &str,
        grid: [u32; 2],
        buffers: &[(&str, &[u32])],
    ) -> Result<Self> {
        let mut launch = Launch { workgroups: [grid[0], grid[1], 1], ..Launch::zeroed(entry) };
        for (wanted, binding) in shader.bindings(entry)? {
            let given = buffers.iter().find(|(name, _)| *name == wanted);
            let mut words = given.map_or_else(Vec::new, |(_, words)| words.to_vec());
            words.resize(words.len().max(1).next_multiple_of(4), 0);
            launch.buffers.insert((0, binding), words);
        }
        Ok(Self { name, shader, launch })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// Threads in a subgroup: a power of two, up to 128.
    pub subgroup: usize,
    /// Observe only this function and all that it calls.
    pub function: Option<&'a str>,
}
