//! Chooses the tiles of a matrix product from the register file and the cache.

use super::Cpu;

/// Rows whose addresses are a fixed distance apart share one pointer; others each take a register.
const MOST_EVEN_ROWS: usize = 12;
const MOST_SCATTERED_ROWS: usize = 8;
const ENOUGH_TASKS: usize = 32;
const ENOUGH_DEEP_TASKS: usize = 12;

/// A tile of the output stays in registers over the whole depth. A block of rows meets one panel of columns after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tiling {
    /// Rows in a tile.
    pub(super) rows: usize,
    /// Vectors across a tile, and so across a panel.
    pub(super) vectors: usize,
    /// Tiles in a block.
    pub(super) tiles: usize,
    /// Tiles in a task. Where blocks and panels are few, a block is sliced so that every thread gets some.
    pub(super) task_tiles: usize,
    /// If a panel is too deep to stay in the cache beside the next one and the rows, how deep a layer of it should be.
    pub(super) layer: Option<usize>,
}

/// Whether a matrix of weights can stay in the cache while rows stream past it.
pub(super) fn is_small(cpu: &Cpu, depth: usize, columns: usize) -> bool {
    4 * depth * columns <= cpu.l2_bytes / 4
}

impl Tiling {
    /// `row_floats` is what a row adds to the memory of the rows before it.
    pub(super) fn choose(
        cpu: &Cpu,
        [rows, depth, columns]: [usize; 3],
        row_floats: usize,
        even_rows: bool,
    ) -> Tiling {
        let small = is_small(cpu, depth, columns) && 4 * rows * row_floats > cpu.l2_bytes / 2;
        let vectors = columns.div_ceil(cpu.isa.lanes());
        let most_rows = if even_rows { MOST_EVEN_ROWS } else { MOST_SCATTERED_ROWS }.min(rows);
        let shapes = (1..=vectors.min(8)).flat_map(|across| (1..=most_rows).map(move |down| (down, across)));
        // Beside the tile, registers hold a row of the panel and one broadcast element.
        let fitting = shapes.filter(|&(down, across)| {
            down * across + if down > 1 { across } else { 0 } < cpu.isa.registers()
        });
        let cost = |&(down, across): &(usize, usize)| -> usize {
            let parts =
                |total: usize, step: usize| [(total / step, step), ((total % step).min(1), total % step)];
            let panels = parts(vectors, across).into_iter();
            let tiles = panels.flat_map(|(panels, across)| {
                parts(rows, down).map(|(tiles, down)| (panels * tiles, down, across))
            });
            tiles.map(|(count, down, across)| count * step_cost(cpu, down, across)).sum()
        };
        let (down, across) = fitting.min_by_key(cost).unwrap_or((1, 1));

        // A block is read again for each panel, and the weights again for each block.
        let block_bytes = if small { 16 << 10 } else { cpu.l2_bytes / 2 };
        let all_tiles = rows.div_ceil(down);
        let blocks =
            all_tiles.div_ceil((block_bytes / (4 * if small { depth } else { row_floats } * down)).max(4));
        let tiles = all_tiles.div_ceil(blocks);
        let (tasks, row_bytes) = (blocks * vectors.div_ceil(across), 4 * across * cpu.isa.lanes());
        let is_deep = tiles > 1 && row_bytes * depth > cpu.l2_bytes / 8;
        // Each slice has to fetch a deep panel for itself.
        let slices = if is_deep { (ENOUGH_DEEP_TASKS / tasks).max(1) } else { ENOUGH_TASKS.div_ceil(tasks) };
        let task_tiles = tiles.div_ceil(slices);
        let layer = is_deep.then(|| (cpu.l2_bytes / 16 / row_bytes).max(4));
        Tiling { rows: down, vectors: across, tiles: tiles.next_multiple_of(task_tiles), task_tiles, layer }
    }
}

/// Sixteenths of a cycle for one step of the depth, on a core that does two multiply-adds and two loads a cycle.
fn step_cost(cpu: &Cpu, down: usize, across: usize) -> usize {
    const LATENCY: usize = 4;
    const BYTES_A_CYCLE: usize = 32;
    let row_bytes = 4 * across * cpu.isa.lanes();
    let loads = down + across;
    let bound = (8 * down * across).max(8 * loads).max(16 * LATENCY).max(16 * row_bytes / BYTES_A_CYCLE);
    // Of two tiles that both keep the multipliers busy, the one that loads less stalls less.
    bound + 2 * down + 4 * across
}
