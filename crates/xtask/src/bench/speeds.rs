//! The tables of calls, and the figures that sum them up.

use std::collections::BTreeSet;
use std::fmt;

use super::case::TOLERANCE;
use super::report::milliseconds;
use super::row::{FailureKind, HOPELESS, Row, Theirs, fastest};
use crate::name_of;
use crate::zoo::{Batch, Model};

/// The models of the geometric mean.
const HEADLINE: [Model; 4] = [Model::Lstm, Model::MobilenetV2, Model::Resnet50, Model::Minilm];

pub(super) fn write(rows: &[Row], rounds: u16, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    write_peers_table(rows, rounds, f)?;
    write_summary(rows, f)?;
    write_open_table(rows, f)
}

/// The formats of each peer.
fn by_peer(row: &Row) -> impl Iterator<Item = &[Theirs]> {
    row.peers.chunk_by(|a, b| a.peer == b.peer)
}

fn write_peers_table(rows: &[Row], rounds: u16, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let columns: Vec<_> = rows.iter().take(1).flat_map(by_peer).collect();
    f.write_str("| model | batch | threads | regraft |")?;
    for formats in &columns {
        write!(f, " {} {} |", formats[0].peer.title(), formats[0].version)?;
    }
    writeln!(f, " speed | error |\n|---|{}", "--:|".repeat(columns.len() + 5))?;
    for row in rows {
        write!(f, "{} {} |", first_cells(row), milliseconds(row.fixed.median_ms()))?;
        for formats in by_peer(row) {
            write!(f, " {} |", peer_cell(formats, rounds))?;
        }
        let speed = row.speed().map(|speed| format!("{speed:.2}")).unwrap_or_default();
        writeln!(f, " {speed} | {:.1e} |", row.fixed.error)?;
    }
    writeln!(
        f,
        "\nMilliseconds a call: the median of {rounds} turn(s), each the median of its calls.\n\
         Speed is the fastest peer's time over regraft's, so above 1 regraft is ahead.\n\
         Error is regraft's distance from TensorFlow, over the largest output. A peer is wrong above {TOLERANCE:e}.\n\
         A time in brackets is from one turn, which was over {HOPELESS} times as slow as the best peer's.\n\
         A peer that has only one thread is timed once for all thread counts.\n"
    )
}

fn first_cells(row: &Row) -> String {
    format!("| {} | {} | {} |", name_of(&row.model), name_of(&row.batch), row.threads)
}

fn peer_cell(formats: &[Theirs], rounds: u16) -> String {
    match (fastest(formats), formats[0].failure.as_ref().map(|failure| failure.kind)) {
        (Some((theirs, ms)), _) if theirs.turns_ms.len() < rounds.into() => format!("({})", milliseconds(ms)),
        (Some((_, ms)), _) => milliseconds(ms),
        (None, Some(FailureKind::Wrong)) => "wrong".into(),
        (None, _) => "fails".into(),
    }
}

fn write_summary(rows: &[Row], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let names = HEADLINE.map(|model| name_of(&model)).join(", ");
    for threads in rows.iter().map(|row| row.threads).collect::<BTreeSet<_>>() {
        if let Some(mean) = headline_speed(rows, threads) {
            writeln!(
                f,
                "- Geometric mean of the speed over {names} at batch 1 on {threads} thread(s): {mean:.2}"
            )?;
        }
    }
    write_lowest("speed", rows, Row::speed, f)?;
    write_lowest("share of the speed kept with run-time sizes", rows, Row::open_speed, f)
}

/// None unless every one of the models has a speed.
fn headline_speed(rows: &[Row], threads: u16) -> Option<f64> {
    let row =
        |model| rows.iter().find(|row| (row.model, row.batch, row.threads) == (model, Batch::One, threads));
    let product: f64 = HEADLINE.into_iter().map(|model| row(model)?.speed()).product::<Option<_>>()?;
    Some(product.powf(1.0 / HEADLINE.len() as f64))
}

fn write_lowest(
    name: &str,
    rows: &[Row],
    ratio: fn(&Row) -> Option<f64>,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let ratios = rows.iter().filter_map(|row| Some((row, ratio(row)?)));
    let Some((row, lowest)) = ratios.min_by(|(_, a), (_, b)| a.total_cmp(b)) else { return Ok(()) };
    let (model, batch, threads) = (name_of(&row.model), name_of(&row.batch), row.threads);
    writeln!(f, "- Lowest {name}: {lowest:.2}, for {model} at batch {batch} on {threads} thread(s)")
}

fn write_open_table(rows: &[Row], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if rows.iter().all(|row| row.open.is_none()) {
        return Ok(());
    }
    writeln!(f, "\n| model | batch | threads | fixed sizes | run-time sizes | speed kept | error |")?;
    writeln!(f, "|---|--:|--:|--:|--:|--:|--:|")?;
    for row in rows {
        if let Some((open, kept)) = row.open.as_ref().zip(row.open_speed()) {
            let [fixed_ms, open_ms] = [&row.fixed, open].map(|ours| milliseconds(ours.median_ms()));
            writeln!(f, "{} {fixed_ms} | {open_ms} | {kept:.2} | {:.1e} |", first_cells(row), open.error)?;
        }
    }
    writeln!(
        f,
        "\nBoth are regraft. With run-time sizes, the graph gives neither the batch nor a sequence's length."
    )
}

#[cfg(test)]
mod tests {
    use super::super::peer::{Format, Peer};
    use super::super::row::Ours;
    use super::super::row::tests::{left_out, row, theirs};
    use super::*;

    fn text(rows: &[Row]) -> String {
        struct Tables<'a>(&'a [Row]);
        impl fmt::Display for Tables<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write(self.0, 3, f)
            }
        }
        Tables(rows).to_string()
    }

    #[test]
    fn speed_compares_medians_with_the_fastest_peer_that_is_right() {
        let peers = vec![
            left_out(FailureKind::Wrong, theirs(Peer::Onnxruntime, Format::Onnx, &[])),
            left_out(FailureKind::Fails, theirs(Peer::Openvino, Format::GraphDef, &[])),
            theirs(Peer::Openvino, Format::Onnx, &[0.04, 0.02, 0.03]),
            theirs(Peer::Xla, Format::SavedModel, &[120.0]),
            left_out(FailureKind::Fails, theirs(Peer::Tract, Format::Onnx, &[0.001])),
        ];
        assert_eq!(
            text(&[row(Model::Unet, &[9.0, 0.02, 0.01], peers)]).lines().nth(2),
            Some("| unet | 1 | 2 | 0.0200 | wrong | 0.0300 | (120) | fails | 1.50 | 0.0e0 |")
        );
    }

    #[test]
    fn the_mean_is_of_all_the_headline_models_and_no_others() {
        let with_speed =
            |(model, speed)| row(model, &[1.0], vec![theirs(Peer::Tract, Format::Onnx, &[speed])]);
        let speeds = HEADLINE.into_iter().zip([1.0, 2.0, 2.0, 4.0]).chain([(Model::Mlp, 0.5)]);
        let mut rows: Vec<_> = speeds.map(with_speed).collect();
        rows[0].open = Some(Ours { error: 0.0, turns_ms: vec![1.25] });
        let all = text(&rows);
        assert!(all.contains("minilm at batch 1 on 2 thread(s): 2.00\n"), "{all}");
        assert!(all.contains("Lowest speed: 0.50, for mlp"), "{all}");
        assert!(all.contains("| lstm | 1 | 2 | 1.00 | 1.25 | 0.80 |"), "{all}");
        assert!(!text(&rows[1..]).contains("Geometric mean"));
    }
}
