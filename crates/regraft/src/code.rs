//! The codes of the library's and the command's own errors.

pub(crate) const NO_OUTPUTS: u16 = 700;
pub(crate) const FED_TWICE: u16 = 701;
pub(crate) const UNREADABLE_FEED: u16 = 710;
pub(crate) const UNKNOWN_FEED: u16 = 711;
pub(crate) const MISSING_FEED: u16 = 712;
pub(crate) const FEED_TYPE: u16 = 713;
pub(crate) const FEED_SHAPE: u16 = 714;
pub(crate) const NO_RANDOM_FEED: u16 = 715;
pub(crate) const UNSAVABLE_OUTPUT: u16 = 716;
pub(crate) const CANNOT_PRINT: u16 = 720;
