use std::hint::black_box;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use regraft_ir::Result;
use serde::Serialize;

use super::flags::{BackendName, Execution};
use super::model::Model;
use super::{profile, random, show};
use crate::{Limits, Session, Tensor, bind_feeds};

/// The least time and the fewest calls of the warm-up, and of the measurement.
const WARM_UP: (Duration, usize) = (Duration::from_millis(300), 2);
const MEASUREMENT: (Duration, usize) = (Duration::from_millis(1500), 5);

/// Enough for a steady median of each kernel's time.
const MOST_CALLS_TO_PROFILE: usize = 1000;

/// Time whole calls of a model, from inputs in to outputs out.
///
/// Calls are timed for at least 1.5 s after a warm-up. The load time runs from opening the model to the end of
/// its first call, which builds the kernels unless they are cached.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft bench model.pb --threads 1
  regraft bench model.pb --threads 1 --profile
  regraft bench model.pb --backend gpu --tune
  regraft bench model.pb --feed in.npz --no-fallback --json")]
pub(super) struct Args {
    #[command(flatten)]
    model: Model,
    /// The inputs' values [default: seeded random values, with a batch of 1 if that is unknown].
    #[arg(long, value_name = "IN.npz")]
    feed: Option<PathBuf>,
    /// Also show each kernel's time, nodes, GFLOP/s and bytes, against this machine's measured limits.
    #[arg(long)]
    profile: bool,
    /// Print JSON.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    execution: Execution,
}

#[derive(Serialize)]
struct Report {
    median_ms: f64,
    min_ms: f64,
    p90_ms: f64,
    load_ms: f64,
    calls: usize,
    backend: BackendName,
    #[serde(skip_serializing_if = "Option::is_none")]
    adapter: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<profile::Report>,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let report = self.measure().map_err(|error| error.in_file(&self.model.path))?;
        let Report { median_ms, min_ms, p90_ms, load_ms, calls, .. } = report;
        if self.json {
            return Ok(show::json(&report));
        }
        Ok(format!(
            "{median_ms:.3} ms a call (median of {calls}; fastest {min_ms:.3}, 90% within {p90_ms:.3})\n\
             {load_ms:.1} ms to load, with the first call\n{}{}",
            report.adapter.as_ref().map(|adapter| format!("on {adapter}\n")).unwrap_or_default(),
            report.profile.as_ref().map(profile::Report::text).unwrap_or_default()
        ))
    }

    fn measure(&self) -> Result<Report> {
        let start = Instant::now();
        let mut module = self.model.load()?;
        self.model.announce_outputs(&module);
        let reading = start.elapsed();
        let feeds = match &self.feed {
            Some(path) => self.model.read_feed(path, &module)?,
            None => random::feeds(&mut module)?,
        };

        let start = Instant::now();
        let inputs = bind_feeds(&mut module, feeds)?;
        let session = Session::new(module, self.execution.options()?)?;
        session.run(&inputs)?;
        let load = reading + start.elapsed();

        let _span = tracing::debug_span!("time calls").entered();
        time_calls(&session, &inputs, WARM_UP)?;
        let mut times = time_calls(&session, &inputs, MEASUREMENT)?;
        times.sort_unstable();
        let milliseconds = |time: Duration| time.as_nanos() as f64 / 1e6;
        let [min_ms, median_ms, p90_ms] =
            [0, 50, 90].map(|percent| milliseconds(times[times.len() * percent / 100]));
        let (load_ms, calls, backend) = (milliseconds(load), times.len(), self.execution.backend);
        let profile = self.profile.then(|| self.profile(&session, &inputs, calls)).transpose()?;
        let adapter = session.adapter().map(ToString::to_string);
        Ok(Report { median_ms, min_ms, p90_ms, load_ms, calls, backend, adapter, profile })
    }

    fn profile(&self, session: &Session, inputs: &[Tensor], calls: usize) -> Result<profile::Report> {
        let profile = session.profile(inputs, calls.min(MOST_CALLS_TO_PROFILE))?;
        if profile.kernels.is_empty() {
            tracing::warn!("no generated kernel ran, so the profile is empty");
        }
        let threads = self.execution.options()?.threads;
        let limits = session.adapter().is_none().then(|| Limits::measure(threads)).transpose()?;
        Ok(profile::Report::new(profile, limits.as_ref()))
    }
}

fn time_calls(
    session: &Session,
    inputs: &[Tensor],
    (least_time, fewest): (Duration, usize),
) -> Result<Vec<Duration>> {
    let (mut times, start) = (Vec::new(), Instant::now());
    while times.len() < fewest || start.elapsed() < least_time {
        let call = Instant::now();
        black_box(session.run(black_box(inputs))?);
        times.push(call.elapsed());
    }
    Ok(times)
}
