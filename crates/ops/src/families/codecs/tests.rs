use regraft_ir::Node;
use regraft_tensor::Tensor;
use regraft_testkit::recorded::cases;

use crate::evaluate;

/// The recorded files that decode, each once.
fn files() -> Vec<Vec<u8>> {
    let decoded = cases().into_iter().filter(|case| case.family == "codecs" && case.expected.is_ok());
    let mut files: Vec<_> =
        decoded.map(|case| case.operands[0].value.strings().unwrap()[0].to_vec()).collect();
    files.sort();
    files.dedup();
    files
}

fn decode(file: &[u8]) -> regraft_ir::Result<Vec<Tensor>> {
    evaluate(&Node::new("DecodeImage", []), &[Tensor::from_strings(&[], vec![file.to_vec().into()]).unwrap()])
}

#[test]
fn damaged_files_do_not_panic() {
    for (index, file) in files().into_iter().enumerate() {
        for at in (index % 5..file.len()).step_by(5) {
            let mut damaged = file.clone();
            damaged[at] = [0, 1, 0x11, 0xff][at / 5 % 4];
            let _ = (decode(&damaged), decode(&file[..at]));
        }
    }
}

#[test]
fn a_size_that_the_file_cannot_fill_is_rejected() {
    let jpeg = (&b"\xff\xd8"[..], &b"\xff\xc0\0"[..], 5);
    let gif = (&b"GIF"[..], &b",\0\0\0\0"[..], 5);
    for (magic, marker, offset) in [jpeg, gif] {
        let mut file = files().into_iter().find(|file| file.starts_with(magic)).unwrap();
        let at = file.windows(marker.len()).position(|bytes| bytes == marker).unwrap() + offset;
        file[at..at + 4].fill(0x20);
        let error = decode(&file).unwrap_err();
        assert!(error.message().contains("too large for the file"), "{error}");
    }
}
