//! Every program's turns on one model, batch size and number of threads, and the ratios between them.

use serde::Serialize;

use super::peer::{Format, Peer};
use super::report::median;
use crate::zoo::{Batch, Model};

/// A peer whose first turn is this many times as slow as the best peer's gets no more.
pub(super) const HOPELESS: f64 = 1.5;

#[derive(Serialize)]
pub(super) struct Row {
    pub(super) model: Model,
    pub(super) batch: Batch,
    pub(super) threads: u16,
    /// regraft, with every size in the graph.
    pub(super) fixed: Ours,
    /// regraft, with run-time sizes.
    pub(super) open: Option<Ours>,
    pub(super) peers: Vec<Theirs>,
}

#[derive(Serialize)]
pub(super) struct Ours {
    /// The distance from TensorFlow's result, over its largest element.
    pub(super) error: f64,
    pub(super) turns_ms: Vec<f64>,
}

/// One peer, reading one format.
#[derive(Clone, Serialize)]
pub(super) struct Theirs {
    pub(super) peer: Peer,
    pub(super) format: Format,
    pub(super) version: String,
    pub(super) turns_ms: Vec<f64>,
    pub(super) failure: Option<Failure>,
}

#[derive(Clone, Serialize)]
pub(super) struct Failure {
    pub(super) kind: FailureKind,
    pub(super) reason: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum FailureKind {
    /// It cannot load or run the model.
    Fails,
    /// Its result is not TensorFlow's.
    Wrong,
}

impl Failure {
    pub(super) fn new(kind: FailureKind, error: &anyhow::Error) -> Failure {
        Failure { kind, reason: format!("{error:#}") }
    }
}

impl Ours {
    pub(super) fn median_ms(&self) -> f64 {
        median(self.turns_ms.iter().copied())
    }
}

impl Theirs {
    /// None for a peer that is left out.
    pub(super) fn median_ms(&self) -> Option<f64> {
        self.failure.is_none().then(|| median(self.turns_ms.iter().copied()))
    }

    fn first_ms(&self) -> Option<f64> {
        self.turns_ms.first().copied().filter(|_| self.failure.is_none())
    }
}

/// The one with the least time, of those that are not left out.
pub(super) fn fastest<'a>(peers: impl IntoIterator<Item = &'a Theirs>) -> Option<(&'a Theirs, f64)> {
    let timed = peers.into_iter().filter_map(|theirs| Some((theirs, theirs.median_ms()?)));
    timed.min_by(|(_, a), (_, b)| a.total_cmp(b))
}

impl Row {
    /// The fastest peer's time over regraft's.
    pub(super) fn speed(&self) -> Option<f64> {
        fastest(&self.peers).map(|(_, ms)| ms / self.fixed.median_ms())
    }

    /// The share of its speed that regraft keeps with run-time sizes.
    pub(super) fn open_speed(&self) -> Option<f64> {
        self.open.as_ref().map(|open| self.fixed.median_ms() / open.median_ms())
    }

    /// Keeps those of these indices of `peers` that deserve another turn.
    pub(super) fn retain_hopeful(&self, running: &mut Vec<usize>) {
        let best = self.peers.iter().filter_map(Theirs::first_ms).fold(f64::INFINITY, f64::min);
        running.retain(|&index| self.peers[index].first_ms().is_some_and(|ms| ms <= HOPELESS * best));
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::bench) fn theirs(peer: Peer, format: Format, turns_ms: &[f64]) -> Theirs {
        Theirs { peer, format, version: "1.0".into(), turns_ms: turns_ms.into(), failure: None }
    }

    pub(in crate::bench) fn left_out(kind: FailureKind, theirs: Theirs) -> Theirs {
        Theirs { failure: Some(Failure { kind, reason: "a reason".into() }), ..theirs }
    }

    pub(in crate::bench) fn row(model: Model, turns_ms: &[f64], peers: Vec<Theirs>) -> Row {
        let fixed = Ours { error: 0.0, turns_ms: turns_ms.into() };
        Row { model, batch: Batch::One, threads: 2, fixed, open: None, peers }
    }

    #[test]
    fn slow_and_failed_peers_get_no_more_turns() {
        let peer = |ms| theirs(Peer::Openvino, Format::Onnx, &[ms]);
        let peers = vec![peer(3.1), peer(2.0), left_out(FailureKind::Fails, peer(0.1)), peer(2.9)];
        let mut running = vec![0, 1, 2, 3];
        row(Model::Mlp, &[0.1], peers).retain_hopeful(&mut running);
        assert_eq!(running, [1, 3]);
    }
}
