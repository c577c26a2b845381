use std::borrow::Cow;

use regraft_tensor::DType;

/// Indices have 32 bits, and a thread past the end of a tensor must not overflow them.
const MOST_ELEMENTS: usize = (1 << 31) - (1 << 20);

/// What a GPU's kernels are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Has no `f64`. Integers below 32 bits and booleans take a whole word each, extended by their sign.
    Wgsl,
    /// Elements lie as they do on a CPU.
    Cuda,
}

/// What schedules need to know of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// Of its kernels.
    pub language: Language,
    /// About how many workgroups it computes at once.
    pub units: usize,
    /// The memory of one workgroup: at least 16 KiB.
    pub shared_bytes: usize,
    /// How many buffers one kernel may use, beside its status: at least 4.
    pub most_buffers: usize,
    /// Of one buffer.
    pub most_bytes: u64,
    /// Whether it may end a long loop early without a word, as Mesa's software device does.
    pub cuts_loops: bool,
    /// If not, each element of a product is one thread's plain loop. That is a baseline to measure against.
    pub is_tiled: bool,
}

impl Gpu {
    /// The least that WebGPU promises.
    pub const WEBGPU: Gpu = Gpu {
        language: Language::Wgsl,
        units: 32,
        shared_bytes: 16 << 10,
        most_buffers: 7,
        most_bytes: 128 << 20,
        cuts_loops: false,
        is_tiled: true,
    };

    /// Any NVIDIA GPU.
    pub const CUDA: Gpu = Gpu {
        language: Language::Cuda,
        units: 80,
        shared_bytes: 48 << 10,
        most_buffers: 64,
        most_bytes: u64::MAX,
        ..Gpu::WEBGPU
    };

    /// What one element takes in a buffer.
    pub fn element_bytes(&self, dtype: DType) -> usize {
        dtype.byte_size().unwrap_or(1).max(if self.language == Language::Wgsl { 4 } else { 1 })
    }

    /// Elements as they lie in a buffer. `None` if there is no memory for that.
    pub fn encode<'a>(&self, dtype: DType, elements: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let narrow = dtype.byte_size()?;
        if narrow == self.element_bytes(dtype) {
            return Some(elements.into());
        }
        let mut words = Vec::new();
        words.try_reserve_exact(elements.len() / narrow * 4).ok()?;
        for element in elements.chunks_exact(narrow) {
            let is_negative = matches!(dtype, DType::I8 | DType::I16) && element[narrow - 1] >= 0x80;
            words.extend(element);
            words.extend(std::iter::repeat_n(if is_negative { 0xff } else { 0 }, 4 - narrow));
        }
        Some(words.into())
    }

    /// The reverse. `elements` has room for exactly those of the buffer.
    pub fn decode(&self, dtype: DType, buffer: &[u8], elements: &mut [u8]) {
        let (narrow, wide) = (dtype.byte_size().unwrap_or(1), self.element_bytes(dtype));
        if narrow == wide {
            return elements.copy_from_slice(&buffer[..elements.len()]);
        }
        let pairs = elements.chunks_exact_mut(narrow).zip(buffer.chunks_exact(wide));
        pairs.for_each(|(element, word)| element.copy_from_slice(&word[..narrow]));
    }

    /// In one tensor.
    pub fn most_elements(&self, dtype: DType) -> usize {
        (self.most_bytes / self.element_bytes(dtype) as u64).min(MOST_ELEMENTS as u64) as usize
    }
}
