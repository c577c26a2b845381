//! Chooses the tiles of a matrix product from the register file and the cache.

use super::Cpu;

/// Rows whose addresses are a fixed distance apart share one pointer; others each take a register.
const MOST_EVEN_ROWS: usize = 12;
const MOST_SCATTERED_ROWS: usize = 8;
const ENOUGH_TASKS: usize = 32;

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
}

/// Whether a matrix of weights can stay in the cache while rows stream past it.
pub(super) fn is_small(cpu: &Cpu, depth: usize, columns: usize) -> bool {
    4 * depth * columns <= cpu.l2_bytes / 4
}

impl Tiling {
    pub(super) fn choose(cpu: &Cpu, [rows, depth, columns]: [usize; 3], even_rows: bool) -> Tiling {
        let small = is_small(cpu, depth, columns);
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
            tiles.map(|(count, down, across)| count * step_cost(cpu, depth, down, across)).sum()
        };
        let (down, across) = fitting.min_by_key(cost).unwrap_or((1, 1));

        // A block is read again for each panel, and the weights again for each block.
        let block_bytes = if small { 16 << 10 } else { cpu.l2_bytes / 3 };
        let all_tiles = rows.div_ceil(down);
        let blocks = all_tiles.div_ceil((block_bytes / (4 * depth * down)).max(4));
        let tiles = all_tiles.div_ceil(blocks);
        let task_tiles = tiles.div_ceil(ENOUGH_TASKS.div_ceil(blocks * vectors.div_ceil(across)));
        Tiling { rows: down, vectors: across, tiles: tiles.next_multiple_of(task_tiles), task_tiles }
    }
}

/// Sixteenths of a cycle for one step of the depth, on a core that does two multiply-adds and two loads a cycle.
fn step_cost(cpu: &Cpu, depth: usize, down: usize, across: usize) -> usize {
    const LATENCY: usize = 4;
    let row_bytes = 4 * across * cpu.isa.lanes();
    let bytes_a_cycle = if row_bytes * depth <= cpu.l2_bytes * 2 / 3 { 32 } else { 14 };
    let loads = down + across;
    let bound = (8 * down * across).max(8 * loads).max(16 * LATENCY).max(16 * row_bytes / bytes_a_cycle);
    // Of two tiles that both keep the multipliers busy, the one that loads less stalls less.
    bound + 2 * down + 4 * across
}
