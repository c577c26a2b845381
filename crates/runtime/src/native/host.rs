//! What this machine's processor offers.

use regraft_codegen::cpu::{Cpu, Isa};
use regraft_ir::{Diagnostic, Result};

/// Names a schedule other than the detected one.
const OVERRIDE: &str = "REGRAFT_CPU";

const NAMES: [(&str, Isa); 4] =
    [("avx512", Isa::Avx512), ("avx2", Isa::Avx2), ("neon", Isa::Neon), ("generic", Isa::Generic)];

/// The processor to schedule for.
pub(crate) fn cpu() -> Result<Cpu> {
    let isa = match std::env::var(OVERRIDE).ok().filter(|name| !name.is_empty()) {
        None => best_isa(),
        Some(name) => NAMES
            .iter()
            .find(|known| known.0.eq_ignore_ascii_case(&name))
            .map(|known| known.1)
            .ok_or_else(|| {
                Diagnostic::new(601, format!("{OVERRIDE} is `{name}`, which is no kind of processor"))
                    .help(format!("unset it, or set it to one of {}", NAMES.map(|known| known.0).join(", ")))
            })?,
    };
    Ok(Cpu { isa, l2_bytes: l2_bytes().unwrap_or(512 << 10).clamp(256 << 10, 2 << 20) })
}

/// A common processor with these instructions, whichever machine asks.
pub(crate) fn typical(isa: Isa) -> Cpu {
    Cpu { isa, l2_bytes: if isa == Isa::Avx512 { 1 << 20 } else { 512 << 10 } }
}

/// The instructions to build a schedule with: its own if the processor has them. Vectors of any width build for any.
pub(super) fn instructions_for(schedule: Isa) -> Isa {
    if has(schedule) { schedule } else { best_isa() }
}

fn best_isa() -> Isa {
    NAMES.into_iter().map(|known| known.1).find(|&isa| has(isa)).unwrap_or(Isa::Generic)
}

fn has(isa: Isa) -> bool {
    match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512 => {
            use std::arch::is_x86_feature_detected as has;
            has!("avx512f") && has!("avx512vl") && has!("avx512bw") && has!("avx512dq") && has!("fma")
        }
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
        Isa::Neon => cfg!(target_arch = "aarch64"),
        other => other == Isa::Generic,
    }
}

#[cfg(target_arch = "x86_64")]
fn l2_bytes() -> Option<usize> {
    use std::arch::x86_64::{__cpuid, __cpuid_count, CpuidResult};
    // Intel's processors list their caches in the first. In the second, which is AMD's, they may claim 256 KiB.
    const LIST_LEAF: u32 = 4;
    const SUMMARY_LEAF: u32 = 0x8000_0006;
    let bytes = |CpuidResult { ebx, ecx, .. }| {
        [ebx >> 22, ebx >> 12 & 0x3ff, ebx & 0xfff, ecx].iter().map(|&count| count as usize + 1).product()
    };
    let caches = (0..8).filter(|_| __cpuid(0).eax >= LIST_LEAF).map(|index| __cpuid_count(LIST_LEAF, index));
    let listed = caches.take_while(|cache| cache.eax & 0x1f != 0).find(|cache| cache.eax >> 5 & 7 == 2);
    listed.map(bytes).or_else(|| {
        let kibibytes =
            (__cpuid(0x8000_0000).eax >= SUMMARY_LEAF).then(|| __cpuid(SUMMARY_LEAF).ecx >> 16)?;
        (kibibytes > 0).then_some((kibibytes as usize) << 10)
    })
}

#[cfg(not(target_arch = "x86_64"))]
fn l2_bytes() -> Option<usize> {
    let text = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index2/size").ok()?;
    Some(text.trim().strip_suffix('K')?.parse::<usize>().ok()? << 10)
}
