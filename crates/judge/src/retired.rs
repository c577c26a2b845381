//! Ops that 2.21 cannot run or regraft cannot compute, so that they have no recorded tests. A real old release says what they give.

use anyhow::{Context, Result};

use crate::probes::from_text;
use crate::tensorflow::{Outcome, TensorFlow};
use crate::trial::Trial;

const FOURIER: &str = "%z = Complex(%x, %x) %y = OP(%z)";

/// `%x` has five axes of size 2, and `%m` is a batch of one symmetric matrix.
const GRAPHS: &[(&str, &str)] = &[
    ("BatchFFT BatchFFT2D BatchFFT3D BatchIFFT BatchIFFT2D BatchIFFT3D", FOURIER),
    ("TopK", "%y = OP(%x) {k = 1}"),
    ("BatchMatrixSolveLs", "%l = Const {value = 0.5} : f64[] %y = OP(%m, %m, %l)"),
    ("BatchSelfAdjointEig SelfAdjointEig", "%both = OP(%m) %y = Abs(%both)"),
    ("BatchSelfAdjointEigV2 BatchSvd", "%y = OP(%m)"),
    (
        "Conv3DBackpropFilter Conv3DBackpropInput",
        "%y = OP(%x, %x, %x) {strides = [ONES], padding = \"SAME\"}",
    ),
    ("TileGrad", "%n = Const {value = [2, 1, 1, 2, 1]} %y = OP(%x, %n)"),
];

/// Graphs from the time when these ops were current.
pub(crate) fn trials() -> Result<Vec<Trial>> {
    let mut witnesses = [TensorFlow::new("1.15".parse()?)?, TensorFlow::new("1.3".parse()?)?];
    let mut trials = Vec::new();
    for (op, body) in GRAPHS.iter().flat_map(|&(ops, body)| ops.split(' ').map(move |op| (op, body))) {
        let matrix = "%m = Const {value = f32[1, 2, 2] [2.0, 1.0, 1.0, 3.0]}";
        let with = |op| from_text(op, 5, &format!("graph(%x: f32[TWOS]) {{ {matrix} {body} fetch %y }}"));
        // Under those names, the transforms only ever had GPU kernels.
        let (mut trial, twin) = (with(op)?, with(if body == FOURIER { &op["Batch".len()..] } else { op })?);
        let results = |witness: &mut TensorFlow| match witness.run(&twin.module, &twin.inputs, 1) {
            Ok(Outcome::Gives(results)) => Some(results),
            _ => None,
        };
        trial.expected = witnesses
            .iter_mut()
            .find_map(results)
            .with_context(|| format!("neither 1.15 nor 1.3 runs `{op}`"))?;
        trials.push(trial);
    }
    Ok(trials)
}
