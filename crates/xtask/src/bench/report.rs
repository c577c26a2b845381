//! The benchmark's figures, as Markdown and as JSON.

use std::fmt;

use serde::Serialize;

use super::files::Line;
use super::machine::Machine;
use super::programs::{TOLERANCE, Timing};
use crate::zoo::Model;

#[derive(Serialize)]
pub(super) struct Report {
    pub(super) machine: Machine,
    pub(super) rounds: u16,
    pub(super) rows: Vec<Row>,
    pub(super) tasks: Vec<Line>,
    pub(super) graphs: Vec<super::graphs::Line>,
}

/// Every program on one model and number of threads.
#[derive(Serialize)]
pub(super) struct Row {
    model: Model,
    threads: u16,
    /// The fastest peer's time over regraft's.
    speed: f64,
    programs: Vec<Entry>,
}

impl Row {
    /// regraft is the first of the `programs`.
    pub(super) fn new(model: Model, threads: u16, programs: Vec<Entry>) -> Row {
        let fastest_peer = programs[1..].iter().map(|peer| peer.median_ms).fold(f64::INFINITY, f64::min);
        Row { model, threads, speed: fastest_peer / programs[0].median_ms, programs }
    }
}

/// One program's turns.
#[derive(Serialize)]
pub(super) struct Entry {
    name: &'static str,
    median_ms: f64,
    rounds: Vec<Timing>,
}

impl Entry {
    pub(super) fn new(name: &'static str, rounds: Vec<Timing>) -> Entry {
        Entry { name, median_ms: median(rounds.iter().map(|round| round.median_ms)), rounds }
    }
}

pub(super) fn median(times: impl Iterator<Item = f64>) -> f64 {
    let mut times: Vec<_> = times.collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2].midpoint(times[(times.len() - 1) / 2])
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.rows.is_empty() {
            self.write_calls(f)?;
        }
        if !self.tasks.is_empty() {
            f.write_str(if self.rows.is_empty() { "" } else { "\n" })?;
            Line::write_table(&self.tasks, f)?;
        }
        if !self.graphs.is_empty() {
            f.write_str(if self.rows.is_empty() && self.tasks.is_empty() { "" } else { "\n" })?;
            super::graphs::Line::write_table(&self.graphs, f)?;
        }
        writeln!(f, "Machine: {}", self.machine)
    }
}

impl Report {
    fn write_calls(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let programs = self.rows.first().map_or(&[][..], |row| &row.programs);
        f.write_str("| model | threads |")?;
        for Entry { name, rounds, .. } in programs {
            match &rounds[0].version {
                Some(version) => write!(f, " {name} {version} |")?,
                None => write!(f, " {name} |")?,
            }
        }
        writeln!(f, " speed | error |\n|---|{}", "--:|".repeat(programs.len() + 3))?;
        for Row { model, threads, speed, programs } in &self.rows {
            write!(f, "| {} | {threads} |", crate::name_of(model))?;
            for Entry { median_ms, .. } in programs {
                let decimals = (2.0 - median_ms.log10().floor()).clamp(0.0, 6.0) as usize;
                write!(f, " {median_ms:.decimals$} |")?;
            }
            let error = programs[0].rounds.iter().map(|round| round.error).fold(0.0, f64::max);
            writeln!(f, " {speed:.2} | {error:.1e} |")?;
        }
        writeln!(
            f,
            "\nMilliseconds a call: the median of {} round(s), each the median of its calls.",
            self.rounds
        )?;
        writeln!(f, "Speed is the fastest peer's time over regraft's, so above 1 regraft is ahead.")?;
        writeln!(
            f,
            "Error is regraft's distance from TensorFlow, over the largest output; no program's is above {TOLERANCE:e}."
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn speed_compares_medians_with_the_fastest_peer() {
        let entry = |name, times: &[f64]| {
            Entry::new(
                name,
                times.iter().map(|&median_ms| Timing { median_ms, ..Timing::default() }).collect(),
            )
        };
        let programs =
            vec![entry("regraft", &[9.0, 0.02, 0.01]), entry("a", &[120.0]), entry("b", &[0.04, 0.02])];
        let rows = vec![Row::new(Model::MobilenetV2, 2, programs)];
        let table =
            Report { machine: Machine::detect(), rounds: 3, rows, tasks: Vec::new(), graphs: Vec::new() }
                .to_string();
        assert_eq!(table.lines().nth(2), Some("| mobilenet_v2 | 2 | 0.0200 | 120 | 0.0300 | 1.50 | 0.0e0 |"));
    }
}
