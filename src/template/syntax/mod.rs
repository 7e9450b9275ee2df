//! Formulas as written: their tree, and the way from text to it and back.

pub mod build;
mod lexer;
mod parser;
mod print;
mod source;

pub use parser::{Functions, Line, parse};
pub use print::{MOST_IN_DECIMAL, Pattern, quote, quote_text};
pub use source::{Fault, Source, Span};

use std::sync::Arc;

use itertools::Itertools;

use crate::value::Value;

/// Whether `text` may stand before a formula, as its label.
pub fn is_label(text: &str) -> bool {
    !text.is_empty() && lexer::identifier_length(text) == text.len()
}

/// A node of a formula, with the user's functions already expanded.
#[derive(Clone, Debug)]
pub struct Expr {
    pub head: Head,
    pub args: Vec<Arc<Expr>>,
    pub span: Span,
    /// Levels of operations below and including this one.
    depth: usize,
    /// Nodes, counting a shared one each time that it is used.
    size: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Head {
    Literal(Value),
    /// A value of an enumeration, written in double quotes.
    Text(Arc<str>),
    /// A name that is not resolved yet. A quoted one is always a whole signal's.
    Name {
        text: String,
        quoted: bool,
    },
    /// A position among the template's variables.
    Variable(usize),
    /// A position among the template's mined constants.
    Constant(usize),
    Prefix(Prefix),
    Infix(Infix),
    Conditional,
    Call(Function),
    /// `x[i]` or `x[high:low]`.
    Bits,
    /// The first argument is one of the others.
    In,
    /// `##[first:last] b`, with those three arguments.
    Window,
    /// `a ##[first:last] b`, with those four.
    Sequence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    Not,
    Invert,
    Minus,
}

impl Prefix {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Not => "!",
            Self::Invert => "~",
            Self::Minus => "-",
        }
    }
}

/// How tightly `##`, `?:`, `in` and the prefixes bind, on the scale of [`Infix::precedence`].
const DELAY: u8 = 1;
const CONDITIONAL: u8 = 2;
const MEMBERSHIP: u8 = 9;
const PREFIX: u8 = 13;

macro_rules! infix_operators {
    ($($name:ident $symbol:literal $precedence:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Infix { $($name),* }

        impl Infix {
            fn from_symbol(symbol: &str) -> Option<Self> {
                match symbol { $($symbol => Some(Self::$name),)* _ => None }
            }

            pub fn symbol(self) -> &'static str {
                match self { $(Self::$name => $symbol),* }
            }

            fn precedence(self) -> u8 {
                match self { $(Self::$name => $precedence),* }
            }
        }
    };
}

infix_operators! {
    Implies "->" 0, ImpliesNext "|=>" 0,
    Or "||" 3, And "&&" 4, BitOr "|" 5, BitXor "^" 6, BitAnd "&" 7,
    Equal "==" 8, NotEqual "!=" 8,
    Less "<" 9, LessEqual "<=" 9, Greater ">" 9, GreaterEqual ">=" 9,
    ShiftLeft "<<" 10, ShiftRight ">>" 10,
    Add "+" 11, Subtract "-" 11,
    Multiply "*" 12, Divide "/" 12, Remainder "%" 12,
}

impl Infix {
    pub fn is_implication(self) -> bool {
        matches!(self, Self::Implies | Self::ImpliesNext)
    }
}

macro_rules! functions {
    ($($variant:ident $name:literal $arity:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Function { $($variant),* }

        impl Function {
            const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            fn arity(self) -> std::ops::RangeInclusive<usize> {
                match self { $(Self::$variant => $arity),* }
            }
        }
    };
}

functions! {
    Min "min" 2..=usize::MAX, Max "max" 2..=usize::MAX, Abs "abs" 1..=1,
    Popcount "popcount" 1..=1, Onehot "onehot" 1..=usize::MAX, Onehot0 "onehot0" 1..=usize::MAX,
    Wrap "wrap" 2..=2, Signed "signed" 2..=2, Width "width" 1..=1,
    Sqrt "sqrt" 1..=1, Log "log" 1..=1, Exp "exp" 1..=1, Pow "pow" 2..=2,
    Past "past" 1..=2, Rose "rose" 1..=1, Fell "fell" 1..=1, Stable "stable" 1..=usize::MAX,
    Times "times" 1..=1, Last "last" 2..=2, Inorder "inorder" 4..=4,
    Known "known" 1..=usize::MAX, AfterReset "after_reset" 0..=0,
    Ago "ago" 2..=2, Within "within" 2..=2, Oldest "oldest" 3..=3, Gated "gated" 2..=2,
}

impl Function {
    /// Whether a formula may call it. The others are what windows and `inorder` are made of.
    fn is_public(self) -> bool {
        !matches!(self, Self::Ago | Self::Within | Self::Oldest | Self::Gated)
    }

    /// Whether it takes a monitor to work out.
    pub fn is_monitor(self) -> bool {
        use Function::*;
        matches!(self, Times | Last | Inorder | Known | AfterReset | Within | Oldest | Gated)
    }
}

impl Expr {
    pub fn new(head: Head, args: Vec<Arc<Self>>, span: Span) -> Arc<Self> {
        let depth = args.iter().map(|arg| arg.depth + 1).max().unwrap_or(0);
        let size = args.iter().fold(1, |size: usize, arg| size.saturating_add(arg.size));
        Arc::new(Self { head, args, span, depth, size })
    }

    /// A node that takes this one's place in the text.
    pub fn with(&self, head: Head, args: Vec<Arc<Self>>) -> Arc<Self> {
        Self::new(head, args, self.span)
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// What a formula says once all its guards are true.
    pub fn body(&self) -> &Self {
        match self.head {
            Head::Infix(op) if op.is_implication() => self.args[1].body(),
            _ => self,
        }
    }

    /// Every node, parents first, left to right.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.args.iter().rev().map(|arg| &**arg));
            Some(next)
        })
    }

    /// The variable at each place that has one, from left to right.
    pub fn variables(&self) -> impl Iterator<Item = usize> {
        self.walk()
            .filter_map(|node| if let Head::Variable(variable) = node.head { Some(variable) } else { None })
    }

    /// The formula with its variables numbered as they appear, and the old number of each.
    pub fn renumbered(&self) -> (Arc<Self>, Vec<usize>) {
        let old: Vec<usize> = self.variables().unique().collect();
        let renumbered = self.substitute(|node| {
            let new = old.iter().position(|&old| node.head == Head::Variable(old))?;
            Some(node.with(Head::Variable(new), Vec::new()))
        });
        (renumbered, old)
    }

    /// Rebuilds the tree. Where `replace` gives a node, it stands for the whole subtree.
    pub fn rewrite<E>(
        &self,
        replace: &mut impl FnMut(&Self) -> Result<Option<Arc<Self>>, E>,
    ) -> Result<Arc<Self>, E> {
        if let Some(replacement) = replace(self)? {
            return Ok(replacement);
        }
        let args = self.args.iter().map(|arg| arg.rewrite(replace)).collect::<Result<_, _>>()?;
        Ok(self.with(self.head.clone(), args))
    }

    /// [`Expr::rewrite`] where nothing can go wrong.
    pub fn substitute(&self, mut replace: impl FnMut(&Self) -> Option<Arc<Self>>) -> Arc<Self> {
        let Ok(rewritten) = self.rewrite(&mut |node| Ok::<_, std::convert::Infallible>(replace(node)));
        rewritten
    }

    pub fn fault<T>(&self, cause: impl Into<String>) -> Result<T, Fault> {
        Err(Fault::new(self.span, cause))
    }
}
