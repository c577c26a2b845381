//! Releases made from others: what two have in common, and what one runs on a device.

use regraft_pass::prelude::ops::signature::{
    ArgType, AttrDef, AttrKind, Header, Release, Signature, TypeSet,
};
use regraft_pass::prelude::*;

type Kernel = Vec<TypeSet>;

/// What no GPU computes with. A node in these types is left to the CPU, since no other type could stand in.
const HOST_TYPES: [DType; 8] = {
    use DType::*;
    [String, Resource, Variant, QI8, QU8, QI16, QU16, QI32]
};

/// What both releases take.
pub(super) fn common(older: &Release, newer: &Release) -> Release {
    let mut header = older.header().clone();
    header.types.retain(|&dtype| newer.has_type(dtype));
    header.name_punctuation.retain(|mark| newer.allows_in_names(mark));
    let both = |old: &Signature| common_signature(old, newer.signature(old.name)?);
    Release::from_parts(header, older.signatures().filter_map(both))
}

fn common_signature(older: &Signature, newer: &Signature) -> Option<Signature> {
    let (mut both, newer) = (with_attrs_of(older, newer)?, with_attrs_of(newer, older)?);
    for def in &mut both.attrs {
        let other = newer.attr_def(def.name)?;
        def.allowed = match (def.allowed.take(), &other.allowed) {
            (Some(own), Some(theirs)) => Some(own.into_iter().filter(|item| theirs.contains(item)).collect()),
            (own, theirs) => own.or_else(|| theirs.clone()),
        };
        def.minimum = def.minimum.max(other.minimum);
        def.default = def.default.take().filter(|_| other.default.is_some());
    }
    both.retired_in = both.retired_in.into_iter().chain(newer.retired_in).min();
    both.kernels = common_kernels(&both.kernels, &newer.kernels);
    Some(both)
}

/// The op without the attributes that `other` lacks, if it can do without them.
fn with_attrs_of(signature: &Signature, other: &Signature) -> Option<Signature> {
    let mut lacking = signature.attrs.iter().filter(|def| other.attr_def(def.name).is_none());
    lacking.try_fold(signature.clone(), |signature, def| without_attr(signature, def.name))
}

/// The op with an attribute fixed at its default. `None` if it has none, or counts operands or results.
pub(super) fn without_attr(mut signature: Signature, name: &str) -> Option<Signature> {
    let default = signature.default(name)?.clone();
    signature.attrs.retain(|def| def.name != name);
    for arg in signature.operands.iter_mut().chain(&mut signature.results) {
        if arg.length_attr() == Some(name) {
            return None;
        } else if arg.type_attr() == Some(name) {
            arg.element = ArgType::Fixed(default.to()?);
        }
    }
    for kernels in [&mut signature.kernels, &mut signature.gpu_kernels] {
        kernels.retain(|kernel| kernel.iter().all(|set| set.attr != name || set.admits(&default)));
        kernels.iter_mut().for_each(|kernel| kernel.retain(|set| set.attr != name));
    }
    Some(signature)
}

/// Kernels for just the nodes that both lists serve.
pub(super) fn common_kernels(first: &[Kernel], second: &[Kernel]) -> Vec<Kernel> {
    let both = |a: &Kernel, b: &Kernel| {
        let mut kernel = a.clone();
        for set in b {
            match kernel.iter_mut().find(|own| own.attr == set.attr) {
                Some(own) => own.types.retain(|dtype| set.types.contains(dtype)),
                None => kernel.push(set.clone()),
            }
        }
        kernel.iter().all(|set| !set.types.is_empty()).then_some(kernel)
    };
    first.iter().flat_map(|a| second.iter().filter_map(move |b| both(a, b))).collect()
}

/// `release`, with the GPU kernels that all of `builds` have.
pub(super) fn with_gpu_kernels(release: &Release, builds: &[&Release]) -> Release {
    let add = |signature: &Signature| {
        let of_build = |build: &&Release| with_attrs_of(build.signature(signature.name)?, signature);
        let lists = builds.iter().map(|build| of_build(build).map(|op| op.gpu_kernels).unwrap_or_default());
        let gpu_kernels = lists.reduce(|a, b| common_kernels(&a, &b)).unwrap_or_default();
        Signature { gpu_kernels, ..signature.clone() }
    };
    Release::from_parts(Header { has_gpu: true, ..release.header().clone() }, release.signatures().map(add))
}

/// A build for the GPU, as it runs on a machine without one.
pub(super) fn for_cpu(build: &Release) -> Release {
    let strip = |signature: &Signature| Signature { gpu_kernels: Vec::new(), ..signature.clone() };
    Release::from_parts(build.header().clone(), build.signatures().map(strip))
}

/// A build in which an op that has GPU kernels may use only those, and the CPU's for [`HOST_TYPES`].
pub(super) fn for_gpu(build: &Release) -> Release {
    let restrict = |signature: &Signature| {
        let mut signature = signature.clone();
        if !signature.gpu_kernels.is_empty() {
            let on_host: Vec<_> = signature.attrs.iter().filter_map(host_kernel).collect();
            signature.kernels = common_kernels(&signature.kernels, &on_host);
            signature.kernels.extend(signature.gpu_kernels.iter().cloned());
        }
        signature
    };
    Release::from_parts(build.header().clone(), build.signatures().map(restrict))
}

fn host_kernel(def: &AttrDef) -> Option<Kernel> {
    let is_allowed = |&dtype: &DType| def.objection(&Attr::Type(dtype)).is_none();
    let types: Vec<_> = HOST_TYPES.into_iter().filter(is_allowed).collect();
    (def.kind == AttrKind::Type && !types.is_empty()).then(|| vec![TypeSet { attr: def.name, types }])
}
