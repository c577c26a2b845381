//! The built-in pipelines. Linking this crate registers them, and the passes that they name.

use regraft_algebra as _;
use regraft_cleanup as _;
use regraft_datasets as _;
use regraft_flow as _;
use regraft_fold as _;
use regraft_layout as _;
use regraft_pass::PipelineInfo;
use regraft_pass::prelude::inventory;
use regraft_variables as _;
use regraft_weights as _;

inventory::submit! { PipelineInfo::new("default", include_str!("default.toml")) }
inventory::submit! { PipelineInfo::new("inference", include_str!("inference.toml")) }
