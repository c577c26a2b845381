//! The benchmark's figures, as Markdown and as JSON.

use std::fmt;

use serde::Serialize;

use super::machine::Machine;
use super::row::Row;
use super::{data, files, gpu, graphs, growth, python, speeds, startup};

#[derive(Serialize)]
pub(super) struct Report {
    pub(super) machine: Machine,
    pub(super) rounds: u16,
    pub(super) rows: Vec<Row>,
    pub(super) gpu: Vec<gpu::Line>,
    pub(super) startup: Vec<startup::Line>,
    pub(super) tasks: Vec<files::Line>,
    pub(super) graphs: Vec<graphs::Line>,
    pub(super) growth: Vec<growth::Line>,
    pub(super) data: Vec<data::Line>,
    pub(super) python: Vec<python::Line>,
}

pub(super) fn median(times: impl Iterator<Item = f64>) -> f64 {
    let mut times: Vec<_> = times.collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2].midpoint(times[(times.len() - 1) / 2])
}

/// With three significant digits, or more before the point.
pub(super) fn milliseconds(ms: f64) -> String {
    let decimals = (2.0 - ms.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{ms:.decimals$}")
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_section(&self.rows, |rows, f| speeds::write(rows, self.rounds, f), f)?;
        write_section(&self.gpu, gpu::Line::write_table, f)?;
        write_section(&self.startup, startup::Line::write_table, f)?;
        write_section(&self.tasks, files::Line::write_table, f)?;
        write_section(&self.graphs, graphs::Line::write_table, f)?;
        write_section(&self.growth, growth::Line::write_table, f)?;
        write_section(&self.data, data::Line::write_table, f)?;
        write_section(&self.python, python::Line::write_table, f)?;
        writeln!(f, "Machine: {}", self.machine)
    }
}

fn write_section<T>(
    lines: &[T],
    write: impl Fn(&[T], &mut fmt::Formatter<'_>) -> fmt::Result,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    if lines.is_empty() {
        return Ok(());
    }
    write(lines, f)?;
    writeln!(f)
}
