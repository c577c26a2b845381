//! The file of weights: a header of little-endian words, then the constants in the order that kernels read them.

use crate::cpu::Code;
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
    pub(super) offsets: Vec<(usize, usize)>,
    checksum: u64,
}

impl Weights {
    /// `None` if there is no memory for them.
    pub(super) fn new(plan: &Plan, code: &Code) -> Option<Weights> {
        let (buffers, mut file, mut offsets) = (plan.buffers(), vec![0; ALIGNMENT], Vec::new());
        let mut seen = vec![false; buffers.len() + code.packed.len()];
        for slot in code.calls.iter().flat_map(|call| &call.slots).map(|&slot| slot as usize) {
            let start = file.len();
            match buffers.get(slot).map(|buffer| &buffer.storage) {
                _ if std::mem::replace(&mut seen[slot], true) => continue,
                None => {
                    let packed = &code.packed[slot - buffers.len()];
                    let mut floats = bytemuck::allocation::try_zeroed_vec(packed.floats()).ok()?;
                    packed.write(&mut floats);
                    append(&mut file, bytemuck::cast_slice(&floats))?;
                }
                Some(Storage::Constant(tensor)) => append(&mut file, &tensor.bytes().ok()?)?,
                Some(_) => continue,
            }
            offsets.push((slot, start));
        }
        let checksum = file[ALIGNMENT..].as_chunks().0.iter().fold(0, |sum, &word| {
            let mixed = (sum ^ u64::from_le_bytes(word)).wrapping_mul(MIXER);
            mixed ^ (mixed >> 32)
        });
        let header = [MAGIC, VERSION, file.len() as u64, checksum].map(u64::to_le_bytes).concat();
        file[..header.len()].copy_from_slice(&header);
        Some(Weights { file, offsets, checksum })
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

fn append(file: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
    let end = (file.len() + bytes.len()).next_multiple_of(ALIGNMENT);
    file.try_reserve(end - file.len()).ok()?;
    file.extend_from_slice(bytes);
    file.resize(end, 0);
    Some(())
}
