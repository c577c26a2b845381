use regraft_flow as _;

regraft_testkit::golden!(
    "../../testdata/golden": "extract", "fold-conditions", "inline-calls", "lower-control-flow", "pin-shapes",
    "raise-control-flow", "remove-dropout"
);
