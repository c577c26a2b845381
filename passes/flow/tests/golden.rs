use regraft_flow as _;

regraft_testkit::golden!(
    "../../testdata/golden": "extract", "fold-conditions", "inline-calls", "lower-control-flow", "pin-shapes",
    "hoist-invariants", "merge-functions", "prune-loops", "raise-control-flow", "remove-dropout"
);
