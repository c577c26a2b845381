use regraft_cleanup as _;
use regraft_flow as _;

regraft_testkit::golden!("../../testdata/golden": "inline-calls");
