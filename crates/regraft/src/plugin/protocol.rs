//! What the tool and a plugin say to each other.
//!
//! The tool starts the plugin with [`SERVE`] as its only argument, and with one end of a socket as its
//! standard input. Both of the plugin's output streams go to the tool's standard error, so nothing that it
//! prints can reach the socket. The plugin writes the line [`GREETING`] [`VERSION`]; from then on the two
//! take turns to send messages in the form of [`regraft_ir::wire`].

use std::collections::BTreeMap;

use regraft_ir::{Diagnostic, Name, Node, Result, wire_enum, wire_struct};
use regraft_pass::Manual;
use regraft_pass::remote::{Call, Errand, Transcript};
use regraft_tensor::Tensor;

pub(crate) const SERVE: &str = "--serve-as-regraft-plugin";
pub(super) const GREETING: &str = "regraft-plugin ";
/// Rises with every change to a message or to the form of a module.
pub(super) const VERSION: u32 = 1;

/// From the tool.
pub(super) enum Request {
    /// Answered by [`Reply::Catalog`].
    List,
    /// Answered by [`Reply::Checked`].
    Check(Call),
    /// Answered by [`Reply::Ran`], after any number of [`Reply::NeedValue`]. `saved` is the origin of the
    /// module's saved values, if it has any.
    Run { errand: Box<Errand>, saved: Option<String> },
    /// Answers [`Reply::NeedValue`].
    Value(Result<Option<Tensor>>),
}

/// From the plugin.
pub(super) enum Reply {
    Catalog(Result<Catalog>),
    Checked(Option<Diagnostic>),
    Ran(Result<(Box<Transcript>, Saved)>),
    /// Asks for the saved value of this variable.
    NeedValue(Box<Node>),
}

/// All that is linked into a plugin, the built-in passes included.
pub(super) struct Catalog {
    pub(super) passes: Vec<(String, Manual)>,
    pub(super) pipelines: Vec<(String, String)>,
    pub(super) custom_ops: Vec<Name>,
}

/// What a pass did with a module's saved values.
pub(super) enum Saved {
    Kept,
    Dropped,
    Replaced(Values),
}

/// Saved values by the names of their variables.
#[derive(Debug)]
pub(super) struct Values {
    pub(super) origin: String,
    pub(super) by_name: BTreeMap<Name, Tensor>,
}

wire_enum!(Request { 0 => List, 1 => Check(call), 2 => Run { errand, saved }, 3 => Value(value) });
wire_enum!(Reply { 0 => Catalog(catalog), 1 => Checked(mistake), 2 => Ran(result), 3 => NeedValue(variable) });
wire_struct!(Catalog { passes, pipelines, custom_ops });
wire_enum!(Saved { 0 => Kept, 1 => Dropped, 2 => Replaced(values) });
wire_struct!(Values { origin, by_name });
