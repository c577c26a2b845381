//! The functions that kernels call. WGSL has no generics, so those for integers are filled in for each type.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regraft_tensor::DType;

/// By name.
static FUNCTIONS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let mut text =
        [include_str!("basics.wgsl"), include_str!("float.wgsl"), include_str!("math.wgsl")].concat();
    for dtype in
        [DType::I8, DType::I16, DType::I32, DType::I64, DType::U8, DType::U16, DType::U32, DType::U64]
    {
        let bits = 8 * dtype.byte_size().unwrap_or(0);
        let own = if bits == 64 { include_str!("long.wgsl") } else { include_str!("word.wgsl") };
        text += &[own, include_str!("integer.wgsl")]
            .concat()
            .replace("$NAME", dtype.name())
            .replace("$TYPE", super::stored(dtype))
            .replace("$BITS", &format!("{bits}u"))
            .replace("$SIGNED", &dtype.name().starts_with('i').to_string());
    }
    let code = text.lines().filter(|line| !line.is_empty() && !line.trim_start().starts_with("//"));
    let code: String = code.flat_map(|line| ["\n", line]).collect();
    let functions =
        code.split("\nfn ").filter_map(|rest| Some((rest.split_once('(')?.0.into(), format!("fn {rest}\n"))));
    functions.collect()
});

/// The functions that some code calls, and those that they call.
pub(super) fn needed_by(code: &str) -> String {
    let (mut needed, mut pending) = (BTreeSet::new(), vec![code]);
    while let Some(code) = pending.pop() {
        for before in code.split('(') {
            let callee =
                before.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
            pending.extend(
                FUNCTIONS.get(callee).map(String::as_str).filter(|&function| needed.insert(function)),
            );
        }
    }
    needed.into_iter().flat_map(|function| ["\n", function]).collect()
}
