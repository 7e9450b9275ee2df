//! What is known of a signal besides its values.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Texts;
use crate::value::{Kind, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    /// The scopes and the signal's own name, joined by dots.
    pub name: String,
    /// The enclosing scopes, outermost first. An escaped name may hold a dot that is no scope.
    pub scope: Arc<[String]>,
    /// How many of those scopes name the instance that declares it. The rest are blocks, subroutines
    /// or structures inside that instance.
    pub instance_depth: usize,
    /// Whether the dump shows the same net in an instance around its own.
    pub is_port: bool,
    /// Whether it is a variable of a function or a task, which holds what the latest call left.
    pub is_in_subroutine: bool,
    /// For a member of an interface that its instance has as a port: the member's scopes and name where
    /// the interface is declared. Simulators let no path from outside go through such a port.
    pub outer_path: Option<Arc<[String]>>,
    pub kind: Kind,
    /// The declared width in bits; a table declares none.
    pub width: Option<u32>,
    /// Whether the declared bits were read as two's complement.
    pub signed: bool,
    /// The declared `[left:right]`, whose right end is the low bit.
    pub indices: Option<(i64, i64)>,
    /// False for a signal that was read only because a formula names it, and for a copy of the clock.
    pub mined: bool,
    /// Signals with different numbers are never related; `None` goes with any.
    pub comparability: Option<u32>,
    /// For an enumeration, the texts that its integers stand for.
    pub texts: Option<Arc<Texts>>,
    /// Present if it only shows a value from another clock's domain.
    pub crossing: Option<Crossing>,
}

/// A stage of a synchroniser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crossing {
    /// Equal for the stages that show one value.
    pub origin: usize,
    /// The cycles by which it follows the first stage.
    pub age: usize,
}

impl Signal {
    /// A mined signal outside any scope, with nothing declared.
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self {
            name: name.into(),
            scope: Arc::default(),
            instance_depth: 0,
            is_port: false,
            is_in_subroutine: false,
            outer_path: None,
            kind,
            width: None,
            signed: false,
            indices: None,
            mined: true,
            comparability: None,
            texts: None,
            crossing: None,
        }
    }

    /// The same signal as an enumeration.
    pub fn with_texts(self, texts: Texts) -> Self {
        // A number that all enumerations share keeps them out of the classes of integers with equal values.
        Self { kind: Kind::Integer, comparability: Some(u32::MAX), texts: Some(Arc::new(texts)), ..self }
    }

    pub fn is_text(&self) -> bool {
        self.texts.is_some()
    }

    /// The text that a value of its column stands for, if it is an enumeration.
    pub fn text(&self, value: &Value) -> Option<&str> {
        self.texts.as_ref()?.get(value)
    }

    /// The path of the instance that declares it.
    pub fn instance(&self) -> &[String] {
        &self.scope[..self.instance_depth]
    }

    /// The name without its scopes.
    pub fn leaf(&self) -> &str {
        let prefix: usize = self.scope.iter().map(|scope| scope.len() + 1).sum();
        self.name.get(prefix..).unwrap_or(&self.name)
    }
}
