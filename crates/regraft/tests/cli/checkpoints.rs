use regraft::Tensor;

use crate::Folder;

const BIASES: &str = "
graph() {
  %biases = VariableV2 {dtype = f32, shape = shape[2]}
  %half = Const {value = 0.5}
  %temp = Add(%biases, %half)
  fetch %temp
}";

fn with_checkpoint() -> Folder {
    let folder = Folder::with_model(BIASES);
    let words = Tensor::from_strings(&[1], vec!["ends in zero\0".into()]).unwrap();
    folder.feed(&[("biases", Tensor::vector([1f32, 2.])), ("words", words)]);
    folder.ok("ckpt import in.npz -o model.ckpt");
    folder
}

#[test]
fn arrays_come_back_as_they_went_in() {
    let folder = with_checkpoint();
    folder.ok("ckpt export model.ckpt.index -o out.npz");
    assert_eq!(folder.read("out.npz"), folder.read("in.npz"));
    let listed = "model.ckpt: V2, 2 keys, 8 B of numbers, every checksum right\n  biases  f32[2]     8 B\n  words   string[1]\n";
    assert_eq!(folder.ok("ckpt list model.ckpt --check").stdout, listed);
    assert_eq!(folder.json("ckpt list . --json")["tensors"][0]["dtype"], "float32");
}

#[test]
fn a_copy_may_replace_its_input() {
    let folder = with_checkpoint();
    folder.ok("ckpt copy model.ckpt -o model.ckpt --rename biases=b --drop w*");
    folder.ok("ckpt export model.ckpt -o out.npz");
    assert_eq!(folder.results(), [("b".into(), Tensor::vector([1f32, 2.]))]);
}

#[test]
fn a_captured_tensor_has_both_kinds_of_key() {
    let folder = with_checkpoint();
    folder.ok("ckpt capture model.pb --tensor w=temp -o captured");
    folder.ok("ckpt export captured -o out.npz");
    let expected =
        ["w", "w/.ATTRIBUTES/VARIABLE_VALUE"].map(|key| (key.into(), Tensor::vector([1.5f32, 2.5])));
    assert_eq!(folder.results()[1..], expected);
    assert!(folder.refusal("ckpt capture model.pb --tensor w=tmp -o other").contains("`temp`"));
    assert!(folder.refusal("ckpt capture model.pb --tensor w=temp w=half -o other").contains("`w`"));
    folder.exits(2, "ckpt capture model.pb --tensor temp -o other");
}

#[test]
fn damage_is_named_and_nothing_is_written() {
    let (folder, data) = (with_checkpoint(), "model.ckpt.data-00000-of-00001");
    let mut damaged = folder.read(data);
    *damaged.last_mut().unwrap() ^= 1;
    folder.write(data, damaged);
    for line in ["list . --check", "export . -o in.npz", "copy . -o model.ckpt"] {
        let error = folder.refusal(&format!("ckpt {line}"));
        assert!(error.contains("`words` is damaged") && error.contains(data), "{error}");
    }
    assert!(folder.refusal("ckpt import in.npz -o .").contains("this is a folder"));
    assert!(folder.refusal("ckpt import model.pb -o model.ckpt").contains("not an npz archive"));
}
