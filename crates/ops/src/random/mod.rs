//! TensorFlow's random numbers, which its stateful ops, its stateless ops and its datasets all draw alike.

pub(crate) mod crops;
pub(crate) mod distributions;
mod philox;
pub(crate) mod rejection;
pub(crate) mod samples;

pub use self::philox::Philox;
use crate::Lowered;
use crate::lowering::ensure;
pub use crate::run::draw_from;

/// An op sets this many blocks aside for each element, however few it uses.
pub(crate) const BLOCKS_PER_ELEMENT: u128 = 256;

/// The number by which ops name [`Philox`].
pub(crate) const PHILOX: i32 = 1;

/// Gives an op the stream to draw from. A stateful one then moves on by this many blocks.
pub(crate) type Source<'a> = &'a mut dyn FnMut(u128) -> Philox;

/// The algorithm 3 leaves the choice to the device.
pub(crate) fn require_philox(algorithm: i64) -> Lowered<()> {
    ensure!(
        [PHILOX.into(), 3].contains(&algorithm),
        "on a CPU the algorithm must be Philox, not {algorithm}"
    );
    Ok(())
}
