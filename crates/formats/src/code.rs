//! The codes of this crate's diagnostics. `docs/formats.md` lists them.

pub(crate) const CANNOT_READ: u16 = 101;
pub(crate) const CANNOT_WRITE: u16 = 102;
pub(crate) const WRONG_KIND: u16 = 103;
pub(crate) const DAMAGED: u16 = 104;
pub(crate) const SYNTAX: u16 = 105;
pub(crate) const UNKNOWN_FORM: u16 = 106;
pub(crate) const TOO_LARGE: u16 = 107;

pub(crate) const BAD_NODE: u16 = 110;
pub(crate) const BAD_INPUT: u16 = 111;
pub(crate) const BAD_TENSOR: u16 = 112;
pub(crate) const BAD_FUNCTION: u16 = 113;
pub(crate) const UNNAMED_RESULT: u16 = 114;

pub(crate) const NO_CHECKPOINT: u16 = 120;
pub(crate) const UNSUPPORTED_CHECKPOINT: u16 = 121;
pub(crate) const DAMAGED_CHECKPOINT: u16 = 122;
pub(crate) const MISSING_KEY: u16 = 123;
pub(crate) const MISMATCHED_VALUE: u16 = 124;
pub(crate) const CHECKPOINT_IN_THE_WAY: u16 = 125;
pub(crate) const BAD_KEY_EDIT: u16 = 126;

pub(crate) const BAD_ASSET: u16 = 130;
pub(crate) const NO_META_GRAPH: u16 = 131;
pub(crate) const NO_SIGNATURE: u16 = 132;
pub(crate) const FOLDER_IN_THE_WAY: u16 = 133;
pub(crate) const NO_VALUE: u16 = 134;
