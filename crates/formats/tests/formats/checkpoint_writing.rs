use regraft_formats::{Checkpoint, CheckpointWriter};
use regraft_tensor::Tensor;

use crate::{Scratch, sample};

fn write(scratch: &Scratch, prefix: &str, tensors: &[(&str, Tensor)]) -> Checkpoint {
    let mut writer = CheckpointWriter::create(scratch.path(prefix)).unwrap();
    tensors.iter().for_each(|(key, tensor)| writer.add(key, tensor).unwrap());
    writer.finish().unwrap();
    Checkpoint::open(scratch.path(prefix)).unwrap()
}

#[test]
fn every_type_is_written() {
    let (scratch, original) = (Scratch::new(), Checkpoint::open(sample("types.ckpt")).unwrap());
    let mut tensors: Vec<_> = original.keys().map(|key| (key, original.read(key).unwrap())).collect();
    tensors.push(("a splat", Tensor::scalar(3i16).splat(&[700, 1000]).unwrap()));
    tensors
        .push(("same strings", Tensor::from_strings(&[], vec!["ab".into()]).unwrap().splat(&[3]).unwrap()));
    tensors.push(("empty", Tensor::new::<f32>(&[0, 2], Vec::new())));
    let written = write(&scratch, "out", &tensors);
    for (key, tensor) in tensors {
        assert_eq!(written.read(key), Ok(tensor));
    }
}

#[test]
fn an_index_may_have_many_blocks() {
    let keys: Vec<_> = (0..600).map(|number| format!("{number}{}", "/layer".repeat(200))).collect();
    let tensors: Vec<_> =
        keys.iter().zip(0..).map(|(key, at)| (&key[..], Tensor::scalar::<i32>(at))).collect();
    let scratch = Scratch::new();
    let written = write(&scratch, "out", &tensors);
    assert!(tensors.into_iter().all(|(key, tensor)| written.read(key) == Ok(tensor)));
}

#[test]
fn a_checkpoint_is_replaced_whole_or_not_at_all() {
    let scratch = Scratch::with_training();
    let before = scratch.names();
    let mut unfinished = CheckpointWriter::create(scratch.path("model.ckpt-7")).unwrap();
    unfinished.add("a", &Tensor::scalar(5f32)).unwrap();
    assert!(unfinished.add("a", &Tensor::scalar(6f32)).is_err());
    assert!(unfinished.add("", &Tensor::scalar(6f32)).is_err());
    drop(unfinished);
    assert_eq!(scratch.names(), before);

    for value in [Tensor::scalar(1u8), Tensor::scalar(2f64)] {
        assert_eq!(write(&scratch, "model.ckpt-7", &[("a", value.clone())]).read("a"), Ok(value));
        let endings = ["data-00000-of-00001", "index", "meta"];
        assert_eq!(scratch.names(), endings.map(|ending| format!("model.ckpt-7.{ending}")));
    }
}
