//! Non-maximum suppression: of boxes that overlap, the one with the best score is kept.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use regraft_ir::Node;
use regraft_tensor::{DType, Dim, Shape, Size, Tensor, f16};

use super::checked::{floats, setting, sizes, zeroed};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "NonMaxSuppression" | "NonMaxSuppressionV2" | "NonMaxSuppressionV3" | "NonMaxSuppressionV4"
        | "NonMaxSuppressionV5" => OpSpec::computed(by_boxes).shapes(selected_shapes);
    "NonMaxSuppressionWithOverlaps" => OpSpec::computed(by_overlaps).shapes(super::vector);
    "CombinedNonMaxSuppression" => OpSpec::computed(combined).shapes(combined_shapes);
}

/// What is known of a scalar operand that limits a count.
fn known_limit(cx: &mut Lowering<'_>, index: usize) -> Lowered<Dim> {
    let limit = cx.ranked(index, 0)?;
    Ok(cx.partial(limit)?.remove(0).filter(|limit| limit.known().is_none_or(|limit| limit >= 0)))
}

fn selected_shapes(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let length = if cx.attr_or("pad_to_max_output_size", false)? { known_limit(cx, 2)? } else { None };
    let mut shapes = vec![Shape::new([length]); if cx.op().ends_with('5') { 2 } else { 1 }];
    shapes.push(Shape::scalar());
    Ok(shapes)
}

fn combined_shapes(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let (batch, mut length) = (cx.shape(0).size(0).cloned(), known_limit(cx, 3)?);
    if cx.attr("pad_per_class")? {
        let most = known_limit(cx, 2)?.zip(cx.shape(1).size(2)).map(|(each, classes)| each * classes);
        length = length.zip(most).map(|(total, most)| total.lesser(most));
    }
    let dims = [batch, length, Some(Size::new(4))];
    Ok([3, 2, 2, 1].map(|rank| Shape::new(dims[..rank].to_vec())).to_vec())
}

/// A box that waits for its turn. Of equal scores, the first box's comes first.
#[derive(Clone, Copy, PartialEq)]
struct Candidate {
    index: usize,
    score: f32,
    /// How many of the chosen boxes it has been held against.
    compared: usize,
}

impl Eq for Candidate {}

impl Ord for Candidate {
    fn cmp(&self, other: &Candidate) -> Ordering {
        // Adding zero makes the two zeros one.
        (self.score + 0.0).total_cmp(&(other.score + 0.0)).then(other.index.cmp(&self.index))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Candidate) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

struct Suppression {
    most: usize,
    overlap_limit: f32,
    score_limit: f32,
    /// If positive, an overlap lowers a score instead of ruling its box out.
    sigma: f32,
    /// Rounds to the scores' type.
    round: fn(f32) -> f32,
}

impl Suppression {
    fn hard(most: &Tensor, overlap_limit: f32, score_limit: f32) -> Lowered<Suppression> {
        Ok(Suppression { most: count(most)?, overlap_limit, score_limit, sigma: 0.0, round: |x| x })
    }

