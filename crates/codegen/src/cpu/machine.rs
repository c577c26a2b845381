pub(super) const FLOATS_IN_CACHE_LINE: usize = 16;

/// A family of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Isa {
    /// x86-64 with AVX-512 F, VL, BW and DQ.
    Avx512,
    /// x86-64 with AVX2 and FMA.
    Avx2,
    /// 64-bit Arm.
    Neon,
    /// Whatever the C compiler assumes, with vectors of four floats.
    Generic,
}

/// What schedules need to know of a processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cpu {
    /// Its vector instructions.
    pub isa: Isa,
    /// The bytes of second-level cache that one core can count on.
    pub l2_bytes: usize,
}

impl Isa {
    /// The C compiler's flags that enable it.
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Isa::Avx512 => {
                &["-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq", "-mfma", "-mprefer-vector-width=512"]
            }
            Isa::Avx2 => &["-mavx2", "-mfma"],
            Isa::Neon | Isa::Generic => &[],
        }
    }

    /// Floats in a vector.
    pub(crate) fn lanes(self) -> usize {
        match self {
            Isa::Avx512 => 16,
            Isa::Avx2 => 8,
            Isa::Neon | Isa::Generic => 4,
        }
    }

    /// Vector registers that a schedule may fill.
    pub(super) fn registers(self) -> usize {
        match self {
            Isa::Avx512 | Isa::Neon => 32,
            Isa::Avx2 => 16,
            // Without a fused multiply-add, each product needs a register too.
            Isa::Generic => 15,
        }
    }
}
