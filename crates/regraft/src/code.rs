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
pub(crate) const RESULTS_DIFFER: u16 = 760;
pub(crate) const NOTHING_COMPARED: u16 = 761;
pub(crate) const JUDGE_BROKEN: u16 = 762;
pub(crate) const JUDGE_REFUSES: u16 = 763;
pub(crate) const CANNOT_RECORD: u16 = 764;
pub(crate) const NO_SUCH_NODE: u16 = 765;
pub(crate) const MODELS_DIFFER: u16 = 766;
pub(crate) const TOO_MANY_CHECKPOINTS: u16 = 767;
pub(crate) const NOT_A_PLUGIN: u16 = 770;
pub(crate) const PLUGIN_PROTOCOL: u16 = 771;
pub(crate) const PLUGIN_CRASHED: u16 = 772;
pub(crate) const PLUGIN_TIMED_OUT: u16 = 773;
pub(crate) const PLUGIN_OP: u16 = 774;
pub(crate) const PLUGIN_NAME: u16 = 775;
pub(crate) const NO_SOURCE: u16 = 776;
pub(crate) const IN_THE_WAY: u16 = 777;
