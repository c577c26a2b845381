use regraft_legalize as _;

regraft_testkit::golden!(
    "../../testdata/golden": "check-target", "hold-target", "legalize", "legalize-ops", "legalize-types"
);
