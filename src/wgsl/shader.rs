//! WGSL that naga has accepted, and its translations.

use foldhash::HashSet;
use itertools::Itertools;
use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

use crate::error::{Error, Result};

/// WGSL asks for the first, which naga refuses. The second is safe, as no vote depends on which threads take part.
const SUBGROUP_DIRECTIVES: &str = "enable subgroups;\ndiagnostic(off, subgroup_uniformity);\n\n";

/// A language that a kernel can be printed in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Target {
    /// What Mangrove generates
    #[default]
    Wgsl,
    /// Binary SPIR-V 1.3, for Vulkan
    Spirv,
    /// Metal Shading Language 2.1
    Msl,
    /// HLSL of shader model 6.0, for Direct3D 12
    Hlsl,
}

/// Valid WGSL that needs no optional feature but subgroups.
#[derive(Debug)]
pub struct Shader {
    pub name: String,
    pub source: String,
    pub module: naga::Module,
    pub info: ModuleInfo,
    /// Whether workgroup memory must start as zeros, as WGSL promises.
    pub needs_zeroing: bool,
}

impl Shader {
    /// An error underlines the place in `source`.
    pub fn new(name: impl Into<String>, source: impl Into<String>) -> Result<Self> {
        let (name, source) = (name.into(), source.into());
        let invalid =
            |report: String| Error::new(format!("kernel {name} is invalid:\n{}", report.trim_end()));
        let module = naga::front::wgsl::parse_str(&source)
            .map_err(|cause| invalid(cause.emit_to_string_with_path(&source, name.as_str())))?;
        let info = Validator::new(ValidationFlags::all(), Capabilities::SUBGROUP)
            .validate(&module)
            .map_err(|cause| invalid(cause.emit_to_string_with_path(&source, &name)))?;
        Ok(Self { name, source, module, info, needs_zeroing: true })
    }

    /// For a kernel that writes its workgroup memory before it reads any.
    pub fn without_zeroing(self) -> Self {
        Self { needs_zeroing: false, ..self }
    }

    /// One module with the entry points of all. If there are several, the names that kernel `i`
    /// declares end in `_ki`.
    pub fn merge(mut shaders: Vec<Self>) -> Result<Self> {
        if let Some(only) = (shaders.len() == 1).then(|| shaders.pop()).flatten() {
            return Ok(only);
        }
        let renamed = shaders.iter().enumerate().map(|(number, shader)| {
            format!("// Kernel {number}: {}\n\n{}", shader.name, shader.with_suffix(&format!("_k{number}")))
        });
        Self::new("kernels", renamed.collect::<Vec<_>>().join("\n"))
    }

    fn with_suffix(&self, suffix: &str) -> String {
        let module = &self.module;
        let declared: HashSet<&String> = (module.functions.iter().map(|(_, function)| &function.name))
            .chain(module.global_variables.iter().map(|(_, global)| &global.name))
            .chain(module.constants.iter().map(|(_, constant)| &constant.name))
            .chain(module.types.iter().map(|(_, declared)| &declared.name))
            .flatten()
            .chain(module.entry_points.iter().map(|point| &point.name))
            .collect();
        let mut renamed = String::new();
        for line in self.source.split_inclusive('\n') {
            let (code, comment) = line.split_at(line.find("//").unwrap_or(line.len()));
            for (_, token) in &code.chars().chunk_by(|&each| each.is_alphanumeric() || each == '_') {
                let token: String = token.collect();
                renamed.extend([token.as_str(), if declared.contains(&token) { suffix } else { "" }]);
            }
            renamed += comment;
        }
        renamed
    }

    /// The name and binding number of each buffer that an entry point uses.
    pub fn bindings(&self, entry: &str) -> Result<Vec<(String, u32)>> {
        let position = self.module.entry_points.iter().position(|point| point.name == entry);
        let missing = || Error::new(format!("kernel {} has no entry point {entry}", self.name));
        let uses = self.info.get_entry_point(position.ok_or_else(missing)?);
        let used = self.module.global_variables.iter().filter(|&(handle, _)| !uses[handle].is_empty());
        Ok(used.filter_map(|(_, global)| Some((global.name.clone()?, global.binding?.binding))).collect())
    }

    /// Each buffer at its binding number, and the buffers' sizes after them all.
    fn metal_slots(&self) -> msl::EntryPointResourceMap {
        let target =
            |slot: u32| msl::BindTarget { buffer: Some(slot as u8), mutable: true, ..Default::default() };
        let bindings = self.module.global_variables.iter().filter_map(|(_, global)| global.binding);
        let resources: msl::BindingMap = bindings.map(|place| (place, target(place.binding))).collect();
        let sizes_buffer = resources.keys().map(|place| place.binding as u8 + 1).max();
        let slots = msl::EntryPointResources { resources, sizes_buffer, immediates_buffer: None };
        self.module.entry_points.iter().map(|point| (point.name.clone(), slots.clone())).collect()
    }

    pub fn translate(&self, target: Target) -> Result<Vec<u8>> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::new(format!("cannot translate kernel {} to {target:?}: {cause}", self.name))
        };
        // A back end may panic on what it does not support.
        let validate = |supported: Capabilities| {
            let mut validator = Validator::new(ValidationFlags::all(), supported);
            validator.validate(&self.module).map_err(|cause| failed(&cause))
        };
        match target {
            Target::Wgsl => {
                let votes = self.source.contains("subgroupAny(");
                Ok([if votes { SUBGROUP_DIRECTIVES } else { "" }, &self.source].concat().into_bytes())
            }
            Target::Spirv => {
                let info = validate(spv::supported_capabilities())?;
                let options = spv::Options { lang_version: (1, 3), ..Default::default() };
                let words = spv::write_vec(&self.module, &info, &options, None);
                Ok(words.map_err(|cause| failed(&cause))?.into_iter().flat_map(u32::to_le_bytes).collect())
            }
            Target::Msl => {
                let info = validate(msl::supported_capabilities())?;
                let options = msl::Options {
                    lang_version: (2, 1),
                    per_entry_point_map: self.metal_slots(),
                    ..Default::default()
                };
                let (text, written) = msl::write_string(&self.module, &info, &options, &Default::default())
                    .map_err(|cause| failed(&cause))?;
                let refused = written.entry_point_names.into_iter().find_map(Result::err);
                refused.map_or(Ok(text.into_bytes()), |cause| Err(failed(&cause)))
            }
            Target::Hlsl => {
                let info = validate(hlsl::supported_capabilities())?;
                let options = hlsl::Options { shader_model: hlsl::ShaderModel::V6_0, ..Default::default() };
                let mut text = String::new();
                let written = hlsl::Writer::new(&mut text, &options, &Default::default())
                    .write(&self.module, &info, None)
                    .map_err(|cause| failed(&cause))?;
                let refused = written.entry_point_names.into_iter().find_map(Result::err);
                refused.map_or(Ok(text.into_bytes()), |cause| Err(failed(&cause)))
            }
        }
    }
}
