use regraft_cleanup as _;
use regraft_datasets as _;

regraft_testkit::golden!("../../testdata/golden": "fuse-steps", "move-paths", "pin-seeds", "simplify-splits");
