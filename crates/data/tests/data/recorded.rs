use regraft_data::Cardinality;
use regraft_pass::Registry;

use super::*;

#[test]
fn every_pipeline_gives_tensorflows_elements_epoch_after_epoch() {
    for name in recorded_names() {
        for threads in [1, 3] {
            let (epochs, expected) = (start(&pipeline(&name), threads), expected(&name));
            assert_eq!([(); 3].map(|()| epoch(&epochs)), expected[..], "{name} on {threads} thread(s)");
            let count = epochs.pipeline().cardinality();
            assert!(
                [Cardinality::Unknown, Cardinality::Exactly(expected[0].len() as u64)].contains(&count),
                "{name} states {count}"
            );
        }
    }
}

#[test]
fn a_shard_has_every_third_element() {
    for (name, index) in recorded_names().into_iter().zip((0..3).cycle()) {
        let wanted = Vec::from_iter(expected(&name).remove(0).into_iter().skip(index).step_by(3));
        assert_eq!(epoch(&start(&pipeline(&name).shard(3, index as u32).unwrap(), 2)), wanted, "{name}");
    }
}

#[test]
fn generated_kernels_give_them_too() {
    for name in ["maps_and_filters", "images", "captured_state", "text"] {
        assert_eq!(
            epoch(&pipeline(name).start(&RunOptions::default()).unwrap()),
            expected(name)[0],
            "{name}"
        );
    }
}

fn after(passes: &str, pipeline: Pipeline) -> Pipeline {
    let passes = regraft_pass::Pipeline::parse(passes, &Registry::linked().unwrap()).unwrap();
    Pipeline::from_module(passes.run(pipeline.into_module(), &mut []).unwrap()).unwrap()
}

#[test]
fn passes_keep_the_elements() {
    for name in recorded_names() {
        let epochs = start(&after("default,fuse-steps,pin-seeds,default", pipeline(&name)), 1);
        assert_eq!([(); 3].map(|()| epoch(&epochs)), expected(&name)[..], "{name}");
    }
    let steps = after("fuse-steps", pipeline("maps_and_filters")).describe().steps;
    assert_eq!(
        Vec::from_iter(steps.iter().map(|step| &step.kind)),
        ["Range", "ParallelMap", "Filter", "Map", "Batch"]
    );
}

#[test]
fn only_pinned_seeds_repeat_a_run() {
    let (loose, pinned) = (pipeline("unseeded"), after("pin-seeds(seed=3)", pipeline("unseeded")));
    assert_eq!([loose.warnings().len(), pinned.warnings().len()], [4, 0]);
    assert_ne!(epoch(&start(&loose, 1)), epoch(&start(&loose, 1)));
    assert_eq!(epoch(&start(&pinned, 1)), epoch(&start(&pinned, 3)));
}

#[test]
fn each_call_of_an_unseeded_op_draws_its_own_numbers() {
    let mut drawn: Vec<_> = start(&pipeline("unseeded"), 3)
        .elements()
        .unwrap()
        .map(|element| format!("{:?}", element.unwrap()[1]))
        .collect();
    drawn.sort();
    drawn.dedup();
    assert_eq!(drawn.len(), 270);
}

#[test]
fn reading_ahead_does_not_use_up_epochs() {
    let run = |threads| {
        let epochs = start(&pipeline("read_ahead"), threads);
        [usize::MAX, 170, 3, usize::MAX].map(|count| lines(epochs.elements().unwrap().take(count)))
    };
    assert_eq!(run(3), run(1));
}

#[test]
fn an_input_that_stalls_holds_up_neither_earlier_elements_nor_a_poll() {
    let mut elements = start(&pipeline("stalling"), 2).elements().unwrap();
    assert_eq!(lines(elements.by_ref().take(66))[65], "[3]-195,-196,-197");
    assert!(elements.poll(std::time::Duration::from_millis(20)).is_pending());
}

#[test]
fn a_variable_changes_only_for_the_elements_that_are_taken() {
    let epochs = start(&pipeline("counting_variable"), 3);
    assert_eq!(lines(epochs.elements().unwrap().take(3)), ["[]0", "[]1", "[]3"]);
    assert_eq!(epoch(&epochs), ["[]3", "[]4", "[]6", "[]9"]);
}

#[test]
fn callbacks_are_refused_by_name() {
    let refusal = |name| shown(&Pipeline::open(graph(name)).unwrap_err(), &testdata());
    insta::assert_snapshot!(["callback", "generator"].map(refusal).join("\n\n"));
}
