//! The codes of errors in pipeline files, scopes and rules.

pub(crate) const NAME_TAKEN: u16 = 400;
pub(crate) const UNKNOWN_PASS: u16 = 401;
pub(crate) const UNKNOWN_OPTION: u16 = 402;
pub(crate) const BAD_OPTION: u16 = 403;
pub(crate) const UNREADABLE: u16 = 404;
pub(crate) const CYCLE: u16 = 405;
pub(crate) const MALFORMED: u16 = 407;
pub(crate) const NO_PLUGIN_LOADER: u16 = 409;
pub(crate) const TOO_LARGE: u16 = 480;
pub(crate) const EMPTY_SCOPE: u16 = 481;
pub(crate) const BEYOND_SCOPE: u16 = 482;
pub(crate) const RULE_SYNTAX: u16 = 485;
pub(crate) const RULE_SIGNATURE: u16 = 486;
pub(crate) const RULE_UNBOUND: u16 = 487;
pub(crate) const RULE_TYPES: u16 = 488;
