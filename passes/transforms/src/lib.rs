//! Passes that edit a model as the user directs: names, devices, attributes, and older or fused ops.
//! With the other passes, they do the work of TensorFlow's Graph Transform Tool.

mod add_default_attributes;
mod backport_concat;
mod backport_tensor_arrays;
mod edit;
mod freeze_ranges;
mod fuse_convolutions;
mod inflate_filters;
mod insert_prints;
mod make_placeholder;
mod obfuscate_names;
mod quantize_ops;
mod rebuild;
mod remove_attribute;
mod remove_ops;
mod rename_attribute;
mod rename_node;
mod rename_op;
mod set_device;
mod sort_nodes;
mod strip_controls;

/// The codes of this crate's errors.
mod code {
    pub(crate) const INCOMPLETE: u16 = 472;
    pub(crate) const CANNOT_RENAME: u16 = 473;
    pub(crate) const CANNOT_CUT: u16 = 474;
    pub(crate) const BAD_LOG: u16 = 475;
    pub(crate) const CANNOT_QUANTIZE: u16 = 476;
}
