use std::io::Cursor;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::Complex32;

fn written(tensors: &[(&str, Tensor)]) -> Vec<u8> {
    let mut file = Vec::new();
    write(&mut file, tensors).unwrap();
    file
}

/// Reads a compressed archive of one array, laid out as NumPy does it.
fn read_one(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Result<Tensor, String> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive
        .start_file("x.npy", SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Deflated))
        .unwrap();
    let length = (header.len() as u32).to_le_bytes();
    archive.write_all(&[b"\x93NUMPY\x02\x00", &length[..], header.as_bytes(), data].concat()).unwrap();
    read(archive.finish().unwrap()).map(|mut arrays| arrays.remove(0).1).map_err(|error| error.to_string())
}

fn tensor() -> impl Strategy<Value = Tensor> {
    (select(DType::ALL), vec(0..4usize, 0..4)).prop_flat_map(|(dtype, dims)| {
        let count: usize = dims.iter().product();
        match dtype.byte_size() {
            Some(width) => vec(0..=if dtype == DType::Bool { 1 } else { u8::MAX }, count * width)
                .prop_map(move |bytes| Tensor::from_bytes(dtype, &dims, bytes.into()).unwrap())
                .boxed(),
            None => vec(vec(0..3u8, 0..4).prop_map(Bytes::from), count)
                .prop_map(move |strings| Tensor::from_strings(&dims, strings).unwrap())
                .boxed(),
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

    #[test]
    fn every_type_comes_back(a in tensor(), b in tensor()) {
        let file = written(&[("scope/é:0", a.clone()), ("a", b.clone())]);
        prop_assert_eq!(read(Cursor::new(file)).unwrap(), [("scope/é:0".into(), a), ("a".into(), b)]);
    }

    #[test]
    fn damage_never_changes_values_unnoticed(at: Index, flip in 1..=u8::MAX) {
        let tensor = Tensor::vector([1.5f32; 40]);
        let mut file = written(&[("x", tensor.clone())]);
        *at.get_mut(&mut file) ^= flip;
        for (_, found) in read(Cursor::new(file)).unwrap_or_default() {
            prop_assert_eq!(&found, &tensor);
        }
    }
}

#[test]
fn numpys_other_layouts_are_read() {
    let columns = [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11];
    assert_eq!(
        read_one("'|u1'", "True", "(2, 3, 2)", &columns),
        Ok(Tensor::new(&[2, 3, 2], (0..12u8).collect()))
    );
    assert_eq!(read_one("'>i2'", "False", "(2L,)", &[1, 0, 255, 254]), Ok(Tensor::vector([256i16, -2])));
    let complex = [1f32.to_be_bytes(), 2f32.to_be_bytes()].concat();
    assert_eq!(read_one("'>c8'", "False", "()", &complex), Ok(Tensor::scalar(Complex32::new(1.0, 2.0))));
    let text = Tensor::from_strings(&[], vec!["é".into()]).unwrap();
    assert_eq!(read_one("'<U2'", "False", "()", &[0xe9, 0, 0, 0, 0, 0, 0, 0]), Ok(text));
}

#[test]
fn what_is_not_a_tensor_is_refused() {
    let error = |descr, shape| read_one(descr, "False", shape, &[0; 4]).unwrap_err();
    assert_eq!(
        error("'<f4'", "(1000000000,)"),
        "array `x`: the shape [1000000000] takes 4000000000 bytes, not 4"
    );
    assert!(error("'<f4'", "(4294967296, 4294967296)").ends_with("too large to hold in memory"));
    assert!(error("'|O'", "()").contains("pickled"));
    assert!(error("'<M8[s]'", "()").ends_with("no type like `<M8[s]`"));
    assert!(error("[('a', '<i4')]", "()").contains("structured"));
    assert!(matches!(read(Cursor::new(b"\x93NUMPY")), Err(Error::NotAnArchive)));

    let twice = [("x", Tensor::scalar(1i32)), ("x", Tensor::scalar(2i32))];
    assert_eq!(write(Vec::new(), &twice).unwrap_err().to_string(), "array `x`: the name is taken");
}

#[test]
fn the_types_entry_is_added_only_where_needed() {
    let entries = |tensor| ZipArchive::new(Cursor::new(written(&[("x", tensor)]))).unwrap().len();
    assert_eq!(entries(Tensor::zeros(DType::String, &[2]).unwrap()), 1);
    assert_eq!(entries(Tensor::zeros(DType::BF16, &[2]).unwrap()), 2);
}
