//! Feeds. The input is tried as the archive, and as one array in it, since its checksum would stop most changes.
#![no_main]

use std::io::{Cursor, Write};

use regraft::tensor::npz;
use zip::write::SimpleFileOptions;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("x.npy", SimpleFileOptions::default()).unwrap();
    archive.write_all(input).unwrap();
    for bytes in [input, archive.finish().unwrap().get_ref()] {
        if let Ok(arrays) = npz::read(Cursor::new(bytes)).map_err(|error| error.to_string()) {
            _ = npz::write(Vec::new(), &arrays);
        }
    }
});
