//! The ways to share a tile of a product among a workgroup's threads, and a guess at their times.

use std::fmt;

use super::Gpu;
use crate::loops::{QUAD, THREADS};

/// How many are worth timing.
const MOST_CANDIDATES: usize = 8;

/// A tile of the output stays in a workgroup's registers. Where it is too small for all the threads, *slices* of them
/// take turns along the depth, and add up their sums at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    /// Threads down and across the tile, in each slice.
    pub(super) threads: [usize; 2],
    /// Rows and columns for each thread.
    pub(super) each: [usize; 2],
}

impl Tiling {
    /// For this many products of these sizes, the likeliest first.
    pub(super) fn candidates(gpu: &Gpu, items: usize, sizes: [usize; 3]) -> Vec<Tiling> {
        let powers = || (0..=THREADS.ilog2()).map(|power| 1 << power);
        let threads = powers().flat_map(|down| powers().map(move |across| [down, across]));
        let mut all: Vec<_> = (threads.filter(|[down, across]| down * across <= THREADS))
            .flat_map(|threads| [[1, 4], [2, 4], [4, 4], [8, 4], [8, 8]].map(|each| Tiling { threads, each }))
            .filter(|tiling| 4 * tiling.shared_floats() <= gpu.shared_bytes && tiling.fetches() <= 6)
            .collect();
        all.sort_by_cached_key(|tiling| tiling.cycles(gpu, items, sizes));
        all.truncate(MOST_CANDIDATES);
        all
    }

    pub(super) fn height(self) -> usize {
        self.threads[0] * self.each[0]
    }

    pub(super) fn width(self) -> usize {
        self.threads[1] * self.each[1]
    }

    pub(super) fn slices(self) -> usize {
        THREADS / (self.threads[0] * self.threads[1])
    }

    /// Whether operands go through the workgroup's memory. With one thread down, no other wants its part of the right one.
    pub(super) fn is_staged(self) -> bool {
        self.threads[0] > 1
    }

    /// The depth that the workgroup covers at once.
    pub(super) fn step(self) -> usize {
        let least = if self.each == [8, 8] { 8 } else { 16 };
        (QUAD * self.slices()).max(if self.is_staged() { least } else { 0 })
    }

    /// From one staged row of the left operand to the next. The extra quad spreads rows over the memory's banks.
    pub(super) fn left_stride(self) -> usize {
        self.step() + QUAD
    }

    /// The sums of the slices take the place of the staged operands.
    pub(super) fn shared_floats(self) -> usize {
        let staged = self.height() * self.left_stride() + self.step() * self.width();
        let sums = THREADS * self.each[0] * self.each[1];
        (staged * usize::from(self.is_staged())).max(sums * usize::from(self.slices() > 1))
    }

    /// The quads that a thread holds in registers on their way to being staged.
    fn fetches(self) -> usize {
        let quads = |length: usize| (length * self.step() / QUAD).div_ceil(THREADS);
        if self.is_staged() { quads(self.height()) + quads(self.width()) } else { 0 }
    }

    /// On a unit that in each cycle does 128 multiply-adds, reads 64 floats of its own memory and 8 of the device's.
    fn cycles(self, gpu: &Gpu, items: usize, [rows, depth, columns]: [usize; 3]) -> u128 {
        const LATENCY: usize = 300;
        const BARRIER: usize = 30;
        let ([down, across], step) = (self.each, self.step());
        let own_depth = step / self.slices();
        let arithmetic = THREADS * own_depth * down * across / 128;
        let reads = THREADS * own_depth * (down + across) / 64;
        let busy = arithmetic.max(reads).max((self.height() + self.width()) * step / 8)
            + if self.is_staged() { 2 * BARRIER } else { 0 };
        let end = 8 * down * across + if self.slices() > 1 { BARRIER + 8 * self.slices() } else { 0 };
        let groups = items as u128 * (rows.div_ceil(self.height()) * columns.div_ceil(self.width())) as u128;
        let turns = groups.div_ceil(gpu.units as u128);
        depth.div_ceil(step) as u128 * (turns * busy as u128).max(LATENCY as u128) + turns * end as u128
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{} in {}x{}", self.height(), self.width(), self.each[0], self.each[1])
    }
}
