//! Newer ways to choose among overlapping boxes.

use regraft_pass::prelude::*;

use super::{Rule, Site, missing};

pub(super) const RULES: &[Rule] = &[
    missing(&["NonMaxSuppressionV3"], above_threshold, "`V2` on the boxes that pass the threshold"),
    missing(&["NonMaxSuppressionV4", "NonMaxSuppressionV5"], padded, "`V3`, padded")
        .unless("suppression may be soft, or callers name a later result"),
    missing(&["CombinedNonMaxSuppression"], combined, "`V3` for each image and class, and `TopKV2`")
        .unless("their numbers are not fixed, or make over 512 pairs; or callers name a later result"),
];

const MAX_PAIRS: i64 = 512;

/// Leaves out the boxes that score too low beforehand, and translates the chosen ones' numbers back.
pub(super) fn above_threshold(site: &mut Site<'_, '_>) -> Outcome {
    let [boxes, scores, most, overlap, least] = site.operands()?;
    let is_good = op!(site, Greater(scores, { site.cast(least, site.dtype(scores)) }));
    let good = site.positions(is_good);
    // `V2` never chooses a box with the lowest finite score.
    let scores = op!(site, Maximum(Gather(scores, good), { f64::from(f32::MIN.next_up()) }));
    give!(site, Gather(good, NonMaxSuppressionV2(Gather(boxes, good), scores, most, overlap)))
}

pub(super) fn padded(site: &mut Site<'_, '_>) -> Outcome {
    let [boxes, scores, most, overlap, least] = site.operands()?;
    let chosen = op!(site, NonMaxSuppressionV3(boxes, scores, most, overlap, least));
    let mut results = vec![chosen];
    if let Some(&sigma) = site.root_node().operands.get(5) {
        (site.known_float(sigma) == Some(0.0)).or_skip("its suppression may be soft")?;
        results.push(op!(site, Gather(scores, chosen)));
    }
    if site.flag("pad_to_max_output_size") {
        results.iter_mut().for_each(|result| *result = site.pad_rows(*result, most));
    }
    results.push(op!(site, Size(chosen)));
    site.give_all(&results)
}

fn combined(site: &mut Site<'_, '_>) -> Outcome {
    let [boxes, scores, per_class, mut total, overlap, least] = site.operands()?;
    let counts = site.known_size(scores, 0).zip(site.known_size(scores, 2));
    let (images, classes) = counts.or_skip("the numbers of images and classes are not fixed")?;
    (1..=MAX_PAIRS)
        .contains(&images.saturating_mul(classes))
        .or_skip("it has too many images and classes")?;
    if site.flag("pad_per_class") {
        total = op!(site, Minimum(total, Mul(per_class, { classes as i32 })));
    }
    let mut results = [const { Vec::new() }; 4];
    for image in 0..images as i32 {
        let (boxes, scores) = (op!(site, Gather(boxes, image)), op!(site, Gather(scores, image)));
        let mut found = [const { Vec::new() }; 3];
        for class in 0..classes as i32 {
            // All classes may share one set of boxes.
            let boxes = op!(site, GatherV2(boxes, Minimum(class, Sub({ site.dim(boxes, 1) }, 1)), 1));
            let scores = op!(site, GatherV2(scores, class, 1));
            let chosen = op!(site, NonMaxSuppressionV3(boxes, scores, per_class, overlap, least));
            found[0].push(op!(site, Gather(boxes, chosen)));
            found[1].push(op!(site, Gather(scores, chosen)));
            found[2].push(op!(site, Fill(Shape(chosen), { Tensor::scalar(class as f32) })));
        }
        let mut found = found.map(|parts| site.concat(&parts, 0));
        if site.flag("clip_boxes") {
            found[0] = op!(site, Maximum(Minimum({ found[0] }, 1.0), 0.0));
        }
        let count = op!(site, Minimum(Size({ found[1] }), total));
        let best = op!(site, TopKV2({ found[1] }, count)).node.result(1);
        for (result, all) in results.iter_mut().zip(found) {
            let kept = op!(site, Gather(all, best));
            result.push(site.pad_rows(kept, total));
        }
        results[3].push(count);
    }
    let results = results.map(|each| site.emit(Node::new("Pack", each)));
    site.give_all(&results)
}
