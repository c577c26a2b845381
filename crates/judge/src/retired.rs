//! Ops that 2.21 cannot run or regraft cannot compute, so that they have no recorded tests. The real 1.15 says what they give.

use anyhow::{Result, bail};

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
    let (mut witness, mut trials) = (TensorFlow::new("1.15".parse()?)?, Vec::new());
    for (op, body) in GRAPHS.iter().flat_map(|&(ops, body)| ops.split(' ').map(move |op| (op, body))) {
        let matrix = "%m = Const {value = f32[1, 2, 2] [2.0, 1.0, 1.0, 3.0]}";
        let mut trial = from_text(op, 5, &format!("graph(%x: f32[TWOS]) {{ {matrix} {body} fetch %y }}"))?;
        match witness.run(&trial.module, &trial.inputs, 1)? {
            Outcome::Gives(results) => trial.expected = results,
            failure => bail!("1.15 does not run `{op}`: {failure:?}"),
        }
        trials.push(trial);
    }
    Ok(trials)
}
