//! What a comparison has shown.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

/// What was compared and found to agree: at least one output. It displays as one line.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// What ran the original.
    pub original_ran_on: String,
    /// What ran the result.
    pub result_ran_on: String,
    /// The outputs that agree.
    pub compared: Vec<String>,
    /// The outputs and targets of which nothing is known.
    pub omitted: Vec<Omission>,
    /// How many calls of each graph were compared.
    pub calls: usize,
    /// How far an `f32` was allowed to be off, as a share of its tensor's largest value. 0 means the same bits.
    pub tolerance: f64,
    /// The training flags that passes fixed, with the values that the original was therefore fed.
    pub fixed_flags: BTreeMap<String, bool>,
    /// Whether the model has variables but no checkpoint, so that they started from made-up values.
    pub made_up_weights: bool,
}

/// An output that could not be compared.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Omission {
    /// Its key.
    pub output: String,
    /// Why not.
    pub reason: String,
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` was not compared: {}", self.output, self.reason)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count| if count == 1 { "" } else { "s" };
        let (compared, total) = (self.compared.len(), self.compared.len() + self.omitted.len());
        if compared == total {
            write!(f, "verified {total} output{}", plural(total))?;
        } else {
            write!(f, "verified only {compared} of {total} outputs")?;
        }
        write!(f, " in {} call{} on {}", self.calls, plural(self.calls), self.result_ran_on)?;
        if self.original_ran_on != self.result_ran_on {
            write!(f, ", against the original on {}", self.original_ran_on)?;
        }
        if self.made_up_weights {
            write!(f, ", with made-up weights")?;
        }
        match self.tolerance {
            0.0 => write!(f, ": the same bits"),
            share => write!(f, ": within {share:e} of the largest value"),
        }
    }
}
