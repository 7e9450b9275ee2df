//! A design as gates and latches: from Verilog, through the user's Yosys, to something that can be run.
//!
//! Yosys gives word-level cells, and this module turns those into gates itself. That way each operator treats `x`
//! as a Verilog simulator does, and the design's arithmetic shares its gates with that of the formulas.

mod abc;
mod cells;
mod design;
mod graph;
mod json;
mod memory;
mod merge;
mod order;
mod process;
mod replay;
mod sat;
mod source;
mod stepper;
pub mod tape;
mod ternary;
mod unroll;
mod yosys;

pub use abc::Abc;
pub use design::{Design, Style};
pub use graph::{Graph, Node, Renaming, index};
pub use json::{Direction, Net, Netlist};
pub use order::{Clock, Plan};
pub use process::Deadline;
pub use replay::Replay;
pub use sat::{Answer, Sat};
pub use stepper::{LANES, Stepper, spread};
pub use ternary::Trit;
pub use unroll::{Start, Unrolling};
pub use yosys::{Parameter, Sources, is_identifier};
