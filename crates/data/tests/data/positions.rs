use std::task::Poll;
use std::time::Duration;

use super::*;

#[test]
fn every_pipeline_resumes_at_every_element_of_its_second_epoch() {
    for name in recorded_names() {
        let (pipeline, expected) = (pipeline(&name), expected(&name));
        let (epochs, resumed) = (start(&pipeline, 2), [1, 2].map(|threads| start(&pipeline, threads)));
        epoch(&epochs);
        let mut elements = epochs.elements().unwrap();
        for at in 0..=expected[1].len() {
            let other = &resumed[at % 2];
            let rest = other.resume(&elements.position().unwrap()).unwrap();
            assert_eq!(rest.given(), at as u64);
            assert_eq!(
                [&lines(rest)[..], &epoch(other)],
                [&expected[1][at..], &expected[2]],
                "{name} at {at}"
            );
            assert_eq!(lines(elements.by_ref().take(1)), Vec::from_iter(expected[1].get(at).cloned()));
        }
    }
}

/// The original goes on beside each copy, since nothing else says what would have come.
#[test]
fn unseeded_and_read_ahead_elements_resume_exactly() {
    let mut draw = fastrand::Rng::with_seed(1);
    for name in ["unseeded", "read_ahead"] {
        let pipeline = pipeline(name);
        for _ in 0..6 {
            let mut elements = start(&pipeline, draw.usize(1..4)).elements().unwrap();
            lines(elements.by_ref().take(draw.usize(..270)));
            let resumed = start(&pipeline, draw.usize(1..4)).resume(&elements.position().unwrap()).unwrap();
            assert_eq!(lines(resumed), lines(elements), "{name}");
        }
    }
}

#[test]
fn a_pause_loses_nothing_even_across_a_resume() {
    let mut pauses = 0;
    for name in recorded_names() {
        let (epochs, mut found) = (start(&pipeline(&name), 1), Vec::new());
        let mut elements = epochs.elements().unwrap();
        loop {
            match elements.poll(Duration::ZERO) {
                Poll::Ready(None) => break,
                Poll::Ready(next) => found.extend(lines(next.into_iter())),
                Poll::Pending => {
                    (elements, pauses) = (epochs.resume(&elements.position().unwrap()).unwrap(), pauses + 1)
                }
            }
        }
        assert_eq!(found, expected(&name)[0], "{name}");
    }
    assert!(pauses > 20);
}

#[test]
fn a_position_that_cannot_be_right_is_refused() {
    let epochs = start(&pipeline("shuffle"), 1);
    let position = epochs.elements().unwrap().position().unwrap();
    let changed = |at: usize| [&position[..at], &[position[at] + 1], &position[at + 1..]].concat();
    let errors = [
        start(&pipeline("shuffle_once"), 1).resume(&position).err(),
        epochs.resume(&changed(50)).err(),
        epochs.resume(&changed(8)).err(),
        epochs.resume(b"hello").err(),
        start(&pipeline("counting_variable"), 1).elements().unwrap().position().err(),
    ];
    insta::assert_snapshot!(errors.map(|error| error.unwrap().to_string()).join("\n\n"));
}

/// These were saved at each pipeline's third element, and later releases must go on from them.
#[test]
fn positions_of_version_1_still_resume() {
    let path = testdata().join("version-1/positions.npz");
    let positions = regraft_tensor::npz::read(std::fs::File::open(path).unwrap()).unwrap();
    assert!(positions.len() >= 25);
    for (name, position) in positions {
        let (epochs, expected) = (start(&pipeline(&name), 2), expected(&name));
        assert_eq!(
            lines(epochs.resume(&position.bytes().unwrap()).unwrap()),
            expected[0][expected[0].len().min(2)..],
            "{name}"
        );
        assert_eq!(epoch(&epochs), expected[1], "{name}");
    }
}
