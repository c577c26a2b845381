use regraft_layout as _;

regraft_testkit::golden!(
    "../../testdata/golden": "convert-layout", "merge-dilations", "merge-pads", "simplify-layout"
);
