//! WGSL that naga has accepted, and its translations.

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

use crate::error::{Error, Result};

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
        Ok(Self { name, source, module, info })
    }

    /// The name and binding number of each buffer that an entry point uses.
    pub fn bindings(&self, entry: &str) -> Result<Vec<(String, u32)>> {
        let position = self.module.entry_points.iter().position(|point| point.name == entry);
        let missing = || Error::new(format!("kernel {} has no entry point {entry}", self.name));
        let uses = self.info.get_entry_point(position.ok_or_else(missing)?);
        let used = self.module.global_variables.iter().filter(|&(handle, _)| !uses[handle].is_empty());
        Ok(used.filter_map(|(_, global)| Some((global.name.clone()?, global.binding?.binding))).collect())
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
            Target::Wgsl => Ok(self.source.clone().into_bytes()),
            Target::Spirv => {
                let info = validate(spv::supported_capabilities())?;
                let options = spv::Options { lang_version: (1, 3), ..Default::default() };
                let words = spv::write_vec(&self.module, &info, &options, None);
                Ok(words.map_err(|cause| failed(&cause))?.into_iter().flat_map(u32::to_le_bytes).collect())
            }
            Target::Msl => {
                let info = validate(msl::supported_capabilities())?;
                let options = msl::Options { lang_version: (2, 1), ..Default::default() };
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
