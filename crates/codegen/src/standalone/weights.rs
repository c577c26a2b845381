//! The file of weights: a header of little-endian words, then the constants in the order that kernels read them.

use std::collections::BTreeMap;

use crate::gpu::{Call, Gpu};
use crate::{Plan, Storage};

const MAGIC: u64 = u64::from_le_bytes(*b"regraftW");
const VERSION: u64 = 1;
/// Of the header, and of each constant.
const ALIGNMENT: usize = 64;
/// Odd, so that no change to a single word leaves the checksum as it was.
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

pub(super) struct Weights {
    pub(super) file: Vec<u8>,
    /// Each slot of the table of pointers, with where its constant starts in the file.
    pub(super) offsets: BTreeMap<usize, usize>,
    checksum: u64,
}

impl Weights {
    pub(super) fn new() -> Weights {
        Weights { file: vec![0; ALIGNMENT], offsets: BTreeMap::new(), checksum: 0 }
    }

    /// The constants that a GPU's calls read. `None` if there is no memory for them.
    pub(super) fn for_gpu(plan: &Plan, gpu: &Gpu, calls: &[Call]) -> Option<Weights> {
        let mut weights = Weights::new();
        for slot in calls.iter().flat_map(|call| &call.buffers).map(|(buffer, _)| buffer.index()) {
            if let (Storage::Constant(tensor), false) = (&plan.buffers()[slot].storage, weights.has(slot)) {
                weights.add(slot, &gpu.encode(tensor.dtype(), &tensor.bytes().ok()?)?)?;
            }
        }
        Some(weights.sealed())
    }

    pub(super) fn has(&self, slot: usize) -> bool {
        self.offsets.contains_key(&slot)
    }

    /// `None` if there is no memory for it.
    pub(super) fn add(&mut self, slot: usize, bytes: &[u8]) -> Option<()> {
        let (start, end) = (self.file.len(), (self.file.len() + bytes.len()).next_multiple_of(ALIGNMENT));
        self.file.try_reserve(end - start).ok()?;
        self.file.extend_from_slice(bytes);
        self.file.resize(end, 0);
        self.offsets.insert(slot, start);
        Some(())
    }

    /// With its header filled in.
    pub(super) fn sealed(self) -> Weights {
        let Weights { mut file, offsets, .. } = self;
        let checksum = file[ALIGNMENT..].as_chunks().0.iter().fold(0, |sum, &word| {
            let mixed = (sum ^ u64::from_le_bytes(word)).wrapping_mul(MIXER);
            mixed ^ (mixed >> 32)
        });
        let header = [MAGIC, VERSION, file.len() as u64, checksum].map(u64::to_le_bytes).concat();
        file[..header.len()].copy_from_slice(&header);
        Weights { file, offsets, checksum }
    }

    /// What the code checks the file against.
    pub(super) fn print_definitions(&self) -> String {
        let words = [
            ("MAGIC", MAGIC),
            ("VERSION", VERSION),
            ("START", ALIGNMENT as u64),
            ("BYTES", self.file.len() as u64),
            ("MIXER", MIXER),
            ("CHECKSUM", self.checksum),
        ];
        words.map(|(name, word)| format!("#define WEIGHTS_{name} UINT64_C({word:#x})\n")).concat()
    }
}