    fn choose(
        &self,
        scores: impl Iterator<Item = f32>,
        overlap: impl Fn(usize, usize) -> f32,
    ) -> Vec<Candidate> {
        let (round, is_soft) = (self.round, self.sigma > 0.0);
        let candidates = scores.enumerate().map(|(index, score)| Candidate { index, score, compared: 0 });
        let mut waiting: BinaryHeap<_> = candidates.filter(|one| one.score > self.score_limit).collect();
        let mut chosen = Vec::<Candidate>::new();
        while let Some(next) = waiting.pop().filter(|_| chosen.len() < self.most) {
            let mut overlaps =
                chosen[next.compared..].iter().rev().map(|rival| overlap(next.index, rival.index));
            let score = overlaps.try_fold(next.score, |score, overlap| {
                let weight = match is_soft {
                    true => round(libm::expf(round(round(round(-0.5 / self.sigma) * overlap) * overlap))),
                    false if overlap > self.overlap_limit => return None,
                    false => f32::from(!overlap.is_nan()),
                };
                Some(round(score * weight)).filter(|&score| score > self.score_limit)
            });
            match score {
                Some(score) if score == next.score => chosen.push(next),
                Some(score) => waiting.push(Candidate { score, compared: chosen.len(), ..next }),
                None => {}
            }
        }
        chosen
    }
}

/// Intersection over union. A box may be given by either pair of opposite corners.
fn overlap(a: &[f32], b: &[f32]) -> f32 {
    let extent = |corners: &[f32], axis: usize| {
        let (from, to) = (corners[axis], corners[axis + 2]);
        (if to < from { to } else { from }, if from < to { to } else { from })
    };
    let [a, b] = [a, b].map(|corners| [extent(corners, 0), extent(corners, 1)]);
    let areas = [a, b].map(|[y, x]| (y.1 - y.0) * (x.1 - x.0));
    if areas.iter().any(|&area| area <= 0.0) {
        return 0.0;
    }
    let shared = |axis: usize| (a[axis].1.min(b[axis].1) - a[axis].0.max(b[axis].0)).max(0.0);
    let intersection = shared(0) * shared(1);
    intersection / (areas[0] + areas[1] - intersection)
}

fn threshold(tensor: &Tensor) -> Lowered<f32> {
    sizes::<0>(tensor, "a threshold")?;
    Ok(floats(tensor)?[0])
}

fn count(tensor: &Tensor) -> Lowered<usize> {
    sizes::<0>(tensor, "the number of boxes to keep")?;
    let count = tensor.to_i64s()?[0];
    ensure!(count >= 0, "the number of boxes to keep is {count}");
    Ok(count as usize)
}

fn fraction(overlap_limit: f32) -> Lowered<f32> {
    ensure!((0.0..=1.0).contains(&overlap_limit), "`iou_threshold` must lie between 0 and 1");
    Ok(overlap_limit)
}

/// Something of each chosen box, and then zeros up to `length`.
fn listed<T: Clone + Default>(
    chosen: &[Candidate],
    length: usize,
    part: fn(&Candidate) -> T,
) -> Lowered<Vec<T>> {
    let mut list = zeroed(&[length])?;
    list.iter_mut().zip(chosen).for_each(|(item, one)| *item = part(one));
    Ok(list)
}

fn by_boxes(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let ([total], dtype) = (sizes(&operands[1], "the scores")?, operands[1].dtype());
    ensure!(operands[0].dims() == [total, 4], "{total} scores need boxes of shape [{total}, 4]");
    let round = if dtype == DType::F16 { |x| f16::from_f32(x).to_f32() } else { |x| x };
    let lowest = if dtype == DType::F16 { f16::MIN.to_f32() } else { f32::MIN };
    let given = |index: usize| operands.get(index).map(|tensor| threshold(tensor).map(round));
    let overlap_limit = fraction(given(3).unwrap_or_else(|| setting(node, "iou_threshold"))?)?;
    let (score_limit, sigma) = (given(4).unwrap_or(Ok(lowest))?, given(5).unwrap_or(Ok(0.0))?);
    ensure!((0.0..).contains(&sigma), "`soft_nms_sigma` must not be negative");
    let rule = Suppression { sigma, round, ..Suppression::hard(&operands[2], overlap_limit, score_limit)? };
    let boxes = floats(&operands[0])?;
    let chosen = rule
        .choose(floats(&operands[1])?.into_iter(), |a, b| round(overlap(&boxes[4 * a..], &boxes[4 * b..])));

    let is_counted = node.op.ends_with(['4', '5']);
    let length =
        if is_counted && setting(node, "pad_to_max_output_size")? { rule.most } else { chosen.len() };
    let mut results = vec![Tensor::vector(listed(&chosen, length, |one| one.index as i32)?)];
    if node.op.ends_with('5') {
        results.push(Tensor::from_f64s(dtype, &[length], &listed(&chosen, length, |one| one.score.into())?)?);
    }
    results.extend(is_counted.then(|| Tensor::scalar(chosen.len() as i32)));
    Ok(results)
}

fn by_overlaps(_: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let [total] = sizes(&operands[1], "the scores")?;
    ensure!(operands[0].dims() == [total, total], "{total} scores need overlaps of shape [{total}, {total}]");
    let rule = Suppression::hard(&operands[2], threshold(&operands[3])?, threshold(&operands[4])?)?;
    let overlaps = floats(&operands[0])?;
    let chosen = rule.choose(floats(&operands[1])?.into_iter(), |a, b| overlaps[a * total + b]);
    Ok(vec![Tensor::vector(listed(&chosen, chosen.len(), |one| one.index as i32)?)])
}

/// Suppresses within each class of each image, and keeps an image's best boxes of all classes.
fn combined(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let ([batch, total, classes], [.., kinds, _]) =
        (sizes(&operands[1], "the scores")?, sizes::<4>(&operands[0], "the boxes")?);
    let fits = operands[0].dims() == [batch, total, kinds, 4] && (kinds == 1 || kinds == classes);
    ensure!(fits, "the boxes must have the shape [{batch}, {total}, 1 or {classes}, 4]");
    let rule =
        Suppression::hard(&operands[2], fraction(threshold(&operands[4])?)?, threshold(&operands[5])?)?;
    let (mut length, clips) = (count(&operands[3])?, setting(node, "clip_boxes")?);
    ensure!(rule.most > 0 && length > 0, "the numbers of boxes to keep must be positive");
    if setting(node, "pad_per_class")? {
        length = length.min(rule.most.saturating_mul(classes));
    }
    let (boxes, scores) = (floats(&operands[0])?, floats(&operands[1])?);
    let (mut kept_boxes, mut counts) = (zeroed::<f32>(&[batch, length, 4])?, zeroed::<i32>(&[batch])?);
    let (mut kept_scores, mut kept_classes) =
        (zeroed::<f32>(&[batch, length])?, zeroed::<f32>(&[batch, length])?);
    for (image, count) in counts.iter_mut().enumerate().filter(|_| total > 0) {
        let corners =
            |index: usize, class: usize| &boxes[((image * total + index) * kinds + class % kinds) * 4..][..4];
        let mut found = Vec::new();
        for class in 0..classes {
            let scores = (0..total).map(|index| scores[(image * total + index) * classes + class]);
            let chosen = rule.choose(scores, |a, b| overlap(corners(a, class), corners(b, class)).max(0.0));
            found.extend(chosen.into_iter().map(|one| (one, class)));
        }
        found.sort_by(|a, b| b.0.score.total_cmp(&a.0.score));
        found.truncate(length);
        *count = found.len() as i32;
        for (slot, (one, class)) in (image * length..).zip(found) {
            (kept_scores[slot], kept_classes[slot]) = (one.score, class as f32);
            for (kept, &corner) in kept_boxes[4 * slot..].iter_mut().zip(corners(one.index, class)) {
                *kept = if clips { corner.clamp(0.0, 1.0) } else { corner };
            }
        }
    }
    let [scores, classes] = [kept_scores, kept_classes].map(|values| Tensor::new(&[batch, length], values));
    Ok(vec![Tensor::new(&[batch, length, 4], kept_boxes), scores, classes, Tensor::vector(counts)])
}
